"""What a run says of its own result."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from loopledger.reducers.deeploop.fields import as_dict, pick, text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import LogRow, read_document
from loopledger.reducers.findings import Counts, Verdict, no_counts
from loopledger.reducers.review.reading.counts import stated_in
from loopledger.reducers.review.reading.mention import Strength
from loopledger.reducers.review.reading.statements import verdicts_in
from loopledger.reducers.review.reading.structured import mention_of
from loopledger.reducers.review.reading.terms import terms_of
from loopledger.reducers.sources import Source, SourceFile

LENIENT_FIRST: tuple[Verdict, ...] = ("PASS", "UNKNOWN", "CONDITIONAL", "FAIL")
_FIXES = re.compile(
    r"\b(?:fixed|resolved|closed|remediated|remediation_|downgraded|false.positive)", re.I
)
REGISTRIES = ("deep-review-findings-registry.json", "findings-registry.json")


class Claim(msgspec.Struct, frozen=True):
    """It is `excused` if the run speaks of fixes, which the reader may have failed to place."""

    verdict: Verdict | None
    counts: Counts | None
    source: Source
    excused: bool = False


def claim_of(log: Log) -> Claim | None:
    """The most lenient final verdict that the run gives, since that is the one that misleads."""
    final = [report_claim(log.report), _closing_claim(log), registry_claim(log.registry)]
    claim, total = _most_lenient(final) or _most_lenient(_last_claim(log)), last_total(log)
    if claim is None or claim.verdict == "FAIL":
        return claim
    excused = not log.live and _speaks_of_fixes(log)
    # A report that speaks of fixes may be later than the last count.
    is_later = excused and log.report is not None and claim.source.path == log.report.path
    counts = total[0] if total and not (is_later and _verdict_in(total[1].fields)) else claim.counts
    return Claim(claim.verdict, counts, claim.source, excused)


def _most_lenient(claims: Iterable[Claim | None]) -> Claim | None:
    given = [claim for claim in claims if claim and claim.verdict]
    return min(given, key=lambda c: LENIENT_FIRST.index(c.verdict or "FAIL"), default=None)


def report_claim(file: SourceFile | None) -> Claim | None:
    """The first verdict in a report: in front matter, prose or a table, or under a heading."""
    announced = False
    for number, line in enumerate(file.lines if file else (), 1):
        if announced or "verdict" in line[:1000].lower():
            named = (said for said in verdicts_in(terms_of(line[:1000]), announced) if said.named)
            if file and (said := next(named, None)):
                return Claim(said.verdict, None, file.source(number))
        if line.strip():
            announced = line.startswith("#") and "verdict" in line.lower()
    return None


def registry_claim(file: SourceFile | None) -> Claim | None:
    fields = read_document(file)
    if file is None or fields is None:
        return None
    source = file.source(1)
    stated = stated_in(fields)
    counts = stated.total or stated.either or _listed(fields, source)
    return Claim(_verdict_in(fields), counts, source, bool(pick(fields, "resolvedFindings")))


def _listed(fields: Mapping[str, Any], source: Source) -> Counts | None:
    items = pick(fields, "openFindings", "findings", "activeFindings")
    if not isinstance(items, list):
        return None
    counts = no_counts()
    for item in items:
        mention = mention_of(as_dict(item), source, Strength.WEAK)
        if mention.severity and not mention.closes:
            counts[mention.severity] += 1
    return counts


def _closing_claim(log: Log) -> Claim | None:
    for row in reversed(log.rows):
        if row.role == "iteration" and not pick(row.fields, "finalVerdict"):
            return None
        if row.role != "config" and not log.live and (verdict := _verdict_in(row.fields)):
            stated = stated_in(row.fields)
            return Claim(verdict, stated.total or stated.either, row.source)
    return None


def _last_claim(log: Log) -> Iterator[Claim]:
    """Without a final verdict, that of the last iteration stands."""
    for iteration in log.iterations[-1:]:
        if verdict := _verdict_in(iteration.fields):
            yield Claim(verdict, None, iteration.source)
        for file in iteration.narratives:
            for number, line in list(enumerate(file.lines, 1))[-3:]:
                said = line.lower().startswith("review verdict") and _verdict(line[14:60])
                if said:
                    yield Claim(said, None, file.source(number))


def _verdict_in(fields: Mapping[str, Any]) -> Verdict | None:
    return _verdict(text_of(fields, "mergedVerdict", "finalVerdict", "verdict")[:60])


def _verdict(text: str) -> Verdict | None:
    return next((said.verdict for said in verdicts_in(terms_of(text), announced=True)), None)


def last_total(log: Log) -> tuple[Counts, LogRow] | None:
    """The run's count of all its findings, if no later iteration adds to it."""
    last = log.iterations[-1].number if log.iterations else None
    for row in reversed(log.rows):
        stated = stated_in(row.fields)
        if row.role == "closing" and (counts := stated.total or stated.either):
            return counts, row
        if row.role == "iteration":
            sums_up = row.fields.get("dimension") == "synthesis"
            counts = stated.total or (stated.either if sums_up else None)
            return (counts, row) if counts and row.number == last else None
    return None


def _speaks_of_fixes(log: Log) -> bool:
    """Whether the end of the record says that findings were fixed, dismissed or lowered."""
    files = [file for files in list(log.narratives.values())[-2:] for file in files]
    texts = [file.text for file in (*files, *filter(None, [log.report]))]
    texts += [
        f"{row.name} {text_of(row.fields, 'notes', 'summary', 'focus')}" for row in log.rows[-3:]
    ]
    return any(map(_FIXES.search, texts))
