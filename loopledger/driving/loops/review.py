"""A review, by an agent or by a scanner that prints SARIF."""

from loopledger.access.handle import Ledger
from loopledger.driving import salvaging, scans
from loopledger.driving.answers import Answer
from loopledger.driving.loops.deeploop import DeepLoop
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.projections.briefs.deeploop import next_iteration
from loopledger.reading.commits import is_as_seen
from loopledger.reading.replay import Reading
from loopledger.reducers.review.view import ReviewView


class ReviewLoop(DeepLoop[ReviewView]):
    def __init__(self, ledger: Ledger, reading: Reading) -> None:
        super().__init__(ledger, reading)
        view = reading.view
        # Whoever drives a settled review again may have fixed something, which is worth a pass.
        again = isinstance(view, ReviewView) and view.settled and not is_as_seen(view.code)
        self._passes_min = view.iterations + again

    def has_work(self, view: ReviewView) -> bool:
        return super().has_work(view) and not self.settled(view)

    def settled(self, view: ReviewView) -> str | None:
        if view.settled and view.iterations >= self._passes_min:
            return f"{view.verdict}: all is covered, and the last pass added nothing"
        return None

    def purpose(self, view: ReviewView) -> str:
        if view.next.action == "blocked":
            return "checking what blocks it"
        return "reviewing" if view.uncovered else "looking for what was missed"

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
