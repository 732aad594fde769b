"""Talk that takes back the fix of a blocker. It reopens nothing, but it is a reason not to pass."""

from loopledger.reducers.findings import Transition
from loopledger.reducers.review.reading.alarm import line_terms
from loopledger.reducers.review.reading.index import FindingIndex
from loopledger.reducers.review.reading.places import TEXT_MAX
from loopledger.reducers.review.reading.statements import denies, is_denied
from loopledger.reducers.review.reading.terms import Sieve, Terms, has, until
from loopledger.reducers.review.reading.vocabulary import ANY_ID, words_of
from loopledger.reducers.sources import Source

# Where the final report stands among the iterations. An unnumbered fix stands just before it.
FINAL = 10**10
_DISPUTING = Sieve("disputed")
_REACH = 24


class Closings:
    """The step that closed each blocker of a run."""

    def __init__(self, index: FindingIndex) -> None:
        closed = (e for e in index.distinct() if e.status != "active" and e.severity != "P2")
        self._index = index
        self._steps = {e: s for e in closed for s in e.transitions if s.change == e.status}
        self._latest = max(map(_iteration, self._steps.values()), default=FINAL + 1)

    def are_disputed(self, text: str, at: Source, iteration: int, within: str | None) -> bool:
        """What is said before a fix is history. What follows it and names it needs fewer words.

        A hint is not enough `within` a finding's own text, which may describe what was wrong.
        """
        ids = ANY_ID.findall(text[:TEXT_MAX]) or filter(None, [within])
        named = [entry for id in ids for entry in self._index.holders(id)]
        steps = {entry: self._steps[entry] for entry in named if entry in self._steps}
        fixed = [entry for entry, step in steps.items() if _is_fix_before(step, at, iteration)]
        since = min(map(_iteration, steps.values()), default=FINAL + 1) if named else self._latest
        if not (fixed or (since <= iteration and _DISPUTING.passes(text))):
            return False
        terms = line_terms(text[:TEXT_MAX])
        if not fixed:
            # `One question remains open`, in a later pass, is about no finding.
            is_other = not named and since < iteration and not has(terms, "noun", "severity")
            said = [n for n, term in enumerate(terms) if not (is_other and term.means("open"))]
            return _asserts(terms, said, "disputed") and not has(terms, "P2")
        # The words of its title say what was wrong, and not what is.
        told = frozenset[str]().union(*(words_of(title) for e in fixed for title in e.titles))
        said = [n for n, term in enumerate(terms) if not frozenset() < words_of(term.text) <= told]
        if any(entry.status == "active" for entry in named):
            said = [n for n in said if not terms[n].means("open", "hint")]
        is_hinted = within is None and (text.startswith("[ ]") or _hints(terms, said))
        return is_hinted or _asserts(terms, said, "disputed", "setback")


def _iteration(step: Transition) -> int:
    return step.iteration or FINAL - 1


def _is_fix_before(step: Transition, at: Source, iteration: int) -> bool:
    if (step.source.path, step.source.event) == (at.path, at.event):
        return step.change == "resolved" and (step.source.line or 0) < (at.line or 0)
    return step.change == "resolved" and _iteration(step) < iteration


def _hints(terms: Terms, said: list[int]) -> bool:
    """`Not really fixed`, or a `FAIL` or an `again` with no `as it should` after it."""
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
