"""Key findings and ruled-out directions, from rows, deltas and narratives."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from reducers.deeploop.fields import as_count, as_dict, as_list, as_strings, pick, text_of
from reducers.deeploop.iterations import by_number
from reducers.deeploop.log import Log
from reducers.deeploop.rows import Row
from reducers.research.reading.model import KeyFinding, RuledOut, slug, wording
from reducers.research.reading.narrative import Item, Narrative, citations_in, plain, read_narrative
from reducers.sources import Source, SourceFile

FINDING_LISTS = ("keyFindings", "findings", "findingDetails", "newFindings")
_RULED_OUT_LISTS = ("ruledOut", "ruledOutDirections", "deadEnds")
_TEXT_KEYS = ("text", "label", "title", "summary", "finding", "claim", "description", "name")
_CITATION_KEYS = ("sources", "source", "sourcesQueried", "citations", "evidenceRefs", "url", "file")
_REASON = re.compile(r": | [—–] | -- | because ")


class Results:
    """Collects results over the revisions of a run. What is said twice counts once."""

    def __init__(self) -> None:
        self._narratives: dict[SourceFile, Narrative] = {}
        self._findings: dict[str, KeyFinding] = {}
        self._citations: dict[str, dict[str, None]] = {}
        self._ruled_out: dict[str, RuledOut] = {}
        self._counts: dict[int | None, int] = {}
        self.cited: dict[int | None, dict[str, None]] = {}

    def key_findings(self) -> tuple[KeyFinding, ...]:
        found = (replace(f, citations=tuple(self._citations[k])) for k, f in self._findings.items())
        return tuple(sorted(found, key=lambda finding: finding.iteration or 0))

    def ruled_out(self) -> tuple[RuledOut, ...]:
        return tuple(sorted(self._ruled_out.values(), key=lambda entry: entry.iteration or 0))

    def add_log(self, log: Log) -> None:
        if log.live:
            self._add_live(log)
            return
        everything = (*log.rows, *log.deltas)
        rows = by_number(everything)
        for number in sorted(rows.keys() | log.narratives.keys()):
            told = [self._narrative(file) for file in log.narratives.get(number, ())]
            self._add_iteration(number, rows.get(number, []), told)
        loose = [row for row in everything if row.number is None and row.role == "other"]
        self._add_iteration(None, loose, [])

    def add_registry(self, registry: dict[str, Any], source: Source) -> None:
        """A registry is derived, so it is read only for what nothing else records."""
        if not self._findings:
            for entry in as_list(pick(registry, *FINDING_LISTS)):
                self._add_findings(_added_at(entry), _items([entry], source))
        if not self._ruled_out:
            for entry in as_list(pick(registry, *_RULED_OUT_LISTS)):
                self._add_ruled_out(_ruled_out([entry], _added_at(entry), source))

    def _add_live(self, log: Log) -> None:
        """A failed attempt is no evidence, so only the one that completed is read."""
        for iteration in (one for one in log.iterations if one.completed):
            own = (f for f in iteration.narratives if f.source().seq == iteration.source.seq)
            self._add_iteration(iteration.number, [iteration.rows[-1]], [*map(read_narrative, own)])

    def _narrative(self, file: SourceFile) -> Narrative:
        if file not in self._narratives:
            self._narratives[file] = read_narrative(file)
        return self._narratives[file]

    def _add_iteration(self, number: int | None, rows: list[Row], told: list[Narrative]) -> None:
        cited = self.cited.setdefault(number, {})
        for row in rows:
            cited |= dict.fromkeys(_citations(row.fields) if row.role == "iteration" else ())
        narrated = [item for narrative in told for item in narrative.findings]
        accounts = [_listed(rows), narrated, _graphed(rows)]
        self._add_findings(number, _best(accounts, _claimed_count(rows)))
        cited |= dict.fromkeys(c for items in accounts for item in items for c in item.citations)
        cited |= dict.fromkeys(c for narrative in told for c in narrative.consulted)
        listed = [entry for row in rows for entry in _ruled_out_in(row)]
        dead_ends = [_split(i.text, number, i.source) for story in told for i in story.ruled_out]
        self._add_ruled_out(listed if len(listed) >= len(dead_ends) else dead_ends)

    def _add_findings(self, number: int | None, items: Iterable[Item]) -> None:
        for item in items:
            key = wording(item.text)
            if key not in self._findings:
                self._counts[number] = place = self._counts.get(number, 0) + 1
                id = f"finding-{number or 0}-{place}-{slug(item.text)}"
                self._findings[key] = KeyFinding(id, item.text, number, (), item.source)
            self._citations.setdefault(key, {}).update(dict.fromkeys(item.citations))

    def _add_ruled_out(self, entries: Iterable[RuledOut]) -> None:
        for entry in entries:
            self._ruled_out.setdefault(wording(f"{entry.direction} {entry.reason}"), entry)


def _best(accounts: Sequence[list[Item]], claimed: int | None) -> list[Item]:
    """Rows, narrative and graph word the same findings differently, so only one is taken.

    It is the one that agrees with the run's own count, else the fullest, else the best cited.
    """

    def merit(items: list[Item]) -> tuple[bool, int, int]:
        return (
            bool(items) and len(items) == claimed,
            len(items),
            sum(bool(i.citations) for i in items),
        )

    return max(accounts, key=merit)


def _claimed_count(rows: list[Row]) -> int | None:
    own = (row.fields for row in rows if row.role == "iteration")
    counts = (as_count(pick(fields, "findingsCount", "findings")) for fields in own)
    return next((count for count in counts if count is not None), None)


def _listed(rows: list[Row]) -> list[Item]:
    items: list[Item] = []
    for row in rows:
        if row.name in ("finding", "key_finding"):
            items += _items([row.fields], row.source)
        elif row.role == "iteration":
            for value in (pick(row.fields, key) for key in FINDING_LISTS):
                items += _items(value, row.source) if isinstance(value, list) else []
    return _distinct(items)


def _graphed(rows: list[Row]) -> list[Item]:
    items: list[Item] = []
    for row in rows:
        nodes = map(as_dict, [row.fields, *as_list(pick(row.fields, "graphEvents"))])
        items += _items([n for n in nodes if text_of(n, "kind").upper() == "FINDING"], row.source)
    return _distinct(items)


def _distinct(items: list[Item]) -> list[Item]:
    """A delta usually repeats the row of the log."""
    first: dict[str, Item] = {}
    for item in items:
        first.setdefault(item.text, item)
    return list(first.values())


def _items(entries: Iterable[Any], source: Source) -> Iterator[Item]:
    for entry in entries:
        fields = {"text": entry} if isinstance(entry, str) else as_dict(entry)
        text = text_of(fields, *_TEXT_KEYS)
        if shown := plain(text):
            prose = " ".join([text, *as_strings(fields.get("evidence"))])
            yield Item(shown, (*_citations(fields), *citations_in(prose)), source)


def _citations(fields: dict[str, Any]) -> Iterator[str]:
    for key in _CITATION_KEYS:
        for entry in as_list(pick(fields, key)):
            yield from as_strings(text_of(as_dict(entry), "url", "path", "file", "name") or entry)


def _ruled_out_in(row: Row) -> Iterator[RuledOut]:
    if row.name in ("ruled_out", "dead_end"):
        yield from _ruled_out([row.fields], row.number, row.source)
    elif row.role == "iteration":
        yield from _ruled_out(as_list(pick(row.fields, *_RULED_OUT_LISTS)), row.number, row.source)


def _ruled_out(entries: Iterable[Any], number: int | None, source: Source) -> Iterator[RuledOut]:
    for entry in entries:
        fields = {"text": entry} if isinstance(entry, str) else as_dict(entry)
        direction = plain(text_of(fields, "direction", "approach", *_TEXT_KEYS))
        reason = plain(text_of(fields, "reason", "why", "rationale"))
        if direction:
            yield (
                RuledOut(direction, reason, number, source)
                if reason
                else _split(direction, number, source)
            )


def _split(text: str, number: int | None, source: Source) -> RuledOut:
    direction, *reason = _REASON.split(text, maxsplit=1)
    return RuledOut(direction or text, "".join(reason), number, source)


def _added_at(entry: object) -> int | None:
    return as_count(pick(as_dict(entry), "addedAtIteration", "iteration"))
