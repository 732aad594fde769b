"""The times that a run claims, checked against each other and against the ledger's clock."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

import msgspec

from loopledger.reducers.deeploop.fields import pick
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.deeploop.wording import counted, first_sources, place
from loopledger.reducers.times import parse_time
from loopledger.reducers.view import Flag

_TIME_KEYS = ("timestamp", "completedAt", "at", "ts", "createdAt", "startedAt", "runDate")
_PATTERN_ROWS_MIN = 3
_CLOCK_SKEW = timedelta(minutes=5)
# A time without a zone may be this far from UTC, and a bare date a day more.
_ZONE_SPREAD = timedelta(hours=14)
_DAY = timedelta(days=1)


class _Stamp(msgspec.Struct, frozen=True):
    row: LogRow
    written: str
    moment: datetime
    form: Literal["zoned", "local", "date"]


def time_flags(log: Log) -> Iterator[Flag]:
    stamps, unreadable = [], []
    for row in log.rows:
        if row.role in ("iteration", "closing") and (value := pick(row.fields, *_TIME_KEYS)):
            if stamp := _stamp(row, value):
                stamps.append(stamp)
            else:
                unreadable.append((row, str(value)[:40]))
    yield from _backwards(stamps)
    yield from _ahead_of_ledger(stamps, log)
    if unreadable:
        row, value = unreadable[0]
        message = (
            f"{counted(len(unreadable), 'timestamp')} could not be read as a time, "
            f"such as {value!r} at {place(row.source)}"
        )
        yield Flag("time_suspect", "note", message, first_sources(r.source for r, _ in unreadable))
    timed = {s.row.number: s for s in stamps if s.row.role == "iteration" and s.form != "date"}
    if pattern := _pattern(list(timed.values())):
        message = f"the times of all {len(timed)} timed iterations {pattern}, so they look invented"
        yield Flag(
            "time_suspect", "note", message, first_sources(s.row.source for s in timed.values())
        )


def _stamp(row: LogRow, value: object) -> _Stamp | None:
    time = parse_time(value)
    return _Stamp(row, str(value).strip(), time.utc, time.form) if time else None


def _doubt(before: _Stamp, after: _Stamp) -> timedelta:
    """How much earlier `after` may read and still be later."""
    if before.form == after.form:
        return timedelta()
    return _ZONE_SPREAD + (_DAY if after.form == "date" else timedelta())


def _backwards(stamps: Sequence[_Stamp]) -> Iterator[Flag]:
    steps = [(a, b) for a, b in pairwise(stamps) if a.moment - b.moment > _doubt(a, b)]
    if steps:
        before, after = steps[0]
        message = (
            f"{place(after.row.source)} claims {after.written}, but follows a row that claims "
            f"{before.written}"
        )
        if len(steps) > 1:
            message += f". Time steps back {len(steps)} times in all"
        sources = first_sources(stamp.row.source for a, b in steps for stamp in (b, a))
        yield Flag("time_backwards", "warning", message, sources)


def _ahead_of_ledger(stamps: Sequence[_Stamp], log: Log) -> Iterator[Flag]:
    ahead = []
    for stamp in stamps:
        recorded = _stamp(stamp.row, log.recorded_at.get(stamp.row.source.seq))
        allowed = _CLOCK_SKEW if stamp.form == "zoned" else _ZONE_SPREAD
        if recorded and stamp.moment - recorded.moment > allowed:
            ahead.append((stamp, recorded))
    if ahead:
        stamp, recorded = ahead[0]
        message = (
            f"{counted(len(ahead), 'row')} dated in the future: {place(stamp.row.source)} claims "
            f"{stamp.written}, but the ledger recorded it at {recorded.written}"
        )
        yield Flag(
            "time_suspect", "warning", message, first_sources(s.row.source for s, _ in ahead)
        )


def _pattern(stamps: Sequence[_Stamp]) -> str | None:
    """A regularity that no real clock would show."""
    if len(stamps) < _PATTERN_ROWS_MIN:
        return None
    steps = {after.moment - before.moment for before, after in pairwise(stamps)}
    if steps == {timedelta()}:
        return f"are {stamps[0].written}"
    on_minutes = not any(stamp.moment.second or stamp.moment.microsecond for stamp in stamps)
    # Two equal steps, to the second, can be chance.
    if len(steps) == 1 and (on_minutes or len(stamps) > _PATTERN_ROWS_MIN):
        return f"are exactly {abs(steps.pop()).total_seconds():g} s apart"
    return "fall on a whole minute" if on_minutes else None
