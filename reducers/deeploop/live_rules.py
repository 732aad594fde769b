"""What the gateway asks of a live review or research run: its settings, budget and retries."""

from typing import Annotated, Any, Literal

import msgspec

from loopledger.ledger.errors import Refused
from loopledger.ledger.events import RECORD, Entry, Event
from loopledger.reducers.deeploop.budget import over_budget
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.records import Record, Text

Positive = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Ratio = Annotated[float, msgspec.Meta(ge=0, le=1)]
FAILED = ("error", "timeout")


class LoopSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    stop_policy: Literal["convergence", "max-iterations"] = "convergence"
    max_minutes: Positive = 120
    spec_folder: Text | None = None
    execution_mode: Literal["AUTONOMOUS", "INTERACTIVE"] = "AUTONOMOUS"
    executor: Text = "native"
    executor_model: Text | None = None
    executor_reasoning: Text | None = None
    executor_service_tier: Text | None = None
    executor_timeout: Positive = 900
    resource_map_emit: bool = True


class IterationBase(Record, frozen=True, kw_only=True, rename="camel"):
    iteration: Positive
    status: Literal["complete", "insight", "thought", "stuck", "timeout", "error"]
    focus: str | None = None
    graph_signals: dict[str, float] = msgspec.field(default_factory=dict)


class Recovery(Record, frozen=True, kw_only=True, tag="recovery", rename="camel"):
    """A change of approach after the run got stuck. It resets the no-progress streak."""

    strategy: Text
    target_dimension: str | None = None


class State(msgspec.Struct):
    """`versions` maps each iteration's number to its event, or to None while it has only failed."""

    budget: int
    versions: dict[int, int | None] = {}


class _IterationKeys(msgspec.Struct, gc=False):
    type: Any = None
    iteration: Any = None
    status: Any = None


_decode_row = msgspec.json.Decoder(_IterationKeys).decode


def _iteration(entry: Entry) -> _IterationKeys | None:
    row = _decode_row(entry.data) if entry.type == RECORD else None
    return row if row and row.type == "iteration" else None


def initial_state(settings: dict[str, Any]) -> State:
    return State(settings["max_iterations"])


def repeats(state: State, entry: Entry) -> int | None:
    row = _iteration(entry)
    return state.versions.get(row.iteration) if row else None


def decide(state: State, life: Life, entry: Entry) -> None:
    row, budget = _iteration(entry), state.budget + life.extended
    if row and row.iteration not in state.versions and over_budget(len(state.versions) + 1, budget):
        raise Refused(
            "over_budget",
            f"iteration {row.iteration} is past the budget of {budget}. Close the run, or grant "
            "more with `loopledger resume --extend N` and send it again",
        )


def evolve(state: State, event: Event) -> State:
    if row := _iteration(event):
        state.versions[row.iteration] = None if row.status in FAILED else event.version
    return state
