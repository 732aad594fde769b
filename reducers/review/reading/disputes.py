"""Talk that takes back a fix. It casts doubt on the run's own, and undoes a `resolve`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum

from msgspec.structs import replace

from loopledger.reducers.findings import Finding, Transition
from loopledger.reducers.review.reading.alarm import line_terms
from loopledger.reducers.review.reading.document import Document
from loopledger.reducers.review.reading.index import FindingIndex
from loopledger.reducers.review.reading.places import TEXT_MAX
from loopledger.reducers.review.reading.statements import denies, is_denied
from loopledger.reducers.review.reading.terms import Sieve, Terms, has, until, words_in
from loopledger.reducers.review.reading.tracked import CLOSE, Tracked
from loopledger.reducers.review.reading.vocabulary import words_of
from loopledger.reducers.sources import Source

_DISPUTING, _RECURRING = Sieve("disputed"), Sieve("recurs")
_SENTENCE_END = re.compile(r"(?<=[.;]) ")
_REACH, _OPEN_MAX = 24, 200


class Stage(IntEnum):
    """Where a text or a fix that has no iteration stands among those that have."""

    REPLACED = -1  # An earlier version that closes a blocker: beside that fix, and after none.
    UNKNOWN = 0  # It may be older than any fix.
    CLOSEOUT = 10**10  # A fix after the last iteration.
    REPORT = CLOSEOUT + 1


class Closings:
    """The step that closed each blocker of a run."""

    def __init__(self, index: FindingIndex) -> None:
        self._index, entries = index, index.distinct()
        self._open = [entry.told for entry in entries if entry.status == "active"][:_OPEN_MAX]
        closed = (e for e in entries if e.status != "active" and e.severity != "P2")
        self.steps = {e: s for e in closed for s in e.transitions if s.change == e.status}
        self._iterations = {_iteration(step) for step in self.steps.values()}
        self.latest = max(self._iterations, default=Stage.REPORT)

    def are_disputed(self, text: str, at: Source, iteration: int, within: str | None) -> bool:
        """What is said before a fix is history. What follows it and names it needs fewer words.

        A hint is not enough `within` a finding's own text, which may describe what was wrong.
        """
        named = self._named(text)
        if any(entry.status == "active" for entry in named):
            # In `F1 is fixed; F2 is still open`, the second sentence is about F2.
            sentences = _SENTENCE_END.split(text)
            text = " ".join(s for s in sentences if all(e in self.steps for e in self._named(s)))
            named = self._named(text)
        named = named or self._named(within or "")
        steps = {entry: self.steps[entry] for entry in named if entry in self.steps}
        if " still " in text and any(_lingers(text, *step, iteration) for step in steps.items()):
            return True
        if fixed := [e for e, step in steps.items() if _is_fix_before(step, at, iteration)]:
            said = self._said(text, terms := line_terms(text), fixed)
            is_hinted = within is None and (text.startswith("[ ]") or _hints(terms, said))
            return is_hinted or _asserts(terms, said, "disputed", "setback")
        terms = line_terms(text) if _DISPUTING.passes(text) else ()
        if named:
            is_due = any(_iteration(step) <= iteration for step in steps.values())
        else:
            # In a later pass it may be said of a finding that is open, or of a question.
            is_vague = self._open or (has(terms, "open") and not has(terms, "noun", "severity"))
            is_due = iteration in self._iterations or (iteration > self.latest and not is_vague)
        is_due |= iteration == Stage.REPLACED and bool(steps or not named)
        return is_due and not has(terms, "P2") and _asserts(terms, [*range(len(terms))], "disputed")

    def was_fixed(self, alias: str, at: Source, iteration: int) -> bool:
        """By the time of the row `at`, which may itself record the fix."""
        steps = (self.steps[entry] for entry in self._index.holders(alias) if entry in self.steps)
        return any(
            (step.source.seq, step.source.line or 0) <= (at.seq, at.line or 0)
            if step.source.path == at.path
            else _iteration(step) <= iteration
            for step in steps
            if step.change == "resolved"
        )

    def _named(self, text: str) -> list[Tracked]:
        return self._index.named_in(text[:TEXT_MAX])

    def _said(self, text: str, terms: Terms, fixed: list[Tracked]) -> list[int]:
        """The terms that do not repeat the title of what was fixed, or quote an open finding."""
        others = (t for m in self._open for t in (m.title, m.gist, m.recommendation))
        quoted = (
            words for words in map(words_of, others) if len(words) > 2 and words <= words_of(text)
        )
        told = set[str]().union(*quoted, *(words_of(title) for e in fixed for title in e.titles))
        return [at for at, term in enumerate(terms) if not set() < words_of(term.text) <= told]


def with_recurrences(
    findings: Iterable[Finding], documents: Iterable[Document], index: FindingIndex
) -> list[Finding]:
    """`Still present` below a finding or by its title raises it again, and undoes a `resolve`."""
    below: dict[Source, list[Source]] = {}
    named: dict[str, list[Source]] = defaultdict(list)
    for file, mentions in ((document.file, document.mentions) for document in documents):
        again = {n: line for n, line in enumerate(file.lines, 1) if _recurs(line[:TEXT_MAX])}
        for one in mentions if again else ():
            own = range((one.source.line or one.end) + 1, one.end + 1)
            below[one.source] = [file.source(number) for number in own if number in again]
        for number, line in again.items():
            parts = _SENTENCE_END.split(line[:TEXT_MAX])
            text = " ".join(s for s in parts if _recurs(s) or not has(line_terms(s), "resolved"))
            best = max(index.alike(text), key=lambda entry: entry.likeness(text), default=None)
            if best and best.likeness(text) >= CLOSE:
                named[best.id].append(file.source(number))

    def sources(one: Finding) -> tuple[Source, ...]:
        told = (at for first in one.sources for at in below.get(first, ()))
        return tuple(dict.fromkeys((*one.sources, *told, *named[one.id])))

    return [replace(finding, sources=sources(finding)) for finding in findings]


def _recurs(line: str) -> bool:
    terms = line_terms(line) if _RECURRING.passes(line) else ()
    said = [at for at in range(len(terms)) if _is_unambiguous(terms, at)]
    return _asserts(terms, said, "recurs")


def _is_unambiguous(terms: Terms, at: int) -> bool:
    """Inside a sentence, a single word such as `unresolved` may be said of anything."""
    term, opens = terms[at], not words_in(terms[max(0, at - 1) : at])
    is_plain = " " in term.text or term.means("disputed")
    return is_plain or (opens and not term.means("partly", "loose"))


def _iteration(step: Transition) -> int:
    return step.iteration or Stage.CLOSEOUT


def _is_fix_before(step: Transition, at: Source, iteration: int) -> bool:
    if (step.source.path, step.source.event) == (at.path, at.event):
        return step.change == "resolved" and (step.source.line or 0) < (at.line or 0)
    return step.change == "resolved" and _iteration(step) < iteration


def _lingers(text: str, entry: Tracked, fix: Transition, iteration: int) -> bool:
    """`The other route still has the cast` tells of half a fix, in the finding's own words."""
    is_later = _iteration(entry.transitions[0]) < _iteration(fix) <= iteration
    if fix.change != "resolved" or not is_later:
        return False
    told = words_of(f"{entry.titles[0]} {entry.told.gist}")
    for sentence in _SENTENCE_END.split(text[:TEXT_MAX]):
        before, _, after = sentence.partition(" still ")
        is_about = len(told & words_of(sentence)) > 2 and told & words_of(after)
        if is_about and not _is_as_meant(line_terms(before.rpartition("|")[2]), line_terms(after)):
            return True
    return False


