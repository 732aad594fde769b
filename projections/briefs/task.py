from typing import Any

from loopledger.projections.briefs import Brief, latest
from loopledger.reducers.task.model import NodeView, TaskView, TrailRow

_WORK = (
    "Take the next step toward `requirement`, as `next.advice` says. Work on `node` alone, within "
    "its constraints, and run its verification before you say that it passed."
)
_ANSWER = (
    "Give the records that `next.advice` asks for, in order, with `tokens` on the last if you know "
    "what you spent. Only the user gives a `gate` or a `correction`. If you cannot go on without "
    "them, give a `stop`."
)
_NODE_FIELDS = ("id", "goal", "input", "constraints", "inherited", "output", "verification")


def brief(view: TaskView) -> Brief:
    node = next((node for node in view.nodes if node.id == view.next_node), None)
    facts = {
        "requirement": view.requirement,
        "phase": view.phase,
        "restatement": view.restatement,
        "node": node and {name: getattr(node, name) for name in _NODE_FIELDS},
        "tree": list(map(_outline, view.nodes)),
        "brakes": view.limits,
        "mining": _cells(view.mining),
        "tried": _cells(view.trail),
    }
    if node and node.conclusion and node.conclusion.check:
        facts["check_output"] = node.conclusion.check.output
    return Brief(work=_WORK, answer=_ANSWER, facts=facts)


def _outline(node: NodeView) -> dict[str, Any]:
    ended = node.conclusion
    facts = {"id": node.id, "parent": node.parent, "goal": node.goal, "status": node.status}
    return facts | ({"conclusion": ended.text, "evidence": ended.evidence} if ended else {})


def _cells(sections: dict[str, list[TrailRow]]) -> dict[str, list[Any]]:
    return {name: latest([row.cells for row in rows]) for name, rows in sections.items() if rows}
