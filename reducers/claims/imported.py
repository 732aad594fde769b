"""Reads a `deep-research-<slug>/` folder into `ClaimsFacts`."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from loopledger.reducers.claims.facts import ClaimsFacts
from loopledger.reducers.claims.model import CONTESTED, VERDICTS, Claim, Review, tagged_kind
from loopledger.reducers.claims.records import Verdict
from loopledger.reducers.claims.table import bare, read_rows
from loopledger.reducers.claims.topic_map import read_topic_map
from loopledger.reducers.markdown import unescape
from loopledger.reducers.sources import Packet, Source, SourceFile
from loopledger.reducers.view import Level

_VERDICTS: dict[str, Verdict] = {verdict.lower(): verdict for verdict in VERDICTS} | {
    "partial": "Partially supported"
}
_NO_VERDICT = frozenset({"", "n/a", "pending", "unreviewed", "tbd", "todo"})
_SEPARATOR = re.compile(r"[,;]|<br ?/?>")
_LINES = re.compile(r"#?L\d+(?:[-–]L?\d+)?")

Cells = dict[str, str]


def read(packets: list[Packet]) -> ClaimsFacts:
    packet = packets[-1]
    facts = ClaimsFacts(packet.source.rpartition("/")[2], imported=True)
    for path, file in packet.files.items():
        if path.startswith("raw/"):
            _check_text(facts, file)
            facts.add_file(file)
        elif path.lower() == "topic-map.md" and _check_text(facts, file):
            read_topic_map(file, facts)
    rows = _current_rows(facts, packet)
    rows += _lost_rows(facts, packets, rows)
    reader = _ClaimReader(facts)
    for cells, where in rows:
        reader.add(cells, where)
    _flag_changed_sources(facts, packets)
    states = set(facts.dimensions.values())
    facts.progress = "settled" if states and states <= {"saturated", "dead-end"} else "adding"
    return facts


def _check_text(facts: ClaimsFacts, file: SourceFile) -> bool:
    if not file.is_text:
        message = f"{file.path} is not UTF-8 text, so it was not read. Save it as UTF-8"
        facts.flag("file_unreadable", "warning", message, file.source())
    return file.is_text


def _current_rows(facts: ClaimsFacts, packet: Packet) -> list[tuple[Cells, Source]]:
    log, rows = packet.files.get(packet.log), []
    if log is None or not _check_text(facts, log):
        facts.complete = False
        return []
    for row in read_rows(log.lines):
        where = log.source(row.line)
        if row.cells:
            rows.append((row.cells, where))
        else:
            facts.complete = False
        if row.problem:
            message = f"{log.path}:{row.line} was {'' if row.cells else 'not '}read: {row.problem}"
            facts.flag("malformed_line", "note" if row.cells else "warning", message, where)
    return rows


def _identity(cells: Cells) -> tuple[str, str]:
    return bare(cells["id"]), " ".join(unescape(cells["claim"]).split())


def _lost_rows(
    facts: ClaimsFacts, packets: list[Packet], current: list[tuple[Cells, Source]]
) -> list[tuple[Cells, Source]]:
    """Rows that an earlier import saw and the file no longer has. Other edits are flagged."""
    later = {_identity(cells): (cells, where) for cells, where in current}
    lost = []
    for packet in reversed(packets[:-1]):
        log = packet.files.get(packet.log)
        if log is None or packet.log not in packet.replaced or not log.is_text:
            continue
        rows = read_rows(log.lines)
        earlier = {_identity(r.cells): (r.cells, log.source(r.line)) for r in rows if r.cells}
        for key, (cells, where) in earlier.items():
            if key not in later:
                lost.append((cells, where))
                message = f"claim {key[0]} was later removed or reworded. It is kept"
                facts.flag("source_rewritten", "critical", message, where)
            elif edit := _forbidden_edit(cells, later[key][0]):
                message = f"claim {key[0]}: {edit}"
                facts.flag("source_rewritten", "critical", message, where, later[key][1])
        later |= earlier
    return lost


def _forbidden_edit(before: Cells, after: Cells) -> str | None:
    for column in ("verdict", "raw-pointer", "source-url", "self-tag"):
        old, new = bare(before[column]), bare(after[column])
        filled_in = column == "verdict" and old.lower() in _NO_VERDICT
        read = _address if column == "source-url" else bare
        was, now = (read(cells[column]).lower() for cells in (before, after))
        if _VERDICTS.get(was, was) != _VERDICTS.get(now, now) and not filled_in:
            return f"its {column} was changed from {old!r} to {new!r}"
    return None


def _flag_changed_sources(facts: ClaimsFacts, packets: list[Packet]) -> None:
    for packet, later in pairwise(packets):
        for path in (path for path in packet.replaced if path.startswith("raw/")):
            old, new = packet.files[path], later.files.get(path)
            if not (new and old.lines == new.lines):  # Other line endings move no pointer.
                message = f"{path} was changed or removed after it was stored; pointers may be off"
                # One that could not be read was to be saved anew.
                level: Level = "critical" if old.is_text or not new else "warning"
                facts.flag("source_rewritten", level, message, old.source())


class _ClaimReader:
    def __init__(self, facts: ClaimsFacts) -> None:
        self._facts = facts
        self._ids: dict[tuple[str, str, str], str] = {}
        self._uses: Counter[str] = Counter()

    def add(self, cells: Cells, where: Source) -> None:
        facts = self._facts
        given, text = _identity(cells)
        key = given, text, cells["raw-pointer"]
        if key not in self._ids:
            self._ids[key] = id = self._free_id(given or f"line-{where.line}", where)
            facts.claims[id] = self._claim(id, text, cells, where)
        claim = facts.claims[self._ids[key]]
        tags = tuple(dict.fromkeys((*claim.tags, *_tags(cells["self-tag"]))))
        confidence, citation = bare(cells["confidence"]) or claim.confidence, claim.citations[0]
        facts.claims[claim.id] = replace(claim, tags=tags, confidence=confidence)
        stored = facts.sources.get(citation.name or "")
        if stored and not stored.kind:
            facts.sources[stored.name] = replace(stored, kind=tagged_kind(tags))
        if verdict := self._verdict(claim.id, bare(cells["verdict"]), where):
            review = Review(verdict=verdict, citation=citation, source=where, confidence=confidence)
            facts.add_review(claim.id, review)

    def _free_id(self, given: str, where: Source) -> str:
        claims, id = self._facts.claims, given
        while id in claims:
            self._uses[given] += 1
            id = f"{given}~{self._uses[given] + 1}"
        if id != given:
            message = f"{given} names two claims; the later one is listed as {id}"
            self._facts.flag("id_reused", "warning", message, claims[given].source, where)
        return id

    def _claim(self, id: str, text: str, cells: Cells, where: Source) -> Claim:
        facts, url = self._facts, _address(cells["source-url"])
        pointers = _pointers(cells["raw-pointer"])
        citations = [facts.cite(p, None, f"claim {id}", where) for p in [*pointers] or [""]]
        stored = facts.sources.get(citations[0].name or "")
        if stored and url and not stored.url:
            facts.sources[stored.name] = replace(stored, url=url)
        elif stored and url and stored.url.partition("#")[0] != url.partition("#")[0]:
            message = f"claim {id} gives {url} for {stored.name}; an earlier row gives {stored.url}"
            facts.flag("url_mismatch", "warning", message, where)
        dimension = facts.dimension_of(citations[0])
        return Claim(
            id=id, text=text, citations=tuple(citations), source=where, url=url, dimension=dimension
        )

    def _verdict(self, id: str, written: str, where: Source) -> Verdict | None:
        word = " ".join(written.lower().replace("-", " ").replace("_", " ").split())
        if word in _NO_VERDICT:
            return None
        if word not in _VERDICTS:
            message = f"claim {id}: {written!r} is not one of the four verdicts; read as Uncertain"
            self._facts.flag("verdict_off_scale", "warning", message, where)
        return _VERDICTS.get(word, "Uncertain")


def _pointers(cell: str) -> Iterator[str]:
    """In `raw/a.md#L1-2, L4-5`, the second is in the same source."""
    name = ""
    for pointer in filter(None, map(_address, _SEPARATOR.split(cell))):
        if name and _LINES.fullmatch(pointer):
            yield f"{name}#{pointer.removeprefix('#')}"
        else:
            name = pointer.partition("#")[0]
            yield pointer


def _address(cell: str) -> str:
    """The target of `<target>` or `[text](target)`, or else the cell."""
    cell = cell.strip()
    if cell.startswith("<") and cell.endswith(">"):
        return cell[1:-1]
    if cell.startswith("[") and cell.endswith(")") and "](" in cell:
        return cell.partition("](")[2][:-1]
    return bare(cell)


def _tags(cell: str) -> list[str]:
    written = (bare(tag.strip()).lower() for tag in _SEPARATOR.split(cell.replace("/", ",")))
    words = (tag.split() for tag in written)
    # "single source" is one tag, and "primary single-source" is two.
    tags = (t for w in words for t in (w if any("-" in x for x in w) else ["-".join(w)]) if t)
    return [CONTESTED if tag == "contested" else tag.replace("_", "-") for tag in tags]
