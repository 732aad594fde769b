"""The shape of a tree and the order of work in it. Nothing here recurses."""

from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec

from loopledger.reducers.task.records import PRIORITIES, Priority

Status = Literal["done", "current", "pending", "cut", "failed"]
MARKS: dict[Status, str] = {
    "done": "✅",
    "current": "▶",
    "pending": "⏳",
    "cut": "✂",
    "failed": "❌",
}


class NodeState(msgspec.Struct):
    """What the rules know of a node. `rejected`: its last verification failed."""

    parent: str | None
    priority: Priority
    estimate: int = 0
    status: Status = "pending"
    rejected: bool = False
    redispatched: bool = False

    @property
    def is_open(self) -> bool:
        return self.status in ("pending", "current")


Tree = dict[str, NodeState]


def with_ancestors(tree: Tree, node: str | None) -> Iterator[str]:
    """The node, then its ancestors."""
    while node is not None:
        yield node
        node = tree[node].parent


def children_of(tree: Tree) -> dict[str | None, list[str]]:
    children: dict[str | None, list[str]] = {node: [] for node in (None, *tree)}
    for node, slot in tree.items():
        children[slot.parent].append(node)
    return children


def walk(tree: Tree, top: str | None = None) -> list[str]:
    """The subtree under `top`, or the whole tree, with each parent before its children."""
    children, order = children_of(tree), []
    stack = [top] if top else children[None][::-1]
    while stack:
        order.append(stack.pop())
        stack += reversed(children[order[-1]])
    return order


def unrooted(parents: Mapping[str, str | None]) -> list[str]:
    """The nodes whose parent is unknown, or that are their own ancestor."""
    found = []
    for node, parent in parents.items():
        above, steps = parent, 0
        while above is not None and above != node and steps <= len(parents):
            above, steps = parents.get(above), steps + 1
        if above == node or (parent is not None and parent not in parents):
            found.append(node)
    return found


def rank(tree: Tree, node: str) -> int:
    """A node is no more urgent than its ancestors. Lower comes first."""
    return max(PRIORITIES.index(tree[above].priority) for above in with_ancestors(tree, node))


def ready(tree: Tree) -> list[str]:
    """What can be worked on, in order: the current node, parent gates, then leaves by priority."""
    children, found = children_of(tree), []
    reachable: set[str | None] = {None}
    for node in walk(tree):
        if tree[node].parent in reachable and tree[node].is_open:
            reachable.add(node)
            if not any(tree[child].is_open for child in children[node]):
                found.append(node)
    return sorted(
        found, key=lambda n: (tree[n].status != "current", not children[n], rank(tree, n))
    )


def fail_upwards(tree: Tree) -> None:
    """Children of which one failed cannot add up to their parent's goal."""
    children = children_of(tree)
    for node in reversed(walk(tree)):
        below = [tree[child] for child in children[node]]
        finished = not any(slot.is_open for slot in below)
        if tree[node].is_open and finished and any(slot.status == "failed" for slot in below):
            tree[node].status = "failed"
