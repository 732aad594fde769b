"""Several research runs as one: their questions, findings and dead ends, and where they clash."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from loopledger.reducers.findings import Finding, digest
from loopledger.reducers.history import History
from loopledger.reducers.identity.answers import Unsettled, constraints_on
from loopledger.reducers.identity.clusters import Clustering, cluster
from loopledger.reducers.identity.defects import Join
from loopledger.reducers.identity.features import Features, features_of
from loopledger.reducers.identity.lineages import (
    MISSING,
    Contributor,
    executors,
    missing_flags,
    missing_of,
    next_of,
)
from loopledger.reducers.identity.objections import contradiction, objection
from loopledger.reducers.research.reading import UNTRACKED, Research
from loopledger.reducers.research.view import Answered, ResearchView, coverage
from loopledger.reducers.sources import Source
from loopledger.reducers.view import Lineage, View

# A word that more findings than this hold is the topic, and points to none of them.
_MENTIONS_MAX = 50
_ID_CHARS = 10
_BARE_QUESTION_ID = re.compile(r"[A-Z]{0,3}Q[-_ ]?\d{1,4}", re.IGNORECASE)
_DIRECTION_WORDS_MIN = 2
# A long finding may mention a direction in passing.
_FINDING_WORDS_PER_WORD = 4
# All statements on one topic share words. Two that share less than this neither agree nor clash.
_SHARED_WORDS_MIN = 0.55


class Statement(msgspec.Struct, frozen=True):
    """One lineage's words. `note` is a question's state, or why a direction was ruled out."""

    lineage: str
    text: str
    source: Source | None
    citations: tuple[str, ...] = ()
    note: str = ""


class Merged(msgspec.Struct, frozen=True):
    """One question, finding or direction, as each lineage put it."""

    text: str
    lineages: tuple[str, ...]
    statements: tuple[Statement, ...]
    joined: tuple[Join, ...]

    @property
    def wordings(self) -> str:
        return " / ".join(dict.fromkeys(one.text for one in self.statements))

    @property
    def citations(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(cited for one in self.statements for cited in one.citations))

    @property
    def answered_by(self) -> list[str]:
        return [one.lineage for one in self.statements if one.note == "answered"]


class KeyFinding(msgspec.Struct, frozen=True):
    """In the shape in which findings are listed. Research neither rates nor places them."""

    id: str
    title: str
    lineages: tuple[str, ...]
    sources: tuple[Source, ...]
    citations: tuple[str, ...]
    joined: tuple[Join, ...] = ()
    status: str = "active"
    severity: None = None
    file: None = None
    line: None = None


class Conflict(msgspec.Struct, frozen=True):
    why: str
    sides: tuple[Statement, Statement]


class Attribution(Contributor, frozen=True):
    """`unique` and `shared` count key findings."""

    outcome: str
    unique: int
    shared: int


class ResearchMerge(View, frozen=True, kw_only=True):
    """`doubts` says which lineages may have found more than the merge shows."""

    questions: tuple[Merged, ...]
    key_findings: tuple[Merged, ...]
    ruled_out: tuple[Merged, ...]
    conflicts: tuple[Conflict, ...]
    lineages: tuple[Attribution, ...]
    doubts: tuple[str, ...]
    unsettled: tuple[Unsettled, ...]
    answers: tuple[Answered, ...]

    @property
    def tracked(self) -> bool:
        notes = {one.note for question in self.questions for one in question.statements}
        return notes != {UNTRACKED}

    def status(self) -> dict[str, Any]:
        unanswered = [question.text for question in self.questions if not question.answered_by]
        total = len(self.questions)
        return super().status() | {
            "questions": {"total": total, "answered": total - len(unanswered), "open": unanswered},
            "answers_tracked": self.tracked,
            "answers": self.answers,
            "key_findings": len(self.key_findings),
            "ruled_out": len(self.ruled_out),
            "conflicts": self.conflicts,
            "lineages": self.lineages,
            "doubts": self.doubts,
        }

    def in_doubt(self, reasons: tuple[str, ...]) -> Self:
        return replace(self, doubts=tuple(dict.fromkeys((*self.doubts, *reasons))))

    def headline(self) -> str:
        answered = sum(bool(question.answered_by) for question in self.questions)
        return coverage(answered, len(self.questions), self.tracked)


def key_findings_of(view: ResearchView | ResearchMerge) -> list[KeyFinding]:
    if isinstance(view, ResearchView):
        found = view.reading.key_findings
        return [KeyFinding(one.id, one.text, (), (one.source,), one.citations) for one in found]
    return [
        KeyFinding(
            "M-" + digest(one.lineages[0], one.text)[:_ID_CHARS],
            one.wordings,
            one.lineages,
            tuple(statement.source for statement in one.statements if statement.source),
            one.citations,
            one.joined,
        )
        for one in view.key_findings
    ]


def merge(history: History, lineages: Sequence[Lineage]) -> ResearchMerge:
    read = [(one.label, one.view.reading) for one in lineages if isinstance(one.view, ResearchView)]
    asked = [
        Statement(label, q.text, q.source, q.citations, research.state_of(q))
        for label, research in read
        for q in research.questions
    ]
    found = [
        Statement(label, finding.text, finding.source, finding.citations)
        for label, research in read
        for finding in research.key_findings
    ]
    dropped = [
        Statement(label, one.direction, one.source, note=one.reason)
        for label, research in read
        for one in research.ruled_out
    ]
    (questions, key_findings, ruled_out), unsettled = zip(
        *(_group(statements, history) for statements in (asked, found, dropped)), strict=True
    )
    return ResearchMerge(
        run=history.run,
        kind="merge",
        state=history.life.state,
        iterations=sum(one.view.iterations for one in lineages),
        next=next_of(lineages),
        flags=tuple(missing_flags(history)),
        questions=questions,
        key_findings=key_findings,
        ruled_out=ruled_out,
        conflicts=(*_contradictions(found), *_disputed_directions(ruled_out, found)),
        lineages=tuple(_attributions(history, lineages, key_findings)),
        doubts=(*_doubts(lineages), *(f"{name}: {MISSING}" for name in missing_of(history))),
        unsettled=unsettled,
        answers=tuple(_answers(questions, read)),
    )


def _answers(
    questions: Sequence[Merged], read: Sequence[tuple[str, Research]]
) -> Iterator[Answered]:
    """Each lineage's own answer, under the merged question."""
    given = {(label, q.text): q.answer for label, research in read for q in research.questions}
    for question in questions:
        for one in question.statements:
            if answer := given[one.lineage, one.text]:
                yield Answered(question.text, answer, one.lineage)


