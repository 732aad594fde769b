"""The rules of a live review."""

import msgspec

from loopledger.reducers.deeploop.live_rules import LoopRules, LoopSettings, Positive, Ratio
from loopledger.reducers.records import Text
from loopledger.reducers.review.records import AnyRecord

DIMENSIONS = ("correctness", "security", "traceability", "maintainability")


class Settings(LoopSettings, frozen=True, kw_only=True):
    """`checklist` maps each item's id to its text. It and `resource_map` are copied in whole.

    `base` is a git revision. It is stored only if given, since older releases do not know it.
    """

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
    base: Text | msgspec.UnsetType = msgspec.UNSET

    def __post_init__(self) -> None:
        if not (self.dimensions or self.stride or self.checklist or self.resource_map):
            raise ValueError("nothing to cover: give a dimension, entry point, checklist or map")


RULES = LoopRules(Settings, AnyRecord)
