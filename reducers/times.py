"""The one parser of times: ISO 8601 as logs spell it, and Unix time."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Seconds or milliseconds, from 2001 to 2286. Other numbers are more likely durations or counts.
_UNIX = re.compile(r"[1-9][0-9]{9}([0-9]{3})?(?:\.[0-9]+)?")
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")


class Time(NamedTuple):
    """`utc` takes a time without a zone, and a bare date, to be in UTC."""

    utc: datetime
    form: Literal["zoned", "local", "date"]


def parse_time(value: object) -> Time | None:
    if not isinstance(value, str | int | float):
        return None
    text = str(value).strip().upper().replace("/", "-").replace(" UTC", "Z")
    if unix := _UNIX.fullmatch(text):
        return Time(_EPOCH + timedelta(seconds=float(text) / (1000 if unix[1] else 1)), "zoned")
    if not isinstance(value, str):
        return None
    try:
        written = datetime.fromisoformat(text)
        utc = written.replace(tzinfo=UTC) - (written.utcoffset() or timedelta())
    except (ValueError, OverflowError):
        return None
    return Time(utc, "zoned" if written.tzinfo else "date" if _DATE.fullmatch(text) else "local")
