from msgspec.structs import replace

from loopledger.driving.answers import Answer
from loopledger.driving.journal import Attempt, Lease
from loopledger.driving.loops import Loop
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.measuring.tasks import verify_by_check
from loopledger.projections.briefs import Brief
from loopledger.reducers.records import is_note, parse
from loopledger.reducers.task.model import TaskView
from loopledger.reducers.task.records import DECODER, Verify

_CHECKED = (
    "End your answer at the first `verify`. The ledger runs the user's check before it lets one "
    "pass."
)


class TaskLoop(Loop[TaskView]):
    def is_over(self, view: TaskView) -> bool:
        return view.delivery is not None

    def entries(self, view: TaskView, answer: Answer) -> list[Entry]:
        if theirs := answer.of_type("gate", "correction"):
            raise BadInput(f"only the user records a `{theirs[0].type}`; end your answer before it")
        return super().entries(view, answer)

    def brief(self, view: TaskView) -> Brief:
        brief = super().brief(view)
        return replace(brief, answer=f"{brief.answer} {_CHECKED}") if view.has_check else brief

    def take(self, lease: Lease, view: TaskView, answer: Answer, key: str) -> Attempt:
        """In a run with a check, a `verify` that says it passed only asks for that check."""
        entries = self.entries(view, answer)
        records = [parse(one, DECODER) for one in entries if view.has_check and not is_note(one)]
        passes = [one for one in records if isinstance(one, Verify) and one.passed]
        if not passes:
            return super().take(lease, view, answer, key)
        if passes[0] is not records[-1]:
            raise BadInput("end your answer at the `verify`, since the node's check may fail")
        last = max(index for index, one in enumerate(entries) if not is_note(one))
        if others := entries[:last] + entries[last + 1 :]:
            lease.write(others, key)
        result = verify_by_check(self.ledger, self.run, passes[0], None, None, lease.fence, lease)
        if result["passed"] is None:
            return Attempt("interrupted")
        return Attempt("accepted", result=f"checked {result['node']}: {result['reason']}")

    def progress(self, view: TaskView) -> object:
        tree = [(node.id, node.goal, node.status, node.retries) for node in view.nodes]
        return super().progress(view), tree, view.limits.probes.spent
