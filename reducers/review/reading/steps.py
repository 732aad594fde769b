"""A log as a series of steps, each with the mentions and the counts of one iteration."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from loopledger.reducers.deeploop.fields import as_dict, as_list, pick, text_of
from loopledger.reducers.deeploop.iterations import Iteration, has_failed
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.findings import Counts, no_counts
from loopledger.reducers.review import records
from loopledger.reducers.review.reading.counts import StatedCounts, stated_in
from loopledger.reducers.review.reading.document import Document
from loopledger.reducers.review.reading.mention import Mention, Outcome, Strength
from loopledger.reducers.review.reading.narrative import read_narrative
from loopledger.reducers.review.reading.structured import mentions_in
from loopledger.reducers.review.reading.terms import has, terms_of, words_in
from loopledger.reducers.review.reading.vocabulary import severity_in
from loopledger.reducers.review.reading.words import INITIALS
from loopledger.reducers.sources import Source, SourceFile

# Evidence and fixes under their older names decide nothing, so they are kept.
_OLDER_KEYS = {"claim", "evidence", "impact", "fix"}
_DETAIL_KEYS = {*records.FindingDetail.__struct_encode_fields__, *_OLDER_KEYS}
_PACKET_KEYS = {*records.Packet.__struct_encode_fields__}
_COUNTING = ("summary", "metrics", "delta")
# It makes a tick a fix, so it takes fewer words than `speaks_of_fixes`, which only excuses.
_FIXED = re.compile(r"(?i)\b(?:fixed|resolved|closed|remediated)")
Documents = dict[SourceFile, Document]


@dataclass(slots=True)
class Step:
    """`running` says that counts which may be either are totals so far, in this run.

    Whatever a count means, the run has had that many findings by now: `floor` is the highest.
    A report, plain or final, is a step of its own.
    """

    number: int | None
    mentions: list[Mention] = field(default_factory=list)
    stated: StatedCounts = field(default_factory=StatedCounts)
    floor: Counts = field(default_factory=no_counts)
    source: Source | None = None
    dimension: str | None = None
    running: bool = False
    is_report: bool = False


def steps_of(log: Log, documents: Documents) -> list[Step]:
    """`documents` keeps what was read of each file, since revisions share most of theirs."""
    steps = _live_steps(log, documents) if log.live else _imported_steps(log, documents)
    dimensions = {i.number: i.dimensions[0] for i in log.iterations if i.dimensions}
    sums = [sum(step.stated.either.values()) for step in steps if step.stated.either]
    running = log.live or all(before <= after for before, after in pairwise(sums))
    for step in steps:
        step.running, step.dimension = running, dimensions.get(step.number or 0)
    return steps


def _live_steps(log: Log, documents: Documents) -> list[Step]:
    """The ledger's order is known, so each record is a step."""
    by_seq = {file.events[0].seq: file for files in log.narratives.values() for file in files}
    steps, number = [], None
    for row in log.rows:
        if row.role in ("iteration", "other"):
            number = row.number or number
            told = [read(file, documents) for file in filter(None, [by_seq.get(row.source.seq)])]
            steps.append(step_of(number, [row], told, declared=True))
    return steps


def _declared(row: LogRow) -> dict[str, Any]:
    """A live record with only the keys of its schema that speak of findings."""
    if row.name == "adjudication":
        return _only(row.fields, _PACKET_KEYS)
    lists = (("findingDetails", _DETAIL_KEYS), ("adjudications", _PACKET_KEYS))
    kept = {key: [_only(one, keys) for one in as_list(row.fields.get(key))] for key, keys in lists}
    return kept | _only(row.fields, ["resolvedFindings"])


def _only(fields: object, keys: Iterable[str]) -> dict[str, Any]:
    return {key: value for key, value in as_dict(fields).items() if key in keys}


def numbered_rows(log: Log) -> list[tuple[int, LogRow]]:
    """Rows are written out of order, so numbers decide. A row without one follows the highest."""
    numbered = []
    for rows in (log.rows, log.deltas):
        highest = 0
        for row in rows:
            highest = max(highest, row.number or 0)
            numbered.append((highest if row.number is None else row.number, row))
    return sorted(numbered, key=lambda pair: pair[0])


