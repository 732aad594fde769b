from loopledger.driving.answers import Answer
from loopledger.driving.loops import Loop
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.reducers.task.model import TaskView


class TaskLoop(Loop[TaskView]):
    def is_over(self, view: TaskView) -> bool:
        return view.delivery is not None

    def entries(self, view: TaskView, answer: Answer) -> list[Entry]:
        if theirs := answer.of_type("gate", "correction"):
            raise BadInput(f"only the user records a `{theirs[0].type}`; end your answer before it")
        return super().entries(view, answer)

    def progress(self, view: TaskView) -> object:
        tree = [(node.id, node.goal, node.status, node.retries) for node in view.nodes]
        return super().progress(view), tree, view.limits.probes.spent
