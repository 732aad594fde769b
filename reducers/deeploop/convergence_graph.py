"""The signals of a coverage graph. They count only when a run supplies them."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec


class Bound(NamedTuple):
    threshold: float
    blocking: bool = False
    ceiling: bool = False


class GraphSignal(msgspec.Struct, frozen=True):
    name: str
    value: float
    threshold: float
    met: bool
    blocking: bool


class Graph(msgspec.Struct, frozen=True):
    """`decision` is STOP_ALLOWED, STOP_BLOCKED or CONTINUE."""

    decision: str
    signals: tuple[GraphSignal, ...] = ()


def evaluate(
    bounds: Mapping[str, Bound],
    supplied: object,
    claimed: object = None,
    before: Graph | None = None,
) -> Graph | None:
    """Decide from each signal's latest value, so that leaving one out does not meet it.

    A run's own decision stands only if it holds a stop back.
    """
    values = supplied if isinstance(supplied, dict) else {}
    known = {signal.name: signal for signal in before.signals} if before else {}
    signals = []
    for name, bound in bounds.items():
        value = values.get(name)
        if isinstance(value, int | float) and not isinstance(value, bool):
            met = value <= bound.threshold if bound.ceiling else value >= bound.threshold
            signals.append(GraphSignal(name, value, bound.threshold, met, bound.blocking))
        elif name in known:
            signals.append(known[name])
    missed = [signal for signal in signals if not signal.met]
    if claimed == "STOP_BLOCKED" or any(signal.blocking for signal in missed):
        return Graph("STOP_BLOCKED", tuple(signals))
    return Graph("CONTINUE" if missed else "STOP_ALLOWED", tuple(signals)) if signals else None
