"""The counts that a run gives of its own findings, and what they leave unlisted."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from loopledger.reducers.deeploop.fields import as_count, as_dict, pick, snake, text_of
from loopledger.reducers.findings import SEVERITIES, Counts, no_counts
from loopledger.reducers.review.reading.vocabulary import severity_in, severity_of_id

_NEW = ("findingsNew", "newFindings", "newFindingsBySeverity")
_TOTAL = ("cumulative", "cumulativeFindings", "totals", "activeFindings", "findingsBySeverity")
_EITHER = (
    *("findingsSummary", "findings", "findingsCount", "findingCounts", "severityCounts"),
    *("counts", "severity", "summary"),
)
_NAMES_COUNTS = re.compile(
    r"(?!.*(?:resol|fixed|clos|prior|previous|weight)).*(?:finding|issue|sever)"
)
_KEY = re.compile(
    r"(?:(new|active|open|cumulative|total|final|findings?)_)?p(\d)"
    r"(?:_(new|total|count|findings|active|open))?"
)


class StatedCounts(msgspec.Struct, frozen=True):
    """A row's counts: of what is `new`, of the run's `total`, and those that may be `either`."""

    new: Counts | None = None
    total: Counts | None = None
    either: Counts | None = None
    unrated: int = 0


def stated_in(fields: Mapping[str, Any]) -> StatedCounts:
    flat = _flat(fields)
    summary = _flat(as_dict(pick(fields, "findingsSummary")))
    return StatedCounts(
        new=_first(fields, _NEW) or flat.get("new"),
        total=_first(fields, _TOTAL) or flat.get("total") or summary.get("total"),
        either=_first(fields, _EITHER) or flat.get("either") or _first(fields, _other_keys(fields)),
        unrated=_unrated(fields),
    )


def _other_keys(fields: Mapping[str, Any]) -> list[str]:
    """Where a row has none of the usual keys, any whose name suggests findings by severity."""
    if pick(fields, *_NEW, *_TOTAL) is not None:
        return []
    maps = (key for key, value in fields.items() if isinstance(value, dict))
    return [key for key in maps if _NAMES_COUNTS.match(key[:80].lower())]


def _unrated(fields: Mapping[str, Any]) -> int:
    values = (pick(fields, key) for key in (*_NEW, "newFindingsCount", "findingsCount", "findings"))
    sizes = (len(value) if isinstance(value, list) else as_count(value) for value in values)
    return next((size for size in sizes if size is not None), 0)


def _first(fields: Mapping[str, Any], keys: Iterable[str]) -> Counts | None:
    for key in keys:
        value = pick(fields, key)
        if isinstance(value, dict):
            found = _flat(value).get("either") or _by_word(value)
        elif isinstance(value, str):
            found = counts_in(value)
        else:
            found = _of_list(value) if key in _NEW and isinstance(value, list) else None
        if found:
            return found
    return None


def _flat(fields: Mapping[str, Any]) -> dict[str, Counts]:
    """Counts under keys such as `p0`, `newP0` or `activeP0`, by what the key says they count."""
    found: dict[str, Counts] = {}
    for key, value in fields.items():
        if not (named := _counted_by(key[:40])):
            continue
        count = len(value) if isinstance(value, list) else as_count(value)
        if count is not None:
            meaning, level = named
            counts = found.setdefault(meaning, no_counts())
            severity = SEVERITIES[min(level, 2)]
            counts[severity] = counts[severity] + count if level > 2 else count
    return found


@lru_cache(maxsize=1024)  # Every row of a run has much the same keys.
def _counted_by(key: str) -> tuple[str, int] | None:
    match = _KEY.fullmatch(snake(key))
    if not match:
        return None
    words = {match[1], match[3]} - {None, "finding", "findings", "count"}
    return "new" if "new" in words else "total" if words else "either", int(match[2])


def _by_word(fields: Mapping[str, Any]) -> Counts | None:
    counts = no_counts()
    for key, value in fields.items():
        if key.isalpha() and (rating := severity_in(key)):
            counts[rating[0]] += as_count(value) or 0
    return counts if any(counts.values()) else None


def _of_list(items: list[Any]) -> Counts | None:
    """A list of new findings counts by severity only if each of them shows one."""
    counts = no_counts()
    for item in items:
        text = item if isinstance(item, str) else text_of(as_dict(item), "severity")
        severity = severity_of_id(text) or (severity_in(text[:24]) or (None,))[0]
        if severity is None:
            return None
        counts[severity] += 1
    return counts


def counts_in(text: str) -> Counts | None:
    """`P0=0 P1=2 P2=1` or `0 P0, 2 P1, 1 P2`."""
    text = text[:200]
    pairs = re.findall(r"\bP([012]) ?[=:] ?(\d{1,6})\b", text) or [
        (level, count) for count, level in re.findall(r"\b(\d{1,6}) ?P([012])\b", text)
    ]
    found = {SEVERITIES[int(level)]: int(count) for level, count in reversed(pairs)}
    return no_counts() | found if found else None