def _is_as_meant(before: Terms, after: Terms) -> bool:
    """As `an owner can still`, `valid tokens still` and `it still rejects` are."""
    is_denied = has(before[:1], "denial") or has(after, "nothing")
    is_kept = has(after, "holds", "passed", "resolved") or has(after[:1], "guards")
    is_kept |= any(term.text in ("can", "now") for term in (*before[-1:], *after))
    return is_denied or is_kept or has((*before, *after), "rightful", "if", "P2")


def _hints(terms: Terms, said: list[int]) -> bool:
    """`Not really fixed`, or a `FAIL` or an `as before` with no `as it should` after it."""
    holds = [at for at in said if terms[at].means("resolved", "passed", "holds")]
    clauses = (until(terms[max(0, at - 4) : at][::-1], "stop", "gap", "comma") for at in holds)
    last = [at for at in said if not holds or at > holds[-1]]
    # In a sentence, `open` and `fails` may be said of anything.
    states = [at for at in last if not terms[at].text.islower()]
    is_hinted = _asserts(terms, last, "recurs", "hint") or _asserts(terms, states, "undone", "open")
    return is_hinted or any(has(clause, "denial") for clause in clauses)


def _asserts(terms: Terms, said: list[int], *meanings: str) -> bool:
    meant = (at for at in said if terms[at].means(*meanings) and not terms[at].means("harm"))
    upheld = (not (is_denied(terms, at) or denies(terms[at + 1 : at + _REACH])) for at in meant)
    return any(upheld) and not has(terms, "dismissed")
