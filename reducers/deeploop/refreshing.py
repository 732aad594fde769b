"""Tells a log that a ledger wrote and has brought up to date from one that was rewritten."""

from typing import Any

from loopledger.reducers.jsonlines import read_rows
from loopledger.reducers.sources import SourceFile

# Every row that a ledger writes names its event under this key.
SEQ_KEY = "ledgerSeq"
# These may change in a row that is already written.
_RECOMPUTED = {"findingsSummary", "findingsNew", "newFindingsRatio", "claimedNewFindingsRatio"}
Fields = dict[str, Any]


def was_refreshed(old: SourceFile, new: SourceFile) -> bool:
    """Counts, rulings and the outcome may change. Gates do so only after more was recorded."""
    before, now = ([row.fields or {} for row in read_rows(file)] for file in (old, new))
    if not (before and all(SEQ_KEY in row for row in before)):
        return False
    kept, (closed, closed_now) = _iterations(before), map(_closings, (before, now))
    is_gated = _gates(before) in ([], _gates(now)) or closed_now > closed
    return _iterations(now)[: len(kept)] == kept and closed_now >= closed and is_gated


def as_given(row: Fields) -> Fields:
    return {key: value for key, value in row.items() if key not in _RECOMPUTED}


def _iterations(rows: list[Fields]) -> list[Fields]:
    return [as_given(row) for row in rows if row.get("type") in ("config", "iteration")]


def _closings(rows: list[Fields]) -> int:
    return sum(row.get("event") == "synthesis_complete" for row in rows)


def _gates(rows: list[Fields]) -> list[Fields]:
    return [row for row in rows if row.get("event") == "terminal_gates"]
