"""Every reason why a review that was read has not earned a PASS."""

from collections.abc import Iterator, Sequence

from loopledger.reducers.deeploop.fields import as_ratio, pick, text_of
from loopledger.reducers.deeploop.iterations import Iteration
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import NOT_TEXT, LogRow
from loopledger.reducers.deeploop.wording import counted, place
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import digest
from loopledger.reducers.review.reading.counts import StatedCounts, stated_in
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.gates import failed_gates, search_debt
from loopledger.reducers.review.reading.mention import NOWHERE, Mention
from loopledger.reducers.review.reading.passages import (
    Accounts,
    Document,
    document_doubts,
    row_doubts,
)
from loopledger.reducers.review.reading.statements import says_nothing, verdicts_in
from loopledger.reducers.review.reading.steps import Narratives
from loopledger.reducers.review.reading.terms import terms_of
from loopledger.reducers.sources import SourceFile


def log_doubts(
    log: Log, folded: Folded, narratives: Narratives, is_current: bool
) -> Iterator[Doubt]:
    """Of an earlier revision only the alarm counts, since an edit withdraws nothing."""
    accounts = Accounts(folded, bool(failed_gates(log) or search_debt(log)))
    ends = is_current and not log.live
    by_number = {iteration.number: iteration for iteration in log.iterations}
    for number, files in log.narratives.items():
        iteration = by_number.get(number)
        stated = log.live or bool(iteration and _states_result(iteration))
        last = ends and not log.report and bool(iteration and iteration.rows[-1] == log.rows[-1])
        for file in files:
            document, mentions = Document(file), narratives.get(file, ())
            yield from document_doubts(document, mentions, accounts, stated=stated, last=last)
            if is_current and not (iteration and _counts_some(iteration)):
                yield from unrated_doubts(document, mentions, folded)
            stated = stated or document.is_clean or was_read(mentions, folded)
        if is_current and not stated and (iteration is None or iteration.completed):
            yield no_result(files[0])
    for file in (*log.others, *filter(None, [log.report])):
        if not file.is_text and is_current:
            yield unread(file)
        mentions, last = narratives.get(file, ()), ends and file is log.report
        yield from document_doubts(Document(file), mentions, accounts, stated=True, last=last)
    for row in (*log.rows, *log.deltas):
        yield from row_doubts(row, accounts, ends and not log.report and row in log.rows[-1:])
    if is_current:
        yield from _record_doubts(log)


def _record_doubts(log: Log) -> Iterator[Doubt]:
    for damage in log.unreadable:
        message = f"{place(damage.source)} cannot be read: {damage.problem}"
        yield Doubt.of("unread_file", message, damage.source, about=damage.text)
    for source in log.skipped:
        message = (
            f"{source.path} is a link or a special file, which is not read; put the file there"
        )
        yield Doubt.of("unread_file", message, source)
    for one in log.iterations if not log.live else ():
        if one.completed and not one.narratives and not _states_result(one):
            message = f"no row, delta or narrative says what iteration {one.number} found"
            yield Doubt.of("no_result", message, one.source, str(one.fields))


def was_read(mentions: Sequence[Mention], folded: Folded) -> bool:
    return any(m.source in folded.placed or m.closes or m.marked for m in mentions)


def no_result(file: SourceFile) -> Doubt:
    message = (
        f"{file.path}:1 lists no finding with a severity, and does not say that there is none; "
        "rate each finding, as in `- [P1] Title`, or write `No findings.`"
    )
    return Doubt.of("no_result", message, file.source(1), file.text)


def unread(file: SourceFile) -> Doubt:
    message = f"{file.path} cannot be read: {NOT_TEXT}"
    return Doubt.of("unread_file", message, file.source(1), about=digest(file.content))


def unrated_doubts(
    document: Document, mentions: Sequence[Mention], folded: Folded
) -> Iterator[Doubt]:
    """A document that approves has weighed its plain remarks, though not its numbered findings."""
    unrated = [
        mention
        for mention in mentions
        if mention.marked and not mention.severity and mention.source not in folded.placed
        if not mention.outcome or mention.outcome.kind in ("recurs", "upheld")
        if mention.alias or mention.outcome or not document.is_clean
    ]
    if unrated:
        source, end = unrated[0].source, (unrated[-1].setting or NOWHERE).end
        text = "\n".join(
            document.file.lines[(source.line or 1) - 1 : max(end, unrated[-1].source.line or 1)]
        )
        message = f"{place(source)} lists {counted(len(unrated), 'finding')} without a severity"
        yield Doubt.of("unrated", message, source, text)


def _counts_some(iteration: Iteration) -> bool:
    stated = stated_in(iteration.fields)
    given = any(any(counts.values()) for counts in (stated.new, stated.either) if counts)
    return (
        given
        or bool(pick(iteration.fields, "findingDetails"))
        or _has_finding_rows(iteration.deltas)
    )


def _has_finding_rows(rows: Sequence[LogRow]) -> bool:
    return any("finding" in row.name or "severity" in row.fields for row in rows)


def _states_result(iteration: Iteration) -> bool:
    """By counts, by a list of findings, even an empty one, or by saying that it is clean."""
    fields = iteration.fields
    if _has_finding_rows(iteration.deltas) or as_ratio(pick(fields, "newFindingsRatio")) == 0:
        return True
    if any(stated_in(row.fields) != StatedCounts() for row in (*iteration.rows, *iteration.deltas)):
        return True
    for key, value in fields.items():
        if ("finding" in key.lower() or key in ("issues", "fixReplay", "adjudications")) and (
            value in (0, {}) or isinstance(value, list)
        ):
            return True
    said = verdicts_in(terms_of(text_of(fields, "verdict")[:60]), announced=True)
    return any(one.verdict == "PASS" for one in said) or says_nothing(
        text_of(fields, "notes", "summary")
    )
