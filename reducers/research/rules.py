"""The rules of a live research run."""

from typing import Any

import msgspec

from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.reducers.deeploop.live_rules import (
    FAILED,
    IterationBase,
    LoopSettings,
    Positive,
    Ratio,
    Recovery,
    State,
    decide,
    evolve,
    initial_state,
    repeats,
)
from loopledger.reducers.records import Text, parse, schema_of

__all__ = [
    "Settings",
    "State",
    "decide",
    "evolve",
    "initial_state",
    "repeats",
    "schema",
    "validate",
]


class Settings(LoopSettings, frozen=True, kw_only=True):
    topic: Text
    questions: tuple[Text, ...] = ()
    max_iterations: Positive = 10
    min_iterations: Positive = 3
    convergence: Ratio = 0.05
    stuck_threshold: Positive = 3


class Iteration(IterationBase, frozen=True, kw_only=True, tag="iteration", rename="camel"):
    """One round of research. `sources` backs the questions that it answers."""

    new_info_ratio: Ratio | None = None
    answered_questions: tuple[Text, ...] | None = None
    key_questions: tuple[Text, ...] | None = None
    sources: tuple[Text, ...] | None = None


_RECORDS = Iteration | Recovery
_DECODER = msgspec.json.Decoder(_RECORDS)


def schema() -> dict[str, Any]:
    return schema_of(_RECORDS)


def validate(entry: Entry) -> None:
    record = parse(entry, _DECODER)
    if not isinstance(record, Iteration) or record.status in (*FAILED, "thought"):
        return
    if record.new_info_ratio is None:
        raise BadInput("an iteration needs `newInfoRatio`: the share of it, 0 to 1, that was new")
