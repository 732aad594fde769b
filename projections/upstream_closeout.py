"""Makes a registry answer for every finding in the rows, as spec-driven-loops' closeout demands.

That script looks each finding of a row up by its id or wording, and wants as many entries as the
rows have findings. The ledger joins duplicates and tidies wording, so it lists what it absorbed.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from loopledger.reducers.deeploop.fields import as_dict, as_strings, text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.recognition import Kind
from loopledger.reducers.research.reading.model import wording
from loopledger.reducers.research.reading.narrative import plain
from loopledger.reducers.review.scope import path_of
from loopledger.reducers.sources import Source

Fields = dict[str, Any]
_KEYS = ("id", "findingId", "title", "summary", "text", "finding", "description")
_ROW_LISTS = {"review": ("findingDetails",), "research": ("keyFindings", "findings")}
_REGISTRY_LISTS = {"review": ("openFindings", "resolvedFindings"), "research": ("keyFindings",)}
_REPEATS = {"review": "repeatedFindings", "research": "keyFindings"}


def with_repeats(registry: Fields, kind: Kind, logs: Iterable[Log]) -> Fields:
    """A review's finding that the ledger has no trace of stays out, so the closeout reports it."""
    lists = {name: [*map(dict, registry[name])] for name in _REGISTRY_LISTS[kind]}
    entries = [entry for found in lists.values() for entry in found]
    holders = {name: entry for entry in reversed(entries) for name in _names_of(entry)}
    visible = {key for entry in entries for key in _keys(entry)}
    claimed, seen, repeats = set(), set(), list[Fields]()
    for item, source in _listed(kind, logs):
        keys = _keys(item)
        if keys[0] in seen and not visible.isdisjoint(keys):
            continue
        names = (*reversed(keys), *_wordings(item), _place(source.seq, source.line, item))
        entry = next((holders[name] for name in names if name in holders), None)
        if entry and _keys(entry)[0] not in claimed:
            claimed.add(_keys(entry)[0])
            entry |= {"finding": keys[0]} if visible.isdisjoint(keys) else {}
        elif entry or kind == "research":
            repeats.append(_repeat(len(repeats) + 1, keys[0], item, entry))
        else:
            continue
        seen.add(keys[0])
        visible.add(keys[0])
    result = registry | lists
    return result | {_REPEATS[kind]: [*result.get(_REPEATS[kind], ()), *repeats]}


def _listed(kind: Kind, logs: Iterable[Log]) -> Iterator[tuple[Fields, Source]]:
    for row in (iteration.rows[-1] for log in logs for iteration in log.iterations):
        given = (row.fields.get(name) for name in _ROW_LISTS[kind])
        found: Sequence[object] = next((one for one in given if one and isinstance(one, list)), ())
        items = ({"text": item} if isinstance(item, str) else as_dict(item) for item in found)
        yield from ((item, row.source) for item in items if _keys(item))


def _keys(item: Fields) -> list[str]:
    """As the closeout spells them. The first is the finding's identity."""
    return [key for name in _KEYS if (key := _spelt(item.get(name)))]


def _spelt(value: object) -> str:
    return " ".join(str(value or "").lower().split())


def _wordings(item: Fields) -> list[str]:
    keys = (*_KEYS[2:], "label", "claim", "wordings")
    return [wording(plain(text)) for key in keys for text in as_strings(item.get(key))]


def _place(seq: int, line: int | None, item: Fields) -> str:
    """A finding with no id, joined to one of another title, is known by its row and its file."""
    return f"{seq}:{line}:{path_of(text_of(item, 'file'))}"


def _names_of(entry: Fields) -> Iterator[str]:
    yield from (*_keys(entry), *_wordings(entry), *map(_spelt, entry.get("mergedFindingIds", ())))
    for source in entry.get("sources", ()):
        if isinstance(source, dict):
            yield _place(source["seq"], source["line"], entry)


def _repeat(number: int, identity: str, item: Fields, entry: Fields | None) -> Fields:
    return {
        "id": f"repeat-{number}",
        "finding": identity,
        "text": text_of(item, "title", "text", "label", "summary", "finding", "description"),
        "duplicateOf": entry and entry.get("id"),
    }
