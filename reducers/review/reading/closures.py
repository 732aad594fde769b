"""Fixes that are recorded without naming each finding.

In a loop they count only where the run's last word agrees, and never on that word alone.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from loopledger.reducers.deeploop.fields import text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.findings import SEVERITIES, Counts, Severity
from loopledger.reducers.markdown import inner_blocks
from loopledger.reducers.review.reading.claims import claim_of
from loopledger.reducers.review.reading.counts import fixes_counted
from loopledger.reducers.review.reading.document import Context, Document
from loopledger.reducers.review.reading.folding import Folded, fold
from loopledger.reducers.review.reading.statements import denies, sentences
from loopledger.reducers.review.reading.steps import Documents, Step, read, report_step
from loopledger.reducers.review.reading.structured import records_fixes
from loopledger.reducers.review.reading.terms import END, Sieve, has, past, terms_of, until
from loopledger.reducers.review.reading.tracked import Tracked
from loopledger.reducers.review.reading.vocabulary import ANY_ID, id_key, severity_of_id

_PASSES_MAX = 10
_UNLISTED = "not among what remains"
_FIX = re.compile(r"\b(?:fix|remediat|resolved|closed|addressed|corrected)", re.IGNORECASE)
_PUT_OFF = {"put_off", "upheld"}
_IN_PLAN = re.compile(r"\bin (?:\w+ ){1,2}plan\b")
_MAY_CLOSE, _MAY_WAIT = Sieve("all", "remain", "past"), Sieve("put_off")


def close_verified(
    folded: Folded, log: Log, documents: Documents, steps: Sequence[Step], total: Counts | None
) -> None:
    """`total` is how many findings the run says at its end are open, if it says so."""
    _close_counted(folded, log)
    steps = [step for step in steps if not step.is_report]
    left = total or (steps[-1].stated.either if steps else None)
    if left is None and any(folded.active.values()) and (claim := claim_of(log, documents)):
        left = {"P0": 0, "P1": 0, "P2": folded.active["P2"]} if claim.verdict == "PASS" else None
    position = {step.number: at for at, step in enumerate(steps)}
    for one in reversed(log.iterations[1:][-_PASSES_MAX:]):
        if left is None or (at := position.get(one.number)) is None or not one.completed:
            continue
        earlier = [e for e in folded.index.distinct() if e.status == "active" and e.raised_in < at]
        counted = [c for step in steps[at:] for c in (step.floor, step.stated.new) if c]
        gone = {s for s in SEVERITIES if not left[s] and not any(counts[s] for counts in counted)}
        gone = {s for s in gone if folded.active[s] or folded.missing[s]}
        texts = [(one.source, text_of(one.fields, key)) for key in ("notes", "summary", "focus")]
        for file in one.narratives if gone else ():
            said = filter(_is_statement, read(file, documents).lines)
            texts += [(file.source(at.line.number), at.line.text) for at in said]
        # With no word of a fix, `No findings remain` is only a bare closing claim.
        for source, text in texts if any(_FIX.search(t) for _, t in texts) else ():
            for s in gone.intersection(_all_closed(text, () if total else ("aspect", "unknown"))):
                gone.remove(s)
                lines = [line for _, line in texts]
                meant = _meant_by_all([e for e in earlier if e.severity == s], lines)
                folded.close(_but_upheld(folded, meant, lines), source, one.number, text)
                folded.ever[s], folded.missing[s] = folded.ever[s] + folded.missing[s], 0
        if "P2" in gone and any("no active findings" in text.lower() for _, text in texts[:2]):
            # A second pass over a dimension lists its unnumbered advice anew.
            same = (e for e in earlier if e.told.dimension in one.dimensions and not e.aliases)
            folded.close(
                (e for e in same if e.severity == "P2"), one.source, one.number, "not relisted"
            )
        # A list of what remains closes the rest, if it has as many as the run ends with.
        listed = [m for m in steps[at].mentions if "remain" in m.section.topics and not m.closes]
        kept = {entry for mention in listed for entry in folded.index.holders(mention.alias)}
        is_minor = all((m.section.rating or END).severity == "P2" for m in listed)
        forgotten = _forgotten(folded, earlier, log) if kept else set()
        for s in SEVERITIES[2 * is_minor :] if kept else ():
            rest = [entry for entry in earlier if entry.severity == s and entry not in kept]
            if folded.active[s] - len(rest) == left[s]:
                rest = [entry for entry in rest if entry not in forgotten]
                folded.close(rest, listed[0].source, one.number, _UNLISTED)


def _forgotten(folded: Folded, entries: list[Tracked], log: Log) -> set[Tracked]:
    """In a run that fixes its blockers by id, those that no later narrative names."""
    fixed = (e for e in folded.index.distinct() if e.status == "resolved" and e.severity != "P2")
    if not any(e.aliases and e.transitions[-1].reason != _UNLISTED for e in fixed):
        return set()
    last = {
        id_key(alias): number
        for number, files in sorted(log.narratives.items())
        for file in files
        for alias in ANY_ID.findall(file.text)
    }
    blockers = (entry for entry in entries if entry.severity != "P2" and entry.aliases)
    named = {e: max(last.get(id_key(alias), 0) for alias in e.aliases) for e in blockers}
    return {e for e, number in named.items() if number <= (e.transitions[0].iteration or 0)}


def _is_statement(at: Context) -> bool:
    """A list under `Exit criteria` is a plan, and one under `Follow-up verification` is not."""
    return not at.line.marker or at.topics & {"plan", "recheck", "status"} != {"plan"}


def _close_counted(folded: Folded, log: Log) -> None:
    """A remediation row after the last iteration may count the fixes, and not name them."""
    unlisted = dict(folded.missing)
    for row in takewhile(lambda row: row.role != "iteration", reversed(log.rows)):
        fixed = fixes_counted(row) if records_fixes(row.name, row.fields) else {}
        for severity, count in fixed.items():
            listed = [entry for entry in folded.index.distinct() if entry.severity == severity]
            closed = (entry for entry in listed if entry.status != "active")
            named = sum(entry.transitions[-1].source == row.source for entry in closed)
            # Listed findings close only if the count leaves none open.
            left = max(0, unlisted[severity] + folded.active[severity] + named - count)
            folded.ever[severity] += max(0, folded.missing[severity] - left)
            folded.missing[severity] = min(folded.missing[severity], left)
            folded.close(() if left else listed, row.source, None, row.name)


def fold_report(document: Document) -> Folded:
    """`All findings are fixed` is said of those above it or, as the title or status, of all."""
    folded = fold([report_step(document)], exact=False)
    if any(at.topics >= {"new", "noun"} for at in document.lines):
        return folded  # Then it speaks of an earlier review.
    upheld = {m.source for m in document.mentions if m.fate in ("recurs", "upheld")}
    entries = [entry for entry in folded.index.distinct() if upheld.isdisjoint(entry.sources)]
    covered: set[Severity] = set()
    fenced = {n + 1 for span in inner_blocks(document.file.lines).items() for n in range(*span)}
    for at in filter(_is_news, (a for a in document.lines[::-1] if a.line.number not in fenced)):
        closed = _all_closed(at.text, ("aspect", "unknown"), "past", "denial", "scope")
        for severity in set(closed) - covered:
            covered.add(severity)
            is_status = at.line.marker == "#" or has(terms_of(at.text[:24])[:2], "status")
            above = (e for e in entries if is_status or (e.first.source.line or 0) < at.line.number)
            source = document.file.source(at.line.number)
            meant = (entry for entry in above if entry.severity == severity)
            folded.close(_but_upheld(folded, meant, [at.text]), source, 1, at.text)
    return folded


def _is_news(at: Context) -> bool:
    """In a list of requirements, `All findings fixed` is a goal, unless it is ticked."""
    is_open = at.line.kind in ("item", "row") and not has(terms_of(at.text[:80]), "passed")
    return "plan" not in at.topics and not (is_open and at.topics & {"task", "if", "modal"})


def _meant_by_all(entries: list[Tracked], lines: list[str]) -> list[Tracked]:
    """Where a pass gives findings a line each, `all` means those that it names.

    They may be an earlier run's, which only the severity in an id shows.
    """
    own = {id_key(alias) for entry in entries for alias in entry.aliases}
    ids = [
        {id_key(i) for i in found if id_key(i) in own or severity_of_id(i) in ("P0", "P1")}
        for found in (ANY_ID.findall(line[:600]) for line in lines)
    ]
    if len({key for keys in ids if len(keys) == 1 for key in keys}) < 2:
        return entries
    named = set[str]().union(*ids)
    return [e for e in entries if not e.aliases or named & set(map(id_key, e.aliases))]


def _but_upheld(folded: Folded, entries: Iterable[Tracked], lines: Iterable[str]) -> list[Tracked]:
    """All but the F1 of `All findings are fixed. F1 is deferred.`"""
    spared = set[Tracked]()
    for line in filter(_MAY_WAIT.passes, lines):
        for alias in ANY_ID.finditer(line[:600]):
            rest = past(terms_of(line[alias.end() : alias.end() + 40]), "gap", "level")
            if any(term.meanings >= _PUT_OFF for term in rest[:2]):
                # Under an id that the run never gave, it is the finding that the words before fit.
                held = folded.index.holders(alias[0])
                spared.update(held or folded.index.alike(line[: alias.start()]))
    return [entry for entry in entries if entry not in spared]


def _all_closed(text: str, parts: Sequence[str], *barred: str) -> Iterator[Severity]:
    """The severities of which it says `All findings are fixed` or `No open issues remain`.

    A word that means one of `parts`, as in `All style issues`, makes it speak of only some.
    """
    may_close = _MAY_CLOSE.passes(text) and "[ ]" not in text and "?" not in text.partition(". ")[0]
    for sentence in sentences(terms_of(text[:600])) if may_close else ():
        subject = until(sentence, "resolved")
        plural = any(t.means("noun", "level") and t.text.endswith("s") for t in subject)
        prior = plural and has(subject, "past") and not has(subject, "unknown", "number", "article")
        closed = len(subject) < len(sentence) and (prior or has(subject, "all"))
        which = until(subject[len(until(subject, "all", "denial")) :], "noun")
        closed = closed and not has(subject, "modal", "part", "put_off")
        if has(sentence, "denial"):
            # `No findings remain in this dimension` is about one part.
            closed = denies(sentence) and has(sentence, "remain") and not has(sentence, "scope")
        hedged = has(sentence, "if", "but", "recurs", "undone", "task", "new", *barred)
        state = sentence[len(subject) :]
        hedged |= bool(_IN_PLAN.search(" ".join(term.text for term in state)))
        hedged |= has(state[1:2], "or") and not has(state[2:], "resolved", "dismissed")
        if closed and not (hedged or has(which, *parts)) and has(sentence, "noun", "severity"):
            # As in `and the P1 is next`, a clause may go on to what is not fixed.
            rest = state[len(until(state, "and")) :]
            rest = rest if has(rest, "remain", "open", "plan", "put_off") else ()
            named = [t.severity for t in sentence[: len(sentence) - len(rest)] if t.severity]
            others = () if has(rest, "zero") else {t.severity for t in rest}.difference(named)
            yield from (severity for severity in named or SEVERITIES if severity not in others)
