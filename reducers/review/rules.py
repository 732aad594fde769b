"""The rules of a live review."""

from typing import Any

import msgspec

from loopledger.ledger.events import Entry
from loopledger.reducers.deeploop.live_rules import (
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
from loopledger.reducers.review.records import Adjudication, Iteration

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

DIMENSIONS = ("correctness", "security", "traceability", "maintainability")
_RECORDS = Iteration | Adjudication | Recovery
_DECODER = msgspec.json.Decoder(_RECORDS)


class Settings(LoopSettings, frozen=True, kw_only=True):
    """`checklist` maps each item's id to its text. It and `resource_map` are copied in whole."""

    target: Text
    max_iterations: Positive = 7
    min_iterations: Positive = 2
    convergence: Ratio = 0.10
    stuck_threshold: Positive = 2
    dimensions: tuple[Text, ...] = DIMENSIONS
    scope_files: tuple[Text, ...] = ()
    stride: tuple[Text, ...] = ()
    checklist: dict[Text, Text] = msgspec.field(default_factory=dict)
    resource_map: tuple[Text, ...] = ()
    security_sensitive: bool = False

    def __post_init__(self) -> None:
        if not (self.dimensions or self.stride or self.checklist or self.resource_map):
            raise ValueError("nothing to cover: give a dimension, entry point, checklist or map")


def schema() -> dict[str, Any]:
    return schema_of(_RECORDS)


def validate(entry: Entry) -> None:
    parse(entry, _DECODER)
