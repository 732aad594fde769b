"""Every reason why a review that was read has not earned a PASS."""

import re
from collections.abc import Iterator

from loopledger.reducers.deeploop.convergence import is_evidence
from loopledger.reducers.deeploop.fields import as_ratio, as_strings, pick, text_of
from loopledger.reducers.deeploop.iterations import Iteration
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import NOT_TEXT, read_document
from loopledger.reducers.deeploop.wording import counted, place
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import digest
from loopledger.reducers.review.reading.accounts import (
    Accounts,
    check_doubts,
    document_doubts,
    row_doubts,
)
from loopledger.reducers.review.reading.counts import stated_in
from loopledger.reducers.review.reading.disputes import Stage
from loopledger.reducers.review.reading.document import Document
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.gates import failed_gates, search_debt
from loopledger.reducers.review.reading.statements import denies, says_nothing, verdicts_in
from loopledger.reducers.review.reading.steps import Documents
from loopledger.reducers.review.reading.terms import size_of, terms_of
from loopledger.reducers.sources import SourceFile

_LISTS = re.compile(r"(?i)finding|^issues|fixReplay|adjudications")
_OF_THE_LEDGER = ("terminal_gates", "closed")


def log_doubts(log: Log, folded: Folded, documents: Documents, is_current: bool) -> Iterator[Doubt]:
    """Of an earlier revision only the alarm counts, since an edit withdraws nothing."""
    accounts = Accounts(folded, bool(failed_gates(log) or search_debt(log)))
    ends = is_current and not log.live
    final = [row for row in log.rows if row.name not in _OF_THE_LEDGER][-1:] if is_current else []
    by_number = {iteration.number: iteration for iteration in log.iterations}
    for number, files in log.narratives.items():
        iteration = by_number.get(number)
        stated = log.live or bool(iteration and _states_result(iteration))
        last = not log.report and bool(iteration and iteration.rows[-1] in final)
        for document in (documents.get(file) or Document(file) for file in files):
            yield from document_doubts(
                document, accounts, "row" if stated else "nothing", last, number
            )
            if is_current and not (iteration and _counts_some(iteration)):
                yield from unrated_doubts(document, folded)
            was_read = any(m.marked or folded.has_read(m) for m in document.mentions)
            stated = stated or was_read or document.is_clean
        if is_current and not stated and (iteration is None or iteration.completed):
            yield no_result(files[0])
    # A registry that is a list gives no counts, so only the alarm reads it.
    listing = log.registry if log.registry and log.registry.text.lstrip()[:1] == "[" else None
    for file in (*log.others, *filter(None, [listing, log.report])):
        if is_current and not file.is_text:
            yield no_result(file)
        document = documents.get(file) or Document(file)
        last = ends and file is log.report
        yield from document_doubts(
            document, accounts, "run", last, Stage.REPORT if last else Stage.UNKNOWN
        )
    for row in (*log.rows, *log.deltas):
        yield from row_doubts(row, accounts, ends and not log.report and row in final)
    yield from check_doubts(log, accounts) if accounts.is_disputable else ()
    yield from _record_doubts(log) if is_current else ()
    for one in log.iterations if is_current and not (log.live or accounts.had("P2")) else ():
        texts = as_strings(pick(one.fields, "findings", "issues", "problems"))
        if text := next((t for t in texts if size_of(t) > 3 and not says_nothing(t)), None):
            message = f"{place(one.source)} lists a finding without a severity"
            yield Doubt.of("unrated", message, one.source, text)


def _record_doubts(log: Log) -> Iterator[Doubt]:
    for damage in log.unreadable:
        message = f"{place(damage.source)} cannot be read: {damage.problem}"
        yield Doubt.of("unread_file", message, damage.source, about=damage.text)
    told = (file for files in log.narratives.values() for file in files)
    yield from undecoded(*told, *log.others, *filter(None, [log.report]))
    registry = log.registry
    is_filled = registry and "".join(registry.text.split()) not in ("", "[]")
    if registry and is_filled and read_document(registry) is None:
        message = f"{registry.path} cannot be read as a JSON object in UTF-8"
        yield Doubt.of("unread_file", message, registry.source(1), about=digest(registry.content))
    for at in log.skipped:
        message = f"{at.path} is a link or a special file, which is not read; put the file there"
        yield Doubt.of("unread_file", message, at)
    evidence = [one for one in log.iterations if is_evidence(one.status)]
    if evidence and all(one.status == "stuck" for one in evidence):
        message = "the review was stuck in every iteration, and needs one that is complete"
        yield Doubt.of("no_result", message, evidence[0].source, about=message)
    for one in log.iterations if not log.live else ():
        if one.completed and not one.narratives and not _states_result(one):
            message = f"no row, delta or narrative says what iteration {one.number} found"
            yield Doubt.of("no_result", message, one.source, str(one.fields))


def undecoded(*files: SourceFile) -> Iterator[Doubt]:
    """The rest of such a file is read, but a word of severity may be among what is not."""
    for file in files:
        if file.is_text and (line := file.undecoded_line):
            message = f"{file.path}:{line} cannot be read: {NOT_TEXT}"
            lost = (one for one in file.content.splitlines() if not one.isascii())
            yield Doubt.of("unread_file", message, file.source(line), about=digest(*lost))


def no_result(file: SourceFile) -> Doubt:
    if not file.is_text:
        message = f"{file.path} cannot be read: {NOT_TEXT}"
        return Doubt.of("unread_file", message, file.source(1), about=digest(file.content))
    message = (
        f"{file.path}:1 lists no finding with a severity, and does not say that there is none; "
        "rate each finding, as in `- [P1] Title`, or write `No findings.`"
    )
    return Doubt.of("no_result", message, file.source(1), file.text)


def unrated_doubts(document: Document, folded: Folded) -> Iterator[Doubt]:
    """A document that approves has weighed its plain remarks, though not its numbered findings."""
    unrated = [
        mention
        for mention in document.mentions
        if mention.marked and not mention.severity and mention.source not in folded.placed
        if mention.fate in (None, "recurs", "upheld")
        if mention.alias or mention.outcome or not document.is_clean
    ]
    if unrated:
        source, end = unrated[0].source, max(unrated[-1].end, unrated[-1].source.line or 1)
        message = f"{place(source)} lists {counted(len(unrated), 'finding')} without a severity"
        text = "\n".join(document.file.lines[(source.line or 1) - 1 : end])
        yield Doubt.of("unrated", message, source, text)


def _counts_some(iteration: Iteration) -> bool:
    stated = stated_in(iteration.fields)
    given = any(any(counts.values()) for counts in (stated.new, stated.either) if counts)
    return given or bool(pick(iteration.fields, "findingDetails"))


def _states_result(iteration: Iteration) -> bool:
    """By counts, by a list of findings, even an empty one, or by saying that it is clean."""
    fields, rows = iteration.fields, (*iteration.rows, *iteration.deltas)
    lists = (value for key, value in fields.items() if _LISTS.search(key))
    said = terms_of(text_of(fields, "verdict", "notes", "summary")[:200])
    return (
        any(any(stated_in(row.fields)) or "finding" in row.name for row in rows)
        or any(value in (0, {}) or isinstance(value, list) for value in lists)
        or as_ratio(pick(fields, "newFindingsRatio")) == 0
        or any(one.verdict == "PASS" and one.named for one in verdicts_in(said, announced=True))
        or denies(said)
    )
