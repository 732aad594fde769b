"""The rules that refuse a live record. An imported checkpoint is flagged by these same functions.

Each returns the breach, or None.
"""

from collections.abc import Container, Mapping
from typing import NamedTuple

from loopledger.reducers.task import records as r
from loopledger.reducers.task.state import (
    State,
    cost,
    current,
    effective_stop,
    failed_gate,
    method_key,
    retries_spent,
)
from loopledger.reducers.task.tree import Tree, children_of, rank, ready


class Breach(NamedTuple):
    """`fault` is true of a refused record and of a checkpoint; `remedy` is for a live writer."""

    rule: str
    fault: str
    remedy: str


def check_probes(probes: int) -> Breach | None:
    if probes <= r.PROBES_MAX:
        return None
    fault = f"probe {probes} is past the limit of {r.PROBES_MAX}"
    return Breach("probes_spent", fault, "Record what is still unknown as an `assumption`")


def check_replans(replans: int) -> Breach | None:
    if replans <= r.REPLANS_MAX:
        return None
    fault = f"replan {replans} is past the limit of {r.REPLANS_MAX}, which is a major conflict"
    return Breach("replans_spent", fault, "Record a `stop` with condition a, for the user's ruling")


def check_retries(node: str, retries: int, limit: int) -> Breach | None:
    if retries <= limit:
        return None
    fault = f"retry {retries} of {node} is past the limit of {limit}"
    return Breach("retries_spent", fault, "Record `give_up` for it, and continue elsewhere")


def new_method(node: str, method: str, tried: Container[str]) -> Breach | None:
    if method_key(method) not in tried:
        return None
    fault = f"a retry of {node} repeats a method that was tried"
    return Breach("method_repeated", fault, "Every retry needs a different method")


def check_tokens(state: State, needed: int = 0, reported: int = 0) -> Breach | None:
    """`reported` is what the record that asks for more work says was spent before it."""
    spent = state.tokens + reported
    if spent + max(needed, 1) <= state.budget:
        return None
    fault = f"{spent:,} of {state.budget:,} tokens are spent"
    fault += f", and the node needs about {needed:,}" if needed else ""
    remedy = "Finish the current node, then stop. `loopledger resume --extend TOKENS` grants more"
    if reported:
        remedy = f"Record its {reported:,} tokens as `usage`. {remedy}"
    return Breach("budget_spent", fault, remedy)


def unmined(mined: Mapping[str, int]) -> list[str]:
    return [part for part in r.MINING_PARTS if part not in mined]


def mining_first(mined: Mapping[str, int]) -> Breach | None:
    if not (missing := unmined(mined)):
        return None
    fault = f"a plan waits for all six mining parts, and lacks: {', '.join(missing)}"
    return Breach("mining_incomplete", fault, "Record them in a `mining` record")


def risk_cited(node: r.Node, mined: Mapping[str, int]) -> Breach | None:
    part, dot, number = node.cites.partition(".")
    position = number if dot else "1"
    exists = position.isdecimal() and len(position) < 9 and 0 < int(position) <= mined.get(part, 0)
    if exists or not node.high_risk:
        return None
    fault = f"high-risk node {node.id} cites no mining conclusion that exists"
    return Breach("risk_uncited", fault, "Mine it, then set `cites`, as in `goal` or `scope.2`")


def parent_gate(tree: Tree, node: str) -> Breach | None:
    short = [c for c in children_of(tree)[node] if tree[c].status not in ("done", "cut")]
    if not short:
        return None
    fault = f"{node} cannot pass its parent gate, since not done below it: {', '.join(short)}"
    return Breach("parent_gate", fault, "Finish its children first")


def priority_order(tree: Tree, node: str, waiting: list[str]) -> Breach | None:
    ahead = next((other for other in waiting if rank(tree, other) < rank(tree, node)), None)
    if ahead is None:
        return None
    fault = f"{node} is taken up before {ahead}, which has a higher priority and is unfinished"
    return Breach("priority_order", fault, f"Go on with {ahead}")


def breach_of(state: State, record: r.AnyRecord) -> Breach | None:
    """Why this record may not follow. Remarks always may: they only add to what is known."""
    if isinstance(record, r.Remark):
        return None
    if state.delivered and not isinstance(record, r.Deliver):
        return _misordered("the work is delivered", "Close the run, or `loopledger restart` it")
    if state.stop and not isinstance(record, r.Correction | r.GiveUp):
        fault = f"the run is stopped on condition {state.stop}"
        return Breach("task_stopped", fault, "Go on with `loopledger resume`")
    if isinstance(record, r.Stop):
        return None
    return _limit(state, record) or _order(state, record)


