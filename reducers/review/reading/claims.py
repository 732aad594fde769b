"""What a run says of its own result, and where that differs from its findings."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from loopledger.reducers.deeploop.fields import as_dict, pick, text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import read_document
from loopledger.reducers.findings import (
    SEVERITIES,
    Counts,
    Finding,
    FindingsView,
    Verdict,
    counts_text,
    no_counts,
)
from loopledger.reducers.review.reading.counts import stated_in
from loopledger.reducers.review.reading.mention import Strength
from loopledger.reducers.review.reading.structured import mention_of
from loopledger.reducers.sources import Source, SourceFile
from loopledger.reducers.view import Flag, Level

_LENIENT_FIRST: tuple[Verdict, ...] = ("PASS", "UNKNOWN", "CONDITIONAL", "FAIL")
_WORD = re.compile(r"\W*(CONDITIONAL|PASS|FAIL)(?:ED)?(?![a-z]| ?[/|] ?(?:COND|FAIL|PASS))", re.I)
_VERDICT = re.compile(r"verdict\b(?:[\W_]*(?:is|was|remains|stays)\b)?", re.IGNORECASE)
_EARLIER = re.compile(r"\b(?:prior|previous|earlier|original|initial|if|lineage)\b", re.IGNORECASE)
_CITED_MAX = 5
REGISTRIES = ("deep-review-findings-registry.json", "findings-registry.json")


class Claim(msgspec.Struct, frozen=True):
    verdict: Verdict | None
    counts: Counts | None
    source: Source


def claim_of(log: Log) -> Claim | None:
    """The most lenient final verdict that the run gives, since that is the one that misleads."""
    final = [report_claim(log.report), _closing_claim(log), registry_claim(log.registry)]
    return _most_lenient(final) or _most_lenient(_last_claim(log))


def _most_lenient(claims: Iterable[Claim | None]) -> Claim | None:
    given = [claim for claim in claims if claim and claim.verdict]
    return min(given, key=lambda c: _LENIENT_FIRST.index(c.verdict or "FAIL"), default=None)


def report_claim(file: SourceFile | None) -> Claim | None:
    """The first verdict in a report: in front matter, prose or a table, or under a heading."""
    announced = False
    for number, whole in enumerate(file.lines if file else (), 1):
        line = whole[:1000]
        starts = [m.end() for m in _VERDICT.finditer(line) if not _EARLIER.search(line[: m.end()])]
        for start in [0] * announced + starts:
            if file and (verdict := _verdict(line[start : start + 60])):
                return Claim(verdict, None, file.source(number))
        if line.strip():
            announced = bool(starts) and line.startswith("#")
    return None


def registry_claim(file: SourceFile | None) -> Claim | None:
    fields = read_document(file)
    if file is None or fields is None:
        return None
    source = file.source(1)
    stated = stated_in(fields)
    counts = stated.total or stated.either or _listed(fields, source)
    return Claim(_verdict_in(fields), counts, source)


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
    match = _WORD.match(text)
    return next((word for word in _LENIENT_FIRST if match and word == match[1].upper()), None)


def verdict_flags(claim: Claim | None, view: FindingsView) -> tuple[Flag, ...]:
    """Call this with the finished view, whose verdict knows of gates and rulings."""
    if claim is None or claim.verdict in (None, view.verdict):
        return ()
    lenient = _LENIENT_FIRST.index(claim.verdict or "FAIL") < _LENIENT_FIRST.index(view.verdict)
    if view.verdict == "UNKNOWN" and not lenient:
        return ()
    grounds = [f"active findings are {counts_text(view.active)}"]
    grounds += [f"{counts_text(view.unitemised)} are unitemised"] * any(view.unitemised.values())
    grounds += [f"the terminal gate {gate} failed" for gate in view.failed_gates]
    grounds += ["there is search debt"] * bool(view.search_debt)
    grounds += ["the record is not complete"] * (not view.complete)
    worst = [f for f in view.findings if f.status == "active" and f.severity == view.worst]
    message = f"the run says {claim.verdict}, but it is {view.verdict}: {'; '.join(grounds)}"
    level: Level = "critical" if lenient else "warning" if view.verdict == "PASS" else "note"
    return (Flag("verdict_contradicts_findings", level, message, (claim.source, *_cited(worst))),)


def registry_flags(claim: Claim | None, active: Counts, unitemised: Counts) -> tuple[Flag, ...]:
    found = {severity: active[severity] + unitemised[severity] for severity in SEVERITIES}
    if claim is None or claim.counts is None or claim.counts == found:
        return ()
    hides = any(found[severity] and not claim.counts[severity] for severity in ("P0", "P1"))
    message = (
        f"the registry has {counts_text(claim.counts)} open, "
        f"but the record holds {counts_text(found)}"
    )
    level: Level = "critical" if hides else "warning"
    return (Flag("registry_disagrees", level, message, (claim.source,)),)


def _cited(findings: list[Finding]) -> list[Source]:
    return [source for finding in findings[:_CITED_MAX] for source in finding.sources[:1]]