def _imported_steps(log: Log, documents: Documents) -> list[Step]:
    grouped: dict[int, list[LogRow]] = {number: [] for number in log.narratives}
    for number, row in numbered_rows(log):
        grouped.setdefault(number, []).append(row)
    # A log may go on from research to review. Only the alarm reads what the research found.
    research = {i.number for i in log.iterations if _is_research(i)}
    steps = [
        step_of(n or None, grouped[n], [read(f, documents) for f in log.narratives.get(n, ())])
        for n in sorted(grouped.keys() - research)
    ]
    if log.report:
        said = rulings_in(read(log.report, documents))
        steps.append(Step(max(grouped, default=0) or None, said, is_report=True))
    return steps


def _is_research(iteration: Iteration) -> bool:
    fields = iteration.fields
    if pick(fields, "answeredQuestions") is None or fields.get("mode") == "review":
        return False
    rows = (*iteration.rows, *iteration.deltas)
    listed = (m for row in rows for m in mentions_in(row.fields, row.name, row.source))
    return not (any(stated_in(fields)[:3]) or any(listed))


def read(file: SourceFile, documents: Documents) -> Document:
    if file not in documents:
        documents[file] = Document(file, read_narrative(file))
    return documents[file]


def rulings_in(report: Document) -> list[Mention]:
    """The final report raises nothing, but it may say what became of a finding that it names."""
    said = (m for m in report.mentions if m.alias and m.fate not in (None, "upheld", "passed"))
    return [replace(m, strength=Strength.WEAK, marked=False) for m in said]


def report_step(document: Document) -> Step:
    """A plain report is one step with no counts, in which all that is marked is a finding."""
    # `H2` is a high finding in a report that counts `3 high`.
    unrated = any(m.marked and m.alias and not m.severity for m in document.mentions)
    terms = words_in(terms_of(document.file.text[:20_000] * unrated))
    counted = (t for pair in pairwise(terms) if has(pair, "number") for t in pair)
    initials = {t.text[0].upper(): t for t in reversed([*counted]) if t.severity and t.rank == 1}
    _rate_by_letter(document.mentions)
    # An `NG-3` with no rating is a finding too, beside a rated `NG-2`.
    series = {_series(one) for one in document.mentions if one.alias and one.rated}
    for one in (m for m in document.mentions if m.form in ("heading", "row") and not m.severity):
        one.marked |= bool(one.alias and one.wording) and _series(one) in series
    headed = {
        (m.alias, m.severity) for m in document.mentions if m.form == "heading" and not m.closes
    }
    has_fixes = _FIXED.search(document.file.text)
    for one in document.mentions:
        rating = initials.get(_series(one).rstrip("-"))
        if rating and one.marked and not one.severity:
            one.severity, one.off_scale = rating.severity, rating.off_scale
        is_task = one.section.zone == "findings" or "plan" in one.section.topics
        if one.fate == "passed" and is_task:
            # It may be the finding that is `verified` or ticked, and not its fix.
            is_proof = "verified" in str(one.outcome and one.outcome.reason).lower()
            is_proof |= one.form == "heading" and not (document.is_clean or has_fixes)
            one.outcome = Outcome("upheld") if is_proof else Outcome("resolved", "ticked off")
        one.strength = _reported_strength(one)
        is_box = "[ ]" in document.file.lines[(one.source.line or 1) - 1][:12]
        if is_box and one.form == "bullet" and one.alias and (one.alias, one.severity) in headed:
            one.strength = Strength.WEAK  # It is the task of fixing that finding.
        if one.severity in ("P0", "P1") and document.is_log:
            one.strength, one.marked = Strength.WEAK, False  # Git's `fatal:` is only a doubt.
    return Step(1, list(document.mentions), is_report=True)


def _series(one: Mention) -> str:
    return (one.alias or "").rstrip("0123456789")