def _as_finding(statement: Statement) -> Finding:
    """One run's "Q1" is not another's."""
    aliases = (statement.text,) if _BARE_QUESTION_ID.fullmatch(statement.text) else ()
    return Finding(
        id="",
        severity="P2",
        title=statement.text,
        aliases=aliases,
        lineages=(statement.lineage,),
        sources=(statement.source,) if statement.source else (),
    )


def _features(statement: Statement) -> Features:
    return features_of([_as_finding(statement)])[0]


def _objection(a: Features, b: Features) -> str:
    """Two statements that may clash must both be seen."""
    if not _have_one_subject(a, b):
        return "they share little but the topic"
    return objection(a, b) or contradiction(a, b)


def _have_one_subject(a: Features, b: Features) -> bool:
    return 2 * len(a.words & b.words) >= _SHARED_WORDS_MIN * (len(a.words) + len(b.words))


def _cluster(reports: Sequence[Finding], *judged: History) -> Clustering:
    owners = [report.lineages[0] for report in reports]
    return cluster(reports, owners, constraints_on(reports, *judged), _objection)


def _group(
    statements: Sequence[Statement], history: History
) -> tuple[tuple[Merged, ...], Unsettled]:
    reports = [*map(_as_finding, statements)]
    clustering = _cluster(reports, history)
    joins = defaultdict(list)
    for pair in clustering.joined:
        names = statements[pair.first].lineage, statements[pair.second].lineage
        joins[pair.first].append(Join(names, pair.why, pair.by))
    merged = []
    for group in clustering.groups:
        said = tuple(statements[index] for index in group)
        joined = tuple(join for index in group for join in joins[index])
        merged.append(Merged(said[0].text, tuple(one.lineage for one in said), said, joined))
    return tuple(merged), Unsettled(reports, clustering.unsettled)


def _contradictions(found: Sequence[Statement]) -> Iterator[Conflict]:
    """Whatever a judge said: that two statements are one, or two, does not end their clash."""
    for pair in _cluster([*map(_as_finding, found)]).related:
        sides = found[pair.first], found[pair.second]
        a, b = map(_features, sides)
        if _have_one_subject(a, b) and (why := contradiction(a, b)):
            yield Conflict(why, sides)


def _disputed_directions(
    ruled_out: Sequence[Merged], found: Sequence[Statement]
) -> Iterator[Conflict]:
    """A finding that holds every word of a direction which only other lineages gave up."""
    features = [*map(_features, found)]
    mentions: dict[str, list[int]] = defaultdict(list)
    for index, one in enumerate(features):
        for word in () if one.is_negative else one.words:
            mentions[word].append(index)
    for direction in ruled_out:
        words = _features(direction.statements[0]).words
        if len(words) < _DIRECTION_WORDS_MIN:
            continue
        fewest = min((mentions[word] for word in sorted(words)), key=len)
        for index in fewest if len(fewest) <= _MENTIONS_MAX else ():
            said = features[index].words
            is_subject = words <= said and len(said) <= _FINDING_WORDS_PER_WORD * len(words)
            if is_subject and found[index].lineage not in direction.lineages:
                why = "one ruled out what the other has a finding on"
                yield Conflict(why, (direction.statements[0], found[index]))


def _attributions(
    history: History, lineages: Sequence[Lineage], found: Sequence[Merged]
) -> Iterator[Attribution]:
    counts = Counter((label, len(one.lineages) > 1) for one in found for label in one.lineages)
    executor = executors(history, lineages)
    for one in lineages:
        view = one.view
        yield Attribution(
            label=one.label,
            run=view.run,
            version=one.version,
            executor=executor[one.label],
            iterations=view.iterations,
            outcome=view.headline(),
            unique=counts[one.label, False],
            shared=counts[one.label, True],
        )


def _doubts(lineages: Sequence[Lineage]) -> Iterator[str]:
    for one in lineages:
        log = one.view.log if isinstance(one.view, ResearchView) else None
        if log is None or not any(iteration.completed for iteration in log.iterations):
            yield f"{one.label}: no completed iteration"
        if log and log.unreadable:
            yield f"{one.label}: some of its rows cannot be read"