def _misordered(fault: str, remedy: str) -> Breach:
    return Breach("out_of_order", fault, remedy)


def _limit(state: State, record: r.AnyRecord) -> Breach | None:
    match record:
        case r.Gate() | r.Correction() | r.GiveUp() | r.Cut() | r.Output():
            return None
        case r.Verify() if record.node == current(state):
            return None
        case r.Deliver() if state.delivered:  # A late doubt must always get on the record.
            return None
        case r.Probe():
            return check_probes(state.probes + 1) or check_tokens(state)
        case r.Replan():
            return check_replans(state.replans + 1) or check_tokens(state)
        case r.Retry(node=node):
            return (
                check_retries(node, retries_spent(state, node) + 1, state.retry)
                or new_method(node, record.method, state.methods.get(node, []))
                or check_tokens(state, reported=record.tokens)
            )
        case r.Begin():
            return check_tokens(state, cost(state, record.node), record.tokens)
    return check_tokens(state)


def _order(state: State, record: r.AnyRecord) -> Breach | None:
    if isinstance(record, r.Probe | r.SkipProbes | r.Mining | r.Plan | r.Gate):
        return _planning_order(state, record)
    if state.gate != "passed":
        return _misordered("no plan is confirmed yet", "`loopledger status` says what is due")
    if isinstance(record, r.Correction) and effective_stop(state) not in ("a", "d"):
        fault = "a correction is the user's, and the run is not stopped for them"
        return _misordered(fault, "Record a `stop` with condition a or d first, or a `replan`")
    if isinstance(record, r.Edit):
        return _risks(state, record.nodes)
    if isinstance(record, r.Work):
        return _work_order(state, record)
    if waiting := ready(state.tree):
        return _misordered(f"{waiting[0]} is unfinished", "Verify it, cut it or give it up first")
    return None


def _planning_order(state: State, record: r.AnyRecord) -> Breach | None:
    if isinstance(record, r.Mining):
        if state.probes or state.probes_skipped:
            return None
        return _misordered(
            "probes come before mining", "Record a `probe`, or `skip_probes` and why"
        )
    if state.gate == "passed":
        return _misordered("the plan is confirmed already", "Change it with a `replan`")
    if isinstance(record, r.Plan):
        return mining_first(state.mined) or _risks(state, record.nodes)
    if isinstance(record, r.Gate) and state.gate != "waiting":
        return _misordered("no plan waits for an answer", "Record a `plan` first")
    return None


def _risks(state: State, nodes: list[r.Node]) -> Breach | None:
    return next(filter(None, (risk_cited(node, state.mined) for node in nodes)), None)


def _work_order(state: State, record: r.Work) -> Breach | None:
    node, slot = record.node, state.tree[record.node]
    if isinstance(record, r.GiveUp) and slot.status == "failed":
        return None
    if not slot.is_open:
        return _misordered(f"{node} is {slot.status} already", "Only a `replan` reopens it")
    if isinstance(record, r.GiveUp | r.Cut):
        return None
    if children_of(state.tree)[node]:
        if slot.rejected:
            return _misordered(f"{node} failed its parent gate", "Split it again with a `replan`")
        if isinstance(record, r.Verify):
            return parent_gate(state.tree, node)
        return _misordered(f"{node} is a parent", "Work on its children, then `verify` it")
    return _begin_order(state, node) if isinstance(record, r.Begin) else _leaf_order(state, record)


def _begin_order(state: State, node: str) -> Breach | None:
    if active := current(state):
        return _misordered(f"{active} is in progress", "Verify it, retry it or give it up first")
    if parent := failed_gate(state):
        return _misordered(
            f"{parent} failed its parent gate", "Split it again, or give it up, first"
        )
    return priority_order(state.tree, node, ready(state.tree))


def _leaf_order(state: State, record: r.Work) -> Breach | None:
    node, slot = record.node, state.tree[record.node]
    if slot.status != "current":
        return _misordered(f"{node} has not begun", "Record `begin` for it first")
    if slot.rejected and not isinstance(record, r.Retry):
        return _misordered(f"{node} failed its verification", "Record a `retry` with a new method")
    if isinstance(record, r.Redispatch) and slot.redispatched:
        fault = f"this attempt at {node} has had its one repeat"
        return Breach("redispatch_spent", fault, "A further one is a `retry`, with a new method")
    return None
