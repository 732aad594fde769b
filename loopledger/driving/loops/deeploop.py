"""Reviews and research: one numbered iteration a step, and a failed one is a row like any other."""

from typing import TypeVar

from loopledger.driving.answers import Answer
from loopledger.driving.journal import Attempt, Lease
from loopledger.driving.loops import Loop
from loopledger.ledger.events import RECORD, Entry
from loopledger.ledger.limits import check_entry
from loopledger.projections.briefs.deeploop import next_iteration
from loopledger.recording.live import entry_of
from loopledger.reducers.deeploop.live_rules import FAILED
from loopledger.reducers.research.view import ResearchView
from loopledger.reducers.review.view import ReviewView

V = TypeVar("V", bound=ReviewView | ResearchView)


class DeepLoop(Loop[V]):
    fans_out = True

    def has_work(self, view: V) -> bool:
        """`blocked` asks for work on a gate. A last iteration that failed is done again."""
        if view.state == "running" and view.next.reason in ("maxIterationsReached", "converged"):
            return view.log.iterations[-1].failed
        return view.next.action != "stop"

    def is_over(self, view: V) -> bool:
        """An executor that hung until the time was up has not finished."""
        return not any(last.failed for last in view.log.iterations[-1:])

    def take(self, lease: Lease, view: V, answer: Answer, key: str) -> Attempt:
        lease.write(self.entries(view, answer), key)
        status = answer.only("iteration").fields["status"]
        if status in FAILED:
            return Attempt(status, f"the executor gave its iteration the status {status}", True)
        return Attempt("accepted")

    def entries(self, view: V, answer: Answer) -> list[Entry]:
        entries = super().entries(view, answer)
        given = answer.only("iteration")
        place, number = answer.records.index(given), next_iteration(view.log)
        data = given.data
        if given.fields.get("iteration") != number:
            check_entry(entries[place])  # A key that is given twice would be lost unseen.
            data = entry_of(RECORD, given.fields | {"iteration": number}).data
        entries[place] = Entry(RECORD, data, answer.narrative.encode())
        return entries

    def failure_entries(self, view: V, attempt: Attempt) -> list[Entry]:
        status = "timeout" if attempt.outcome == "timeout" else "error"
        row = {"type": "iteration", "iteration": next_iteration(view.log), "status": status}
        return [entry_of(RECORD, row)]
