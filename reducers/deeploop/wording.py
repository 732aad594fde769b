"""Phrases for audit messages, which name a few cases and count the rest."""

from collections.abc import Iterable, Sequence
from itertools import islice

from loopledger.reducers.sources import Source
from loopledger.reducers.wording import listed

_SPANS_SHOWN = 6
_SOURCES_MAX = 50


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def iterations_in(spans: Sequence[tuple[int, int]]) -> str:
    """`iteration 4`, or `iterations 1-3, 7`."""
    plural = len(spans) > 1 or spans[0][0] != spans[0][1]
    shown = [str(first) if first == last else f"{first}-{last}" for first, last in spans]
    return f"iteration{'s' * plural} {listed(shown, len(shown), _SPANS_SHOWN)}"


def iterations_named(numbers: Iterable[int]) -> str:
    spans: list[tuple[int, int]] = []
    for number in sorted(set(numbers)):
        follows = bool(spans) and spans[-1][1] == number - 1
        spans.append((spans.pop()[0] if follows else number, number))
    return iterations_in(spans)


def place(source: Source) -> str:
    if source.path is None:
        return f"event {source.seq}"
    return f"{source.path}:{source.line}" if source.line else source.path


def first_sources(sources: Iterable[Source | None]) -> tuple[Source, ...]:
    return tuple(islice(dict.fromkeys(filter(None, sources)), _SOURCES_MAX))
