"""The frontier of an expansive run: the parts into which spec-driven-loops splits its target.

The store only grows, and the last row of a node counts. Nobody writes that a node is done: that
follows from the iterations.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from loopledger.reducers.deeploop.convergence import is_evidence
from loopledger.reducers.deeploop.fields import as_count, as_strings, pick, text_of
from loopledger.reducers.deeploop.iterations import Iteration
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.jsonlines import read_rows

_NAMED = re.compile(r"\bFrontier node ([\w-]+)")
_DIMENSIONS = ("correctness", "security", "traceability", "maintainability")


class Node(msgspec.Struct, frozen=True, kw_only=True):
    """`visits` are the iterations that worked on it, and `owed` the dimensions they left."""

    id: str
    status: str
    fields: dict[str, Any] = {}
    visits: tuple[int, ...] = ()
    owed: tuple[str, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.status in ("open", "active")

    @property
    def depth(self) -> int:
        return as_count(self.fields.get("depth")) or 1

    @property
    def question(self) -> str:
        return text_of(self.fields, "question")


def frontier(log: Log, is_answered: Callable[[str], bool] = lambda _: False) -> list[Node]:
    """Shallowest first. A review answers a node by covering it, and research by its question."""
    latest: dict[str, dict[str, Any]] = {}
    dispatched: dict[int | None, str] = {}
    for row in read_rows(log.frontier) if log.frontier else ():
        fields = row.fields or {}
        name = text_of(fields, "nodeId") or f"line-{row.line}"
        latest[name] = fields
        if fields.get("status") == "active":
            dispatched[as_count(fields.get("iteration"))] = name
    visits: dict[str | None, list[Iteration]] = defaultdict(list)
    for iteration in log.iterations if latest else ():
        if is_evidence(iteration.status):
            visits[_named_by(iteration) or dispatched.get(iteration.number)].append(iteration)
    dimensions = as_strings(pick(log.config, "reviewDimensions")) or _DIMENSIONS
    nodes = []
    for name, fields in latest.items():
        covered = {dimension for visit in visits[name] for dimension in visit.dimensions}
        owed = tuple(d for d in dimensions if log.kind == "review" and d.lower() not in covered)
        status = text_of(fields, "status") or "unreadable"
        is_done = not owed if log.kind == "review" else is_answered(text_of(fields, "question"))
        status = "answered" if is_done and status != "pruned" else status
        numbers = tuple(visit.number for visit in visits[name])
        nodes.append(Node(id=name, status=status, fields=fields, visits=numbers, owed=owed))
    return sorted(nodes, key=lambda node: (node.depth, node.id))


def _named_by(iteration: Iteration) -> str | None:
    match = _NAMED.search(iteration.focus)
    return text_of(iteration.fields, "frontierNodeId") or (match[1] if match else None)


def active_node(nodes: Sequence[Node]) -> Node | None:
    """The one that the next iteration works on."""
    waiting = [node for node in nodes if node.is_open]
    return min(waiting, key=lambda node: node.status != "active", default=None)


def unreviewed(log: Log) -> list[str]:
    """As search debt: the nodes that are open or were given up, and lines that cannot be read."""
    return [f"frontier:{n.id}" for n in frontier(log) if n.status not in ("answered", "pruned")]
