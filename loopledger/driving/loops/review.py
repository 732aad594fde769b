"""A review, by an agent or by a scanner that prints SARIF."""

from loopledger.driving import salvaging, scans
from loopledger.driving.answers import Answer
from loopledger.driving.loops.deeploop import DeepLoop
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.projections.briefs.deeploop import next_iteration
from loopledger.reducers.review.view import ReviewView


class ReviewLoop(DeepLoop[ReviewView]):
    def is_scan(self, answer: Answer) -> bool:
        return scans.is_sarif(answer.text)

    def entries(self, view: ReviewView, answer: Answer) -> list[Entry]:
        if self.is_scan(answer):
            return [scans.iteration(answer.text, next_iteration(view.log))]
        entries = super().entries(view, answer)
        if salvaging.loose_blockers(answer.narrative):
            raise BadInput("a finding stands outside the record; move it into `findingDetails`")
        return entries

    def salvage(self, answer: Answer, problem: str) -> list[Entry]:
        if self.is_scan(answer):
            return salvaging.refusals_of_scan(answer.text, problem)
        return salvaging.refusals_of_answer(answer, problem)
