"""What the gateway asks of a live review or research run: its settings, budget and retries."""

from typing import Annotated, Any, Literal

import msgspec

from loopledger.ledger.errors import Refused
from loopledger.ledger.events import RECORD, Entry, Event
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.records import Record, Text, parse, schema_of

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


def over_budget(iterations: int, budget: int | None) -> bool:
    """The gateway refuses by this rule, and `audit` reports by it. `budget` includes extensions."""
    return budget is not None and iterations > budget


class LoopRules:
    """The rules that both loops have, for one loop's settings and union of record types."""

    def __init__(self, settings: type[LoopSettings], records: Any) -> None:
        self.Settings, self.State = settings, State
        self._decoder = msgspec.json.Decoder(records)

    def initial_state(self, settings: dict[str, Any]) -> State:
        return State(settings["max_iterations"])

    def schema(self) -> dict[str, Any]:
        return schema_of(self._decoder.type)

    def validate(self, entry: Entry) -> None:
        parse(entry, self._decoder)

    def repeats(self, state: State, entry: Entry) -> int | None:
        row = _iteration(entry)
        return state.versions.get(row.iteration) if row else None

    def decide(self, state: State, life: Life, entry: Entry) -> None:
        row, budget, seen = _iteration(entry), state.budget + life.extended, state.versions
        if row and row.iteration not in seen and over_budget(len(seen) + 1, budget):
            raise Refused(
                "over_budget",
                f"iteration {row.iteration} is past the budget of {budget}. Close the run, or "
                "grant more with `loopledger resume --extend N` and send it again",
            )

    def evolve(self, state: State, event: Event) -> State:
        if row := _iteration(event):
            state.versions[row.iteration] = None if row.status in FAILED else event.version
        return state