def _rate_by_letter(mentions: Sequence[Mention]) -> None:
    """An open `H-02` is high beside a `[M-01]`. Without either sign, its row is only a doubt."""
    lettered = [(m, INITIALS.get(_series(m))) for m in mentions]
    is_scale = any(word and word == (one.off_scale or "").lower() for one, word in lettered)
    for one, word in lettered:
        if word and one.wording and not one.severity:
            is_open = one.fate in ("upheld", "recurs")
            one.marked |= is_open or (is_scale and one.form == "row")
            if is_open and is_scale:
                one.severity, one.off_scale = severity_in(word), word


def _reported_strength(one: Mention) -> Strength:
    zone = one.section.zone
    if zone == "findings" and one.alias and one.rated and not (one.wording or one.fate):
        return Strength.STRONG
    is_told = one.wording or (one.alias and one.rated and one.place)
    if not (is_told and (one.severity or one.closes)) or one.fate == "passed":
        return Strength.WEAK
    if one.closes or one.fate == "recurs":
        return Strength.LIKELY
    if zone in ("findings", "neutral") and (one.marked or not one.weak):
        return Strength.LIKELY if one.form == "row" else Strength.STRONG
    is_item = one.rated and (one.form != "line" or one.place or one.alias or one.number)
    recaps = zone == "recap" and (one.marked or (is_item and "plan" not in one.section.topics))
    upheld = zone == "recheck" and (one.fate == "upheld" or not one.weak)
    return Strength.LIKELY if recaps or upheld else Strength.WEAK


def step_of(
    number: int | None, rows: Sequence[LogRow], told: list[Document], declared: bool = False
) -> Step:
    """With `declared`, other keys add no finding, and prose withdraws none."""
    step = Step(number)
    attempts = [row for row in rows if row.role == "iteration"]
    logged = [row for row in attempts if row.source.path == attempts[0].source.path]
    failed = bool(logged) and has_failed(logged[-1])
    for row in rows:
        name = row.name or ("iteration" if row.role == "iteration" else "")
        found = mentions_in(_declared(row) if declared else row.fields, name, row.source)
        found = _reopening(found, row) if declared else found
        step.mentions += (
            m.withdrawing_nothing() if failed or has_failed(row) else m for m in found
        )
        _count(step, row)
    said = [mention for document in told for mention in document.mentions]
    step.mentions += map(Mention.withdrawing_nothing, said) if declared or failed else said
    return step


def replayed(row: LogRow, result: str) -> Iterator[str]:
    """The ids of the fixes whose replay had this result."""
    replays = map(as_dict, as_list(row.fields.get("fixReplay")))
    return (text_of(one, "findingId") for one in replays if one.get("result") == result)


def _reopening(mentions: Iterable[Mention], row: LogRow) -> Iterator[Mention]:
    """A live adjudication that upholds a blocker raises it again, unless its replay passed."""
    fixed = set(replayed(row, "pass"))
    for one in mentions:
        is_upheld = one.adjudicated and one.outcome and one.outcome.severity in ("P0", "P1")
        yield replace(one, reopens=True) if is_upheld and one.alias not in fixed else one


def _count(step: Step, row: LogRow) -> None:
    """Rows that share a number may be copies or attempts. No count of either is lost."""
    is_own = row.role == "iteration" or (row.role == "other" and row.name.endswith(_COUNTING))
    sums_up = isinstance(pick(row.fields, "findingsSummary", "findings"), dict)
    if (is_own or sums_up or row.role == "closing") and any(stated := stated_in(row.fields)):
        step.source = step.source or row.source
        step.floor = _larger(_larger(step.floor, stated.total), stated.either) or step.floor
        if is_own:
            new, total, either = map(_larger, step.stated[:3], stated[:3])
            step.stated = StatedCounts(new, total, either, max(step.stated.unrated, stated.unrated))


def _larger(a: Counts | None, b: Counts | None) -> Counts | None:
    return {severity: max(a[severity], b[severity]) for severity in a} if a and b else a or b
