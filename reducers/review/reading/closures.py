"""Fixes that a later pass records without naming each finding.

They count only where the run's last word agrees, and never on that word alone.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from loopledger.reducers.deeploop.fields import pick, text_of
from loopledger.reducers.deeploop.iterations import Iteration
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.findings import SEVERITIES, Counts, Severity
from loopledger.reducers.review.reading.claims import claim_of
from loopledger.reducers.review.reading.counts import stated_in
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.statements import all_closed, sentences
from loopledger.reducers.review.reading.steps import Step
from loopledger.reducers.review.reading.terms import Sieve, has, terms_of
from loopledger.reducers.review.reading.tracked import TrackedFinding
from loopledger.reducers.sources import Source

_PASSES_MAX = 10
_FIX = re.compile(r"\b(?:fix|remediat|resolved|closed|addressed|corrected)", re.IGNORECASE)
_MAY_CLOSE = Sieve("all", "remain")


def close_verified(folded: Folded, log: Log, steps: Sequence[Step], total: Counts | None) -> None:
    """`total` is how many findings the run says at its end are open, if it says so."""
    numbered = [step for step in steps if not step.is_report]
    left = total or (numbered[-1].stated.either if numbered else None)
    _close_counted(folded, log)
    if left is None and any(folded.active.values()) and (claim := claim_of(log)):
        left = {"P0": 0, "P1": 0, "P2": folded.active["P2"]} if claim.verdict == "PASS" else None
    if left is None:
        return
    surplus = [s for s in SEVERITIES if folded.active[s] + folded.missing[s] > left[s]]
    position = {step.number: at for at, step in enumerate(numbered)}
    for iteration in reversed(log.iterations[1:][-_PASSES_MAX:]) if surplus else ():
        at = position.get(iteration.number)
        if at is None or not iteration.completed:
            continue
        earlier = [e for e in folded.index.distinct() if e.status == "active" and e.stated_in < at]
        closable = any(not left[s] and not _restated(steps[at:], s) for s in surplus)
        for source, text, closed in _closing_statements(iteration) if closable else ():
            for severity in (
                s for s in surplus if s in closed and not left[s] and not _restated(steps[at:], s)
            ):
                _close(folded, earlier, severity, source, iteration.number, text)
                folded.ever[severity] += folded.missing[severity]
                folded.missing[severity] = 0
        _close_unlisted(folded, earlier, steps[at], left)
        if (
            not left["P2"]
            and "no active findings" in text_of(iteration.fields, "notes", "summary").lower()
        ):
            # A second pass over a dimension lists its unnumbered advice anew.
            same = [e for e in earlier if e.dimension in iteration.dimensions and not e.aliases]
            _close(folded, same, "P2", iteration.source, iteration.number, "no longer listed")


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


def _restated(steps: Sequence[Step], severity: Severity) -> bool:
    return any(s.floor[severity] or (s.stated.new and s.stated.new[severity]) for s in steps)


def _closing_statements(iteration: Iteration) -> Iterator[tuple[Source, str, set[Severity]]]:
    texts = [(iteration.source, text_of(iteration.fields, key)) for key in ("notes", "summary")]
    texts += [
        (f.source(n), line) for f in iteration.narratives for n, line in enumerate(f.lines, 1)
    ]
    # With no word of a fix, `No findings remain` is only a bare closing claim.
    if not any(map(_FIX.search, (iteration.focus, *(text for _, text in texts)))):
        return
    closed: set[Severity] = set()
    for source, text in texts:
        if _MAY_CLOSE.passes(text) and "[ ]" not in text:
            for sentence in sentences(terms_of(text[:600])):
                # `No findings remain in this dimension` is about one part.
                partial = has(sentence, "denial") and has(sentence, "scope")
                if not partial and (more := all_closed(sentence) - closed):
                    closed |= more
                    yield source, text.strip()[:200], more


def _close_unlisted(
    folded: Folded, earlier: list[TrackedFinding], step: Step, left: Counts
) -> None:
    """A list of what remains closes the rest, if it has as many as the run ends with."""
    listed = [m for m in step.mentions if m.remains and m.source in folded.placed]
    kept = {entry for m in listed for entry in folded.index.holders(m.alias)}
    for severity in SEVERITIES if kept else ():
        gone = [entry for entry in earlier if entry.severity == severity and entry not in kept]
        if folded.active[severity] - len(gone) == left[severity]:
            _close(folded, gone, severity, listed[0].source, step.number, "not among what remains")


def _close(
    folded: Folded,
    entries: list[TrackedFinding],
    severity: Severity,
    source: Source,
    number: int | None,
    why: str,
) -> None:
    for entry in entries:
        if entry.severity == severity and entry.status == "active":
            entry.status = "resolved"
            entry.record("resolved", source, number, why)
            folded.active[severity] -= 1
