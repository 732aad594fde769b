"""What a live experiment accepts."""

from typing import Any

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import Entry, Event
from loopledger.reducers.experiment import records
from loopledger.reducers.experiment.outcomes import may_be_baseline, outcome_of, value_of
from loopledger.reducers.experiment.records import (
    MEASURED,
    MEASURING,
    Estimate,
    Experiment,
    Inspection,
    Pivot,
)
from loopledger.reducers.experiment.records import Settings as Settings
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.records import parse, schema_of

_PATHS_SHOWN = 5


class Kept(msgspec.Struct, frozen=True):
    """A measured baseline or keep. `after` differs from `seen` if the evaluator writes files."""

    iteration: int
    estimate: Estimate | None
    confirmed: bool
    seen: Inspection
    after: Inspection

    @property
    def trees(self) -> tuple[str | None, str | None]:
        return self.seen.tree, self.after.tree

    def has_files_of(self, seen: Inspection) -> bool:
        if self.seen.exact:
            return seen.exact in (self.seen.exact, self.after.exact)
        return seen.tree in self.trees


class Pending(msgspec.Struct, frozen=True):
    version: int
    supersedes: int | None
    seen: Inspection


class State(msgspec.Struct):
    """`versions` gives each iteration's event. `spent` counts all of them but the baseline.

    `halted` is set while processes may have outlived a measurement. `tries` counts the
    measurements that could have been kept, each of which is a chance for luck.
    """

    has_evaluator: bool
    has_baseline: bool = False
    spent: int = 0
    next_iteration: int = 0
    versions: dict[int, int] = {}
    kept: list[Kept] = []
    tries: int = 0
    pending: Pending | None = None
    halted: bool = False


def initial_state(settings: dict[str, Any]) -> State:
    return State(has_evaluator=bool(settings.get("evaluator")))


def schema() -> dict[str, Any]:
    return schema_of(Experiment | Pivot)


def validate(entry: Entry) -> None:
    record = parse(entry, records.decode_record)
    if isinstance(record, Pivot):
        return
    if record.iteration is not None and record.supersedes is not None:
        raise BadInput("give `iteration` for a new result or `supersedes` for an old one, not both")
    if record.metric is None and outcome_of(record.status) == "baseline":
        raise BadInput("a baseline needs a number as its `metric`")


def repeats(state: State, entry: Entry) -> int | None:
    if entry.type != events.RECORD:
        return None
    record = records.decode_record.decode(entry.data)
    if isinstance(record, Experiment) and record.iteration is not None:
        return state.versions.get(record.iteration)
    return None


def decide(state: State, life: Life, entry: Entry) -> None:
    if entry.type == events.RECORD:
        record = records.decode_record.decode(entry.data)
        if isinstance(record, Experiment):
            _decide_typed(state, life, record)
    elif entry.type == MEASURING:
        _decide_start(state, life, records.decode_measuring(entry.data))
    elif entry.type == MEASURED:
        _decide_result(state, life, records.decode_measured(entry.data))


def _check_open(life: Life) -> None:
    if life.state != "running":
        flag = " --extend N" if life.state == "closed" else ""
        raise Refused(
            f"run_{life.state}", f"the run is {life.state}. Go on with `loopledger resume{flag}`"
        )


def _decide_typed(state: State, life: Life, record: Experiment) -> None:
    if record.supersedes is None:
        _check_budget(state, life)
    elif state.has_evaluator:
        raise Refused(
            "typed_over_measured",
            "this run has an evaluator, so a typed number cannot replace a result. Use "
            "`loopledger measure --again`",
        )
    elif record.supersedes not in state.versions:
        raise Refused(
            "iteration_missing",
            f"there is no iteration {record.supersedes} to supersede; `loopledger status` "
            "gives the numbers",
        )


