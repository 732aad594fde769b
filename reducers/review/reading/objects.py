"""What the objects of a row say of the ids that they hold, under whatever keys.

Agents invent their own rows. One that cannot be read for a ruling may still take back a fix, or
show that a run did not drop a blocker in silence.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from loopledger.reducers.deeploop.fields import as_dict, as_list, snake, text_of
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.review.reading.places import TEXT_MAX
from loopledger.reducers.review.reading.terms import Term, has, size_of, terms_of
from loopledger.reducers.review.reading.vocabulary import ANY_ID, is_named, shortened, spaced
from loopledger.reducers.review.reading.words import ASIDES, KEYS, NO_NEWS

_NESTING_MAX, _NAME_MAX = 4, 80
_BAD, _GOOD = ("recurs", "undone", "setback"), ("passed", "resolved", "holds")
_ASIDES = frozenset(ASIDES.split())
_NO_NEWS = [f"_{start}" for start in NO_NEWS.split()]


@dataclass
class About:
    """`name` is that of the row, or of the key under which the `fields` or the bare `ids` stand."""

    ids: list[str]
    name: str
    fields: dict[str, Any]

    @cached_property
    def text(self) -> str:
        plain = ((k, v) for k, v in self.fields.items() if isinstance(v, str | int) and v != "")
        told = (f"{spaced(k)}: {v}" for k, v in plain if k not in ("type", "event"))
        return shortened(", ".join((spaced(self.name), *told)), TEXT_MAX)

    @cached_property
    def states(self) -> list[Term]:
        """Of its name and its short values, since a longer text may speak of anything."""
        values = (v for v in self.fields.values() if type(v) is str and size_of(v) < 3)
        said = (text for text in (self.name, *values) if not ANY_ID.match(text))
        return [*dict.fromkeys(term for text in said for term in terms_of(spaced(text)))]

    @cached_property
    def passes(self) -> bool | None:
        """By a flag or a result, or by a name such as `fix_reverted`. None if it does not say."""
        if said := {_passes(key, value) for key, value in self.fields.items()} - {None}:
            return all(said)
        return False if _is_good(self.name) is False or is_named(self.name, "undone") else None


def objects_in(row: LogRow) -> Iterator[About]:
    if not _is_no_news(row.name):
        yield from _objects(row.fields, row.name, row.role == "other", 0)


def _objects(fields: dict[str, Any], name: str, is_whole: bool, depth: int) -> Iterator[About]:
    """An iteration or a closing row speaks of many things, so it is not taken as a whole."""
    own = []
    for key, value in fields.items() if depth < _NESTING_MAX else ():
        if _is_no_news(under := snake(key[:_NAME_MAX])):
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
    if own:
        # A finding says nothing of the others that it refers to.
        itself = text_of(fields, *KEYS["id"]) if "severity" in fields else ""
        yield About([itself] if itself else own, name, fields)


def _is_no_news(name: str) -> bool:
    return any(start in f"_{name}" for start in _NO_NEWS)


def _is_id(text: str) -> bool:
    return len(text) <= _NAME_MAX and ANY_ID.fullmatch(text) is not None


def _passes(key: str, value: object) -> bool | None:
    """As `verified: true`, `stillOpen: false` and `result: ok` do. `oldStatus` does not say."""
    name = spaced(key)
    if not _ASIDES.isdisjoint(name.split()):
        return None
    if type(value) is not bool:
        return _is_good(value) if type(value) is str and is_named(name, "result") else None
    if (is_good := _is_good(key)) is None:
        return value if is_named(name, "success") else None
    return is_good == value


def _is_good(text: str) -> bool | None:
    """The last word of a state decides, as in `still fixed`. A denial before it turns it round."""
    terms, is_good = terms_of(spaced(text))[:3], None
    for at, term in enumerate(terms):
        if term.means(*_BAD, *_GOOD) and not term.means("harm"):
            is_denied = has(terms[:at], "denial", "ceased")
            is_good = is_denied if term.means(*_BAD) else not is_denied
    return is_good
