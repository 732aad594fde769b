"""The counts that a run gives of its own findings, and what they leave unlisted."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from loopledger.reducers.deeploop.fields import as_count, as_dict, pick, snake, text_of
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.findings import SEVERITIES, Counts, Severity, no_counts
from loopledger.reducers.review.reading.vocabulary import severity_in, severity_of_id
from loopledger.reducers.review.reading.words import KEYS, NAMES

_PAIRS = re.compile(r"\b(P[012]) ?[=:] ?(\d{1,6})\b|\b(\d{1,6}) ?(P[012])\b")
_KEY = re.compile(
    r"(?:(new|active|open|cumulative|total|final|findings?)_)?p(\d)"
    r"(?:_(new|total|count|findings|active|open))?"
)


class StatedCounts(NamedTuple):
    """A row's counts: of what is `new`, of the run's `total`, and those that may be `either`."""

    new: Counts | None = None
    total: Counts | None = None
    either: Counts | None = None
    unrated: int = 0


def stated_in(fields: Mapping[str, Any]) -> StatedCounts:
    flat, summary = _flat(fields), _flat(as_dict(pick(fields, "findingsSummary")))
    sizes = (_size(pick(fields, key)) for key in (*KEYS["new"], *KEYS["unrated"]))
    return StatedCounts(
        new=_first(fields, "new") or flat.get("new"),
        total=_first(fields, "total") or flat.get("total") or summary.get("total"),
        either=_first(fields, "new or total") or flat.get("either"),
        unrated=next((size for size in sizes if size is not None), 0),
    )


def counts_blockers(row: LogRow) -> bool:
    return any(counts["P0"] or counts["P1"] for counts in stated_in(row.fields)[:3] if counts)


def fixes_counted(row: LogRow) -> Counts:
    given = pick(row.fields, "findingsResolved", "findingsFixed", "resolved", "fixed")
    return stated_in({"findings": given}).either or {}


def tally(severities: Iterable[Severity | None]) -> Counts:
    counted = Counter(severities)
    return {severity: counted[severity] for severity in SEVERITIES}


def _size(value: object) -> int | None:
    return len(value) if isinstance(value, list) else as_count(value)


def _first(fields: Mapping[str, Any], meaning: str) -> Counts | None:
    for value in (pick(fields, key) for key in KEYS[meaning]):
        if isinstance(value, dict) and (found := _flat(value).get("either")):
            return found
        if isinstance(value, list) and meaning == "new":
            # A list of new findings counts by severity only if each of them shows one.
            texts = (v if isinstance(v, str) else text_of(as_dict(v), "severity") for v in value)
            if all(shown := [severity_of_id(text) or severity_in(text[:24]) for text in texts]):
                return tally(shown)
        if isinstance(value, str) and (pairs := _PAIRS.findall(value[:200])):
            return _flat({a or b: int(n or m) for a, n, m, b in pairs})["either"]
    return None


def _flat(fields: Mapping[str, Any]) -> dict[str, Counts]:
    """Counts under keys such as `p0`, `newP0` or `activeP0`, by what the key says they count."""
    found: dict[str, Counts] = {}
    for key, value in fields.items():
        if (named := _counted_by(key[:40])) and (count := _size(value)) is not None:
            meaning, severity, adds = named
            counts = found.setdefault(meaning, no_counts())
            counts[severity] = count + counts[severity] * adds
    return found


@lru_cache(maxsize=1024)  # Every row of a run has much the same keys.
def _counted_by(key: str) -> tuple[str, Severity, bool] | None:
    """What it counts, of which severity, and whether other keys add to that, as `low` and P3 do."""
    if match := _KEY.fullmatch(snake(key)):
        words, level = {match[1], match[3]} - {None, "finding", "findings", "count"}, int(match[2])
        meaning = "new" if "new" in words else "total" if words else "either"
        return meaning, SEVERITIES[min(level, 2)], level > 2
    severity = severity_in(key) if key.lower() in NAMES["count"].split() else None
    return ("either", severity, True) if severity else None