def _decide_start(state: State, life: Life, start: records.Measuring) -> None:
    _check_open(life)
    if state.halted:
        raise Refused(
            "cleanup_unverified",
            "processes may have outlived the last measurement, and would disturb this one. End "
            "them, then `loopledger resume`",
        )
    check_folder(life, start.seen, "since the run was started")
    if start.supersedes is None:
        _check_budget(state, life)
    elif start.seen.tree not in state.kept[-1].trees:
        raise Refused(
            "tree_changed",
            f"the files are not as they were at iteration {start.supersedes}, so that result "
            "cannot be measured again. Undo the changes since, or measure them as a new iteration",
        )


def _decide_result(state: State, life: Life, result: records.Measured) -> None:
    """A pause lets a measurement that is under way end; closing the run does not."""
    if life.state == "closed":
        _check_open(life)
    if state.pending is None or state.pending.version != result.started:
        raise Refused(
            "measurement_overtaken",
            "another measurement or a restart began while this one ran. Measure one at a time",
        )
    check_folder(life, result.seen, "while the evaluator ran")
    if state.pending.supersedes is None:
        _check_budget(state, life)


def _check_budget(state: State, life: Life) -> None:
    budget = life.settings["max_iterations"] + life.extended
    if state.spent >= budget:
        raise Refused(
            "budget_spent",
            f"all {budget} iterations are spent. Close the run, or grant more with "
            "`loopledger resume --extend N`",
        )


def check_folder(life: Life, seen: Inspection, when: str) -> None:
    fixed = life.settings["evaluator_files"]
    changed = [path for path in sorted(fixed) if seen.evaluator_files.get(path) != fixed[path]]
    if changed:
        raise Refused(
            "evaluator_changed",
            f"the evaluator changed {when}: {_first_few(changed)}. Put it back, or start a new run",
        )
    if seen.outside:
        raise Refused(
            "write_outside_set",
            f"files outside the write set changed {when}: {_first_few(seen.outside)}. Put them "
            "back; list new files that the evaluator writes in .git/info/exclude",
        )


def _first_few(paths: list[str]) -> str:
    return ", ".join(paths[:_PATHS_SHOWN]) + " and more" * (len(paths) > _PATHS_SHOWN)


def evolve(state: State, event: Event) -> State:
    if event.type == events.RECORD:
        record = records.decode_record.decode(event.data)
        if isinstance(record, Experiment) and record.supersedes is None:
            outcome = outcome_of(record.status)
            counts = may_be_baseline(value_of(record.metric, outcome), outcome)
            _add(state, event, record.iteration, counts and not state.has_evaluator)
    elif event.type == MEASURING:
        start = records.decode_measuring(event.data)
        state.pending = Pending(event.version, start.supersedes, start.seen)
    elif event.type == MEASURED and state.pending:
        _measured(state, state.pending, event)
    elif event.type == events.RESUME:
        state.halted = False
    return state


def _measured(state: State, pending: Pending, event: Event) -> None:
    result = records.decode_measured(event.data)
    runs = records.values_of(result.samples)
    state.pending = None
    if pending.supersedes is None:
        iteration = _add(state, event, None, result.status == "baseline")
    else:
        iteration = pending.supersedes
        del state.kept[-1:]
    if result.status in ("baseline", "keep"):
        count = max(result.confirmed_by or len(runs), 1)
        found = None if result.metric is None else Estimate(result.metric, count, runs)
        state.kept.append(
            Kept(iteration, found, result.confirmed_by > 0, pending.seen, result.seen)
        )
    elif result.repeat and state.kept and (known := state.kept[-1].estimate):
        state.kept[-1] = replace(state.kept[-1], estimate=replace(known, runs=known.runs + runs))
    state.tries += result.status in ("keep", "discard") and not result.repeat
    state.halted = any(one.exit_code == records.CLEANUP_UNVERIFIED for one in result.samples)


def _add(state: State, event: Event, given: int | None, may_be_first: bool) -> int:
    iteration = state.next_iteration if given is None else given
    state.versions[iteration] = event.version
    state.next_iteration = max(state.next_iteration, iteration + 1)
    if may_be_first and not state.has_baseline:
        state.has_baseline = True
    else:
        state.spent += 1
    return iteration
