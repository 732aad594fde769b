"""Key findings and ruled-out directions, from rows, deltas and narratives."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, TypeVar

import msgspec

from loopledger.reducers.deeploop.fields import (
    as_count,
    as_dict,
    as_list,
    as_strings,
    pick,
    text_of,
)
from loopledger.reducers.deeploop.iterations import by_number
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.research.reading.documents import Document
from loopledger.reducers.research.reading.model import KeyFinding, RuledOut, slug, terms, wording
from loopledger.reducers.research.reading.narrative import (
    Item,
    Narrative,
    citations_in,
    is_placeholder,
    plain,
    read_narrative,
)
from loopledger.reducers.sources import Source, SourceFile

T = TypeVar("T")
FINDING_LISTS = ("keyFindings", "findings", "findingDetails", "newFindings")
_RULED_OUT_LISTS = ("ruledOut", "ruledOutDirections", "deadEnds")
_TEXT_KEYS = ("text", "label", "title", "summary", "finding", "claim", "description", "name")
_CITATION_KEYS = ("sources", "source", "sourcesQueried", "citations", "evidenceRefs", "url", "file")
_REASON = re.compile(r": | [—–] | -- | because ")
_CANDIDATES_MAX = 30
_Inputs = tuple[list[LogRow], Sequence[SourceFile]]


class _Reported(msgspec.Struct, frozen=True):
    """What one revision of the run says of one iteration."""

    findings: list[Item]
    ruled_out: list[RuledOut]
    cited: tuple[str, ...]


class Results:
    """The results in these revisions of a run. What is said twice counts once.

    An iteration is read when it is first needed, since an audit needs few of them. The registry
    is derived, so it is read only for what nothing else records.
    """

    def __init__(self, logs: Sequence[Log], registry: Document) -> None:
        self._registry = registry
        self._inputs: dict[int | None, list[_Inputs]] = {}
        for log in logs:
            for number, inputs in _live_inputs(log) if log.live else _inputs(log):
                self._inputs.setdefault(number, []).append(inputs)
        self._numbers = sorted(self._inputs, key=lambda number: number or 0)
        self._results: dict[int | None, list[_Reported]] = {}
        self._narrative = cache(read_narrative)

    def cited(self, number: int) -> Iterator[str]:
        return (citation for result in self._read(number) for citation in result.cited)

    def closest(self, question: str, number: int, *, is_focus: bool) -> Item | None:
        """The finding that shares most words with it, or the only one of an iteration about it."""
        found = [i for result in self._read(number) for i in result.findings[:_CANDIDATES_MAX]]
        asked = terms(question)
        shared = [len(asked & terms(item.text)) for item in found]
        is_fair = any(shared) or (is_focus and len(found) == 1)
        return found[shared.index(max(shared))] if is_fair else None

    def recorded(self) -> Iterator[tuple[int | None, Item]]:
        """Each finding outside the registry, with its iteration."""
        for number in self._numbers:
            yield from ((number, i) for result in self._read(number) for i in result.findings)

    @cached_property
    def key_findings(self) -> tuple[KeyFinding, ...]:
        found = list(self.recorded()) or [
            (_added_at(entry), item)
            for entry, source in self._registry.entries(*FINDING_LISTS)
            for item in _items([entry], source)
        ]
        alike: dict[str, list[tuple[int | None, Item]]] = {}
        for number, item in sorted(found, key=lambda pair: pair[0] or 0):
            alike.setdefault(wording(item.text), []).append((number, item))
        places: Counter[int] = Counter()
        findings = []
        for occurrences in alike.values():
            number, first = occurrences[0]
            places[number or 0] += 1
            id = f"finding-{number or 0}-{places[number or 0]}-{slug(first.text)}"
            citations = dict.fromkeys(c for _, item in occurrences for c in item.citations)
            findings.append(KeyFinding(id, first.text, number, tuple(citations), first.source))
        return tuple(findings)

    @cached_property
    def ruled_out(self) -> tuple[RuledOut, ...]:
        results = (result for number in self._numbers for result in self._read(number))
        found = [entry for result in results for entry in result.ruled_out] or [
            direction
            for entry, source in self._registry.entries(*_RULED_OUT_LISTS)
            for direction in _ruled_out([entry], _added_at(entry), source)
        ]
        return tuple(_distinct_directions(found))

    def _read(self, number: int | None) -> list[_Reported]:
        if number not in self._results:
            self._results[number] = [
                _reported(number, rows, [*map(self._narrative, files)])
                for rows, files in self._inputs.get(number, ())
            ]
        return self._results[number]


def _inputs(log: Log) -> Iterator[tuple[int | None, _Inputs]]:
    everything = (*log.rows, *log.deltas)
    rows = by_number(everything)
    for number in sorted(rows.keys() | log.narratives.keys()):
        yield number, (rows.get(number, []), log.narratives.get(number, ()))
    yield None, ([row for row in everything if row.number is None and row.role == "other"], ())


def _live_inputs(log: Log) -> Iterator[tuple[int | None, _Inputs]]:
    """A failed attempt is no evidence, so only the one that completed is read."""
    for iteration in log.iterations:
        if iteration.completed:
            own = [f for f in iteration.narratives if f.source().seq == iteration.source.seq]
            yield iteration.number, ([iteration.rows[-1]], own)


def _reported(number: int | None, rows: list[LogRow], narratives: list[Narrative]) -> _Reported:
    narrated = [item for narrative in narratives for item in narrative.findings]
    versions = [_listed(rows), narrated, _in_graph(rows)]
    if not any(versions):
        versions = [[item for narrative in narratives for item in narrative.conclusions]]
    cited = (
        *(c for row in rows if row.role == "iteration" for c in _citations(row.fields)),
        *(c for items in versions for item in items for c in item.citations),
        *(c for narrative in narratives for c in narrative.consulted),
    )
    listed = _distinct_directions([entry for row in rows for entry in _ruled_out_in(row)])
    dead_ends = [_split(i.text, number, i.source) for one in narratives for i in one.ruled_out]
    dead_ends = [one for one in dead_ends if not is_placeholder(one.direction)]
    fuller = listed if len(listed) >= len(dead_ends) else dead_ends
    return _Reported(_best(versions, _claimed_count(rows)), fuller, cited)


def _best(versions: Sequence[list[Item]], claimed: int | None) -> list[Item]:
    """Rows, narrative and graph word the same findings differently, so only one is taken.

    It is the one that agrees with the run's own count, else the fullest, else the best cited.
    """

    def rank(items: list[Item]) -> tuple[bool, int, int]:
        cited = sum(bool(item.citations) for item in items)
        return bool(items) and len(items) == claimed, len(items), cited

    return max(versions, key=rank)


def _claimed_count(rows: list[LogRow]) -> int | None:
    own = (row.fields for row in rows if row.role == "iteration")
    counts = (as_count(pick(fields, "findingsCount", "findings")) for fields in own)
    return next((count for count in counts if count is not None), None)


def _listed(rows: list[LogRow]) -> list[Item]:
    items: list[Item] = []
    for row in rows:
        if row.name in ("finding", "key_finding"):
            items += _items([row.fields], row.source)
        elif row.role == "iteration":
            for value in (pick(row.fields, key) for key in FINDING_LISTS):
                items += _items(value, row.source) if isinstance(value, list) else []
    return _distinct(items, lambda item: item.text)


def _in_graph(rows: list[LogRow]) -> list[Item]:
    items: list[Item] = []
    for row in rows:
        nodes = map(as_dict, [row.fields, *as_list(pick(row.fields, "graphEvents"))])
        items += _items([n for n in nodes if text_of(n, "kind").upper() == "FINDING"], row.source)
    return _distinct(items, lambda item: item.text)


def _distinct(items: list[T], key: Callable[[T], str]) -> list[T]:
    """A delta usually repeats the row of the log."""
    first: dict[str, T] = {}
    for item in items:
        first.setdefault(key(item), item)
    return list(first.values())


def _distinct_directions(found: list[RuledOut]) -> list[RuledOut]:
    """A row often names a direction that a delta or a later iteration explains."""
    explained = {wording(one.direction) for one in found if one.reason}
    kept = [one for one in found if one.reason or wording(one.direction) not in explained]
    return _distinct(kept, lambda one: wording(f"{one.direction} {one.reason}"))


def _items(entries: Iterable[Any], source: Source) -> Iterator[Item]:
    for entry in entries:
        fields = {"text": entry} if isinstance(entry, str) else as_dict(entry)
        text = text_of(fields, *_TEXT_KEYS)
        if not is_placeholder(shown := plain(text)):
            prose = " ".join([text, *as_strings(fields.get("evidence"))])
            yield Item(shown, (*_citations(fields), *citations_in(prose)), source)


def _citations(fields: dict[str, Any]) -> Iterator[str]:
    for key in _CITATION_KEYS:
        for entry in as_list(pick(fields, key)):
            yield from as_strings(text_of(as_dict(entry), "url", "path", "file", "name") or entry)


def _ruled_out_in(row: LogRow) -> Iterator[RuledOut]:
    if row.name in ("ruled_out", "dead_end"):
        yield from _ruled_out([row.fields], row.number, row.source)
    elif row.role == "iteration":
        yield from _ruled_out(as_list(pick(row.fields, *_RULED_OUT_LISTS)), row.number, row.source)


def _ruled_out(entries: Iterable[Any], number: int | None, source: Source) -> Iterator[RuledOut]:
    for entry in entries:
        fields = {"text": entry} if isinstance(entry, str) else as_dict(entry)
        direction = plain(text_of(fields, "direction", "approach", *_TEXT_KEYS))
        reason = plain(text_of(fields, "reason", "why", "rationale"))
        if direction and reason:
            yield RuledOut(direction, reason, number, source)
        elif not is_placeholder(direction):
            yield _split(direction, number, source)


def _split(text: str, number: int | None, source: Source) -> RuledOut:
    direction, *reason = _REASON.split(text, maxsplit=1)
    return RuledOut(direction or text, "".join(reason), number, source)


def _added_at(entry: object) -> int | None:
    return as_count(pick(as_dict(entry), "addedAtIteration", "iteration"))
