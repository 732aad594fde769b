"""Fixes that are recorded without naming each finding.

In a loop they count only where the run's last word agrees, and never on that word alone.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from loopledger.reducers.deeploop.fields import pick, text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.findings import SEVERITIES, Counts, Severity
from loopledger.reducers.review.reading.claims import claim_of
from loopledger.reducers.review.reading.counts import stated_in
from loopledger.reducers.review.reading.document import Document
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.index import Entry
from loopledger.reducers.review.reading.statements import denies, sentences
from loopledger.reducers.review.reading.steps import Step
from loopledger.reducers.review.reading.terms import Sieve, has, terms_of, until
from loopledger.reducers.sources import Source

_PASSES_MAX = 10
_FIX = re.compile(r"\b(?:fix|remediat|resolved|closed|addressed|corrected)", re.IGNORECASE)
_MAY_CLOSE = Sieve("all", "remain")


def close_verified(folded: Folded, log: Log, steps: Sequence[Step], total: Counts | None) -> None:
    """`total` is how many findings the run says at its end are open, if it says so."""
    _close_counted(folded, log)
    steps = [step for step in steps if not step.is_report]
    left = total or (steps[-1].stated.either if steps else None)
    if left is None and any(folded.active.values()) and (claim := claim_of(log)):
        left = {"P0": 0, "P1": 0, "P2": folded.active["P2"]} if claim.verdict == "PASS" else None
    position = {step.number: at for at, step in enumerate(steps)}
    for one in reversed(log.iterations[1:][-_PASSES_MAX:]):
        if left is None or (at := position.get(one.number)) is None or not one.completed:
            continue
        earlier = [e for e in folded.index.distinct() if e.status == "active" and e.stated_in < at]
        counted = [c for step in steps[at:] for c in (step.floor, step.stated.new) if c]
        gone = {s for s in SEVERITIES if not left[s] and not any(counts[s] for counts in counted)}
        gone = {s for s in gone if folded.active[s] or folded.missing[s]}
        texts = [(one.source, text_of(one.fields, key)) for key in ("notes", "summary", "focus")]
        texts += [
            (f.source(n), t) for f in one.narratives if gone for n, t in enumerate(f.lines, 1)
        ]
        # With no word of a fix, `No findings remain` is only a bare closing claim.
        for source, text in texts if gone and any(_FIX.search(t) for _, t in texts) else ():
            for severity in gone.intersection(_all_closed(text)):
                _close(folded, earlier, severity, source, one.number, text.strip()[:200])
                folded.ever[severity] += folded.missing[severity]
                folded.missing[severity] = 0
        if "P2" in gone and any("no active findings" in text.lower() for _, text in texts[:2]):
            # A second pass over a dimension lists its unnumbered advice anew.
            same = (e for e in earlier if e.dimension in one.dimensions and not e.aliases)
            _close(folded, same, "P2", one.source, one.number, "no longer listed")
        # A list of what remains closes the rest, if it has as many as the run ends with.
        listed = [m for m in steps[at].mentions if "remain" in m.topics and not m.closes]
        kept = {entry for mention in listed for entry in folded.index.holders(mention.alias)}
        for s in SEVERITIES if kept else ():
            rest = [entry for entry in earlier if entry.severity == s and entry not in kept]
            if folded.active[s] - len(rest) == left[s]:
                _close(folded, rest, s, listed[0].source, one.number, "not among what remains")


def _close_counted(folded: Folded, log: Log) -> None:
    """A remediation row after the last iteration may count the fixes, and not name them."""
    unlisted = dict(folded.missing)
    for row in takewhile(lambda row: row.role != "iteration", reversed(log.rows)):
        given = pick(row.fields, "findingsResolved", "findingsFixed", "resolved", "fixed")
        fixed = stated_in({"findings": given}).either if "remediat" in row.name else None
        for severity, count in (fixed or {}).items():
            # Listed findings close only if the count leaves none open.
            left = max(0, unlisted[severity] + folded.active[severity] - count)
            folded.ever[severity] += max(0, folded.missing[severity] - left)
            folded.missing[severity] = min(folded.missing[severity], left)
            if not left:
                _close(folded, folded.index.distinct(), severity, row.source, None, row.name)


def close_reported(folded: Folded, document: Document) -> None:
    """`All findings are fixed` is said of those above it or, as the title or status, of all."""
    if any(at.topics >= {"new", "noun"} for at in document.lines):
        return  # Then it speaks of an earlier review.
    upheld = {m.source for m in document.mentions if m.fate in ("recurs", "upheld")}
    entries, covered = (
        [e for e in folded.index.distinct() if upheld.isdisjoint(e.sources)],
        set[Severity](),
    )
    for at in (at for at in reversed(document.lines) if "plan" not in at.topics):
        for severity in set(_all_closed(at.text, "past", "denial", "scope")) - covered:
            covered.add(severity)
            is_status = at.line.marker == "#" or has(terms_of(at.text[:24])[:2], "status")
            above = (e for e in entries if is_status or (e.first.source.line or 0) < at.line.number)
            _close(folded, above, severity, document.file.source(at.line.number), 1, at.text[:200])


def _all_closed(text: str, *barred: str) -> Iterator[Severity]:
    """The severities of which it says `All findings are fixed` or `No open issues remain`."""
    may_close = _MAY_CLOSE.passes(text) and "[ ]" not in text
    for sentence in sentences(terms_of(text[:600])) if may_close else ():
        subject = until(sentence, "resolved")
        closed = len(subject) < len(sentence) and has(subject, "all")
        if has(sentence, "denial"):
            # `No findings remain in this dimension` is about one part.
            closed = denies(sentence) and has(sentence, "remain") and not has(sentence, "scope")
        hedged = has(sentence, "if", "but", "recurs", "undone", "task", "new", *barred)
        if closed and not hedged and has(sentence, "noun", "severity"):
            yield from [term.severity for term in sentence if term.severity] or SEVERITIES


def _close(
    folded: Folded,
    entries: Iterable[Entry],
    severity: Severity,
    at: Source,
    number: int | None,
    why: str,
) -> None:
    for entry in entries:
        if entry.severity == severity and entry.status == "active":
            entry.status = "resolved"
            entry.record("resolved", at, number, why)
            folded.active[severity] -= 1
