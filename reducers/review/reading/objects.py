"""What the objects of a row say of the ids that they hold, under whatever keys.

Agents invent their own rows. One that cannot be read for a ruling may still take back a fix, or
show that a run did not drop a blocker in silence.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from loopledger.reducers.deeploop.fields import as_dict, as_list, snake
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.review.reading.places import TEXT_MAX
from loopledger.reducers.review.reading.terms import has, terms_of
from loopledger.reducers.review.reading.vocabulary import ANY_ID, is_named, shortened

_NESTING_MAX, _NAME_MAX = 4, 80
_BAD, _GOOD = ("recurs", "undone", "setback"), ("passed", "resolved", "holds")


@dataclass
class About:
    """`name` is that of the row, or of the key under which the `fields` or the bare `ids` stand."""

    ids: list[str]
    name: str
    fields: dict[str, Any]

    @cached_property
    def text(self) -> str:
        plain = ((k, v) for k, v in self.fields.items() if isinstance(v, str | int) and v != "")
        told = (f"{_words(k)}: {v}" for k, v in plain if k not in ("type", "event"))
        return shortened(", ".join((_words(self.name), *told)), TEXT_MAX)

    @cached_property
    def passes(self) -> bool | None:
        """By a flag or a result, or by a name such as `fix_reverted`. None if it does not say."""
        if said := {_passes(key, value) for key, value in self.fields.items()} - {None}:
            return all(said)
        is_undone = has(terms_of(_words(self.name)), "recurs", "setback")
        return False if is_undone and not is_named(self.name, "test") else None


def objects_in(row: LogRow) -> Iterator[About]:
    return _objects(row.fields, row.name, row.role == "other", 0)


def _objects(fields: dict[str, Any], name: str, is_whole: bool, depth: int) -> Iterator[About]:
    """An iteration or a closing row speaks of many things, so it is not taken as a whole."""
    own = []
    for key, value in fields.items() if depth < _NESTING_MAX else ():
        if is_named(under := snake(key[:_NAME_MAX]), "no news"):
            continue
        ids = [item for item in as_list(value) if type(item) is str and _is_id(item)]
        if _is_id(key):
            said = {name if type(value) is bool else "result": value}
            yield About([key], name, as_dict(value) or said)
        elif ids and is_whole and (type(value) is str or not depth):
            own += ids
        elif ids:
            yield About(ids, under, {})
        for item in as_list(value):
            pair = zip(("id", "result"), item if type(item) is list else (), strict=False)
            yield from _objects(as_dict(item) or dict(pair), under, True, depth + 1)
    yield from [About(own, name, fields)] if own else ()


def _is_id(text: str) -> bool:
    return len(text) <= _NAME_MAX and ANY_ID.fullmatch(text) is not None


def _passes(key: str, value: object) -> bool | None:
    """As `verified: true`, `stillOpen: false` and `result: ok` do."""
    name = snake(key[:_NAME_MAX])
    if is_named(name, "no news"):
        return None
    if type(value) is bool:
        is_good = _is_good(key)
        is_good = True if is_good is None and is_named(name, "success") else is_good
        return None if is_good is None else is_good == value
    return _is_good(value) if type(value) is str and is_named(name, "result") else None


def _is_good(text: str) -> bool | None:
    """The last word of a state decides, as in `still fixed`, unless it is denied."""
    terms = terms_of(_words(text))[:3]
    said = [term for term in terms if term.means(*_BAD, *_GOOD) and not term.means("harm")]
    return said[-1].means(*_BAD) == has(terms, "denial") if said else None


def _words(name: str) -> str:
    return snake(name[:_NAME_MAX]).replace("_", " ")
