"""Values out of JSON that a model wrote: any key may be spelt otherwise, or hold any type."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_NAME = re.compile(r"[A-Za-z_]{2,40}")
_DECIMAL = re.compile(r"\s*(\d{0,9}[.,]?\d{1,20})\s*(%?)\s*", re.ASCII)
_WHOLE = re.compile(r"\s*\d{1,9}\s*", re.ASCII)


@lru_cache(maxsize=1024)
def snake(name: str) -> str:
    """`userPaused`, `user-paused` and `USER PAUSED` are all `user_paused`."""
    return re.sub(r"[\s-]+", "_", _WORD_START.sub("_", name.strip())).lower()


@lru_cache(maxsize=1024)
def _spellings(name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((name, snake(name), name.lower())))


def lower_keys(fields: dict[str, Any]) -> dict[str, Any]:
    """With `Severity` or `MAX_ITERATIONS` spelt as `pick` finds it. `P0` and `F1` stay."""
    respelt = {key: snake(key) for key in fields if key[:1].isupper() and _NAME.fullmatch(key)}
    if not respelt:
        return fields
    free = {key: name for key, name in respelt.items() if name not in fields}
    return {free.get(key, key): value for key, value in fields.items()}


def pick(fields: Mapping[str, Any], *names: str) -> Any:
    """The first value that is not null, under these names in camelCase, snake_case or lowercase."""
    for name in names:
        for spelling in _spellings(name):
            if (value := fields.get(spelling)) is not None:
                return value
    return None


def text_of(fields: Mapping[str, Any], *names: str) -> str:
    """The first of these values that is a string with something in it."""
    for name in names:
        if isinstance(value := pick(fields, name), str) and (text := value.strip()):
            return text
    return ""


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def with_lineage(config: dict[str, Any]) -> dict[str, Any]:
    """A config with its session's keys at the top, since some keep them under `lineage`."""
    return as_dict(config.get("lineage")) | config


def as_strings(value: object) -> list[str]:
    return [item.strip() for item in as_list(value) if isinstance(item, str) and item.strip()]


def as_count(value: object) -> int | None:
    """A whole number from 0 up, also when it is written as `3.0` or `"3"`."""
    if isinstance(value, str):
        return int(value) if _WHOLE.fullmatch(value) else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 0 <= value < 10**9 and value == int(value) else None


def as_ratio(value: object) -> float | None:
    """A number, held to the range from 0 to 1."""
    if isinstance(value, str) and (match := _DECIMAL.fullmatch(value)):
        value = float(match[1].replace(",", ".")) / (100 if match[2] else 1)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(min(max(value, 0), 1))
