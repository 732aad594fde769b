"""What a live task run accepts."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from loopledger.ledger import events
from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import Entry, Event
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.records import parse, record_of, schema_of
from loopledger.reducers.task import records as r
from loopledger.reducers.task.checks import breach_of
from loopledger.reducers.task.records import Settings as Settings
from loopledger.reducers.task.state import State as State
from loopledger.reducers.task.state import apply, edited
from loopledger.reducers.task.tree import Tree, unrooted, walk


def initial_state(settings: dict[str, Any]) -> State:
    return State(retry=settings["retry"], budget=settings["budget"], auto=settings["auto"])


def schema() -> dict[str, Any]:
    return schema_of(r.AnyRecord)


def validate(entry: Entry) -> None:
    record = parse(entry, r.DECODER)
    if isinstance(record, r.Mining) and not record.sizes():
        raise BadInput(f"a mining record needs at least one of {', '.join(r.MINING_PARTS)}")
    if isinstance(record, r.Edit) and not record.nodes and not record.remove:
        raise BadInput("an edit of the tree needs `nodes` to add or replace, or ids in `remove`")
    if isinstance(record, r.Plan | r.Edit):
        counts = Counter(node.id for node in record.nodes)
        if twice := [node for node, count in counts.items() if count > 1]:
            raise BadInput(f"node {twice[0]} is given twice; each node needs its own id")
    if isinstance(record, r.Plan):
        _check_rooted({node.id: node.parent for node in record.nodes})
    if isinstance(record, r.Deliver):
        given = {row.item.strip().casefold() for row in record.self_check}
        if missing := [axis for axis in r.AXES if axis.casefold() not in given]:
            raise BadInput(f"`self_check` may add items, but lacks: {', '.join(missing)}")


def repeats(state: State, entry: Entry) -> int | None:
    """No task record has a number or id of its own, so a safe retry needs a key."""
    return None


def decide(state: State, life: Life, entry: Entry) -> None:
    if entry.type == events.RESUME:
        _decide_resume(state, life, entry.fields().get("extend", 0))
    if entry.type != events.RECORD:
        return
    record = parse(entry, r.DECODER)
    if isinstance(record, r.Work | r.Correction):
        _check_known(state.tree, record.node)
    if breach := breach_of(state, record):
        raise Refused(breach.rule, f"{breach.fault}. {breach.remedy}")
    if isinstance(record, r.Verify) and record.passed:
        _decide_pass(state, life, record.node)
    if isinstance(record, r.Edit):
        _check_edit(state.tree, record)


def evolve(state: State, event: Event) -> State:
    if event.type == events.RESUME:
        state.stop = state.stop if state.awaits_ruling else None
        state.budget += event.fields().get("extend", 0)
    elif check := check_in(event):
        state.exit_codes[check.node] = check.exit_code
        state.just_checked = check.node
    elif record := record_of(event, r.DECODER):
        state.just_checked = None
        apply(state, record)
    return state


def check_in(event: Event) -> r.Checked | None:
    try:
        return msgspec.json.decode(event.data, type=r.Checked) if event.type == r.CHECKED else None
    except msgspec.ValidationError:  # Only from another ledger's bundle.
        return None


def fixed_check(recorded: Iterable[Event]) -> r.CheckFixed | None:
    """It is written with the start, and holds for every generation."""
    for event in islice(recorded, 2):
        if event.type == r.CHECK_FIXED:
            with suppress(msgspec.ValidationError):  # Only from another ledger's bundle.
                return msgspec.json.decode(event.data, type=r.CheckFixed)
    return None


def _decide_pass(state: State, life: Life, node: str) -> None:
    if state.exit_codes.get(node):
        raise Refused(
            "check_failed",
            f"the last check that the ledger ran for {node} failed, so only another can "
            "pass it. Run `loopledger measure`",
        )
    if life.settings.get("check") and state.just_checked != node:
        raise Refused(
            "check_required",
            f"this run was started with a check, so only that can pass {node}. "
            "Run `loopledger measure`",
        )


def _decide_resume(state: State, life: Life, extend: int) -> None:
    # A paused or closed run takes no ruling, so it may reopen. Its stop still stands.
    if state.awaits_ruling and life.state == "running":
        raise Refused(
            "ruling_missing",
            "the run stopped on a major conflict. Record the user's ruling as a `conflict` or a "
            "`correction`, then resume",
        )
    if state.budget + extend > r.BUDGET_MAX:
        raise Refused(
            "budget_ceiling",
            f"a budget is at most {r.BUDGET_MAX:,} tokens, so this one can grow by "
            f"{r.BUDGET_MAX - state.budget:,} at most",
        )


def _check_known(tree: Tree, node: str) -> None:
    if node not in tree:
        raise Refused("unknown_node", f"the plan has no node {node}. `loopledger status` shows it")


def _check_rooted(parents: dict[str, str | None]) -> None:
    if lost := unrooted(parents):
        raise BadInput(
            f"the parent of {lost[0]}, {parents[lost[0]]}, is not in the tree or lies below it"
        )


def _check_edit(tree: Tree, edit: r.Edit) -> None:
    for node in edit.remove:
        _check_known(tree, node)
    after = edited(tree, edit)
    if not 0 < len(after) <= r.NODES_MAX:
        raise BadInput(f"a tree has 1 to {r.NODES_MAX} nodes, and this edit leaves {len(after)}")
    _check_rooted({node: slot.parent for node, slot in after.items()})
    if not isinstance(edit, r.Correction):
        return
    touched = [*edit.remove, *(node.id for node in edit.nodes)]
    for version in (tree, after):
        inside = set(walk(version, edit.node) if edit.node in version else ())
        if outside := [node for node in touched if node in version and node not in inside]:
            raise Refused(
                "outside_subtree",
                f"a correction of {edit.node} rebuilds only that subtree, and {outside[0]} lies "
                "outside it. Record a correction for each subtree",
            )
