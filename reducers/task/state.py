"""What the rules remember of a task run, and how each fact changes it."""

from typing import Literal

import msgspec
from blake3 import blake3

from loopledger.reducers.task import records as r
from loopledger.reducers.task.tree import (
    NodeState,
    Tree,
    children_of,
    fail_upwards,
    ready,
    walk,
    with_ancestors,
)


class State(msgspec.Struct, kw_only=True):
    """`retries` and `methods` outlive their nodes, so that no edit of the tree resets a limit.

    `exit_codes` has that of the last check that the ledger ran for each node. `just_checked` is the
    node of a check that no record has followed yet, so that an old check passes no new work.
    """

    retry: int = r.RETRY_DEFAULT
    budget: int = r.BUDGET_DEFAULT
    auto: bool = False
    probes: int = 0
    probes_skipped: bool = False
    mined: dict[str, int] = {}
    gate: Literal["unplanned", "waiting", "adjust", "passed"] = "unplanned"
    tree: Tree = {}
    replans: int = 0
    retries: dict[str, int] = {}
    methods: dict[str, list[str]] = {}
    exit_codes: dict[str, int] = {}
    just_checked: str | None = None
    tokens: int = 0
    stop: r.Condition | None = None
    awaits_ruling: bool = False
    delivered: bool = False


def method_key(method: str) -> str:
    """Case, spacing and a full stop do not make a method new."""
    return blake3(" ".join(method.casefold().split()).rstrip(".! ").encode()).hexdigest(8)


def retries_spent(state: State, node: str) -> int:
    """A subtree inherits what was spent above it, so splitting a node buys no retries."""
    return sum(state.retries.get(above, 0) for above in with_ancestors(state.tree, node))


def current(state: State) -> str | None:
    return next((node for node, slot in state.tree.items() if slot.status == "current"), None)


def failed_gate(state: State) -> str | None:
    """A parent that waits to be split again."""
    children = children_of(state.tree)
    return next((n for n in ready(state.tree) if children[n] and state.tree[n].rejected), None)


def effective_stop(state: State) -> r.Condition | None:
    """The recorded stop, or the one that the limits force whether or not it is recorded."""
    active = current(state)
    if state.stop or state.delivered or (active and not state.tree[active].rejected):
        return state.stop
    if state.replans >= r.REPLANS_MAX and failed_gate(state):
        return "a"
    upcoming = ready(state.tree)[:1] if state.gate == "passed" and not active else []
    needed = max([1, *(cost(state, node) for node in upcoming)])
    return "c" if state.tokens + needed > state.budget else None


def cost(state: State, node: str) -> int:
    """The tokens that a node is expected to take. A parent's work is its children's."""
    return 0 if children_of(state.tree)[node] else state.tree[node].estimate


def apply(state: State, record: r.AnyRecord) -> None:
    state.tokens += record.tokens
    match record:
        case r.Stop():
            _stop(state, record.condition)
        case r.Conflict():
            state.awaits_ruling = False
        case r.Deliver():
            state.delivered = True
        case r.Edit():
            _edit(state, record)
        case r.Work():
            if record.node in state.tree:
                _work(state, record, state.tree[record.node])
                fail_upwards(state.tree)
        case _:
            _prepare(state, record)


def _stop(state: State, condition: r.Condition) -> None:
    state.stop, state.awaits_ruling = condition, condition == "a"


def _prepare(state: State, record: r.AnyRecord) -> None:
    match record:
        case r.Probe():
            state.probes += 1
        case r.SkipProbes():
            state.probes_skipped = True
        case r.Mining():
            state.mined |= record.sizes()
        case r.Plan():
            state.tree = {node.id: _node_state(node) for node in record.nodes}
            state.gate = "passed" if state.auto else "waiting"
        case r.Gate(decision="cancel"):
            _stop(state, "d")
        case r.Gate():
            state.gate = "passed" if record.decision == "proceed" else "adjust"


def _node_state(node: r.Node) -> NodeState:
    return NodeState(node.parent, node.priority, node.estimate)


def edited(tree: Tree, edit: r.Edit) -> Tree:
    """The tree after an edit, which may leave nodes unrooted. Untouched nodes are shared."""
    gone = {node for top in edit.remove if top in tree for node in walk(tree, top)}
    kept = {node: slot for node, slot in tree.items() if node not in gone}
    return kept | {node.id: _node_state(node) for node in edit.nodes}


def _edit(state: State, edit: r.Edit) -> None:
    before, after = state.tree, edited(state.tree, edit)
    touched = [*edit.remove, *(node.id for node in edit.nodes)]
    # What was verified above a change no longer holds, in the old place or the new.
    for tree in (before, after):
        for node in {above for n in touched if n in tree for above in with_ancestors(tree, n)}:
            tree[node].status, tree[node].rejected = "pending", False
    state.tree = after
    fail_upwards(after)
    if isinstance(edit, r.Replan):
        state.replans += 1
    else:
        state.awaits_ruling = False


def _work(state: State, record: r.Work, slot: NodeState) -> None:
    node = record.node
    match record:
        case r.Begin() | r.Retry():
            slot.status, slot.rejected, slot.redispatched = "current", False, False
            state.methods.setdefault(node, []).append(method_key(record.method))
            if isinstance(record, r.Retry):
                state.retries[node] = state.retries.get(node, 0) + 1
        case r.Redispatch():
            slot.redispatched = True
        case r.Verify(passed=True):
            slot.status = "done"
        case r.Verify():
            slot.rejected = True
            if slot.status == "current" and retries_spent(state, node) >= state.retry:
                slot.status = "failed"
        case r.GiveUp() | r.Cut():
            for below in walk(state.tree, node):
                if state.tree[below].is_open:
                    state.tree[below].status = "cut" if isinstance(record, r.Cut) else "failed"
