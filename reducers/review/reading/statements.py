"""What a sentence says of a whole review: that nothing was found, or a verdict."""

from collections.abc import Iterator
from itertools import dropwhile
from typing import NamedTuple

from loopledger.reducers.findings import Verdict
from loopledger.reducers.review.reading.terms import (
    END,
    Sieve,
    Term,
    Terms,
    has,
    terms_of,
    until,
    words_in,
)

_VERDICTS: tuple[Verdict, ...] = ("FAIL", "CONDITIONAL", "PASS")
_REACH = 12
DENYING, VERDICTS = Sieve("denial"), Sieve(*_VERDICTS)


class Said(NamedTuple):
    """A verdict is `named` if the text calls it one."""

    verdict: Verdict
    named: bool
    term: Term


def sentences(terms: Terms) -> Iterator[Terms]:
    start = 0
    for at, term in enumerate((*terms, END)):
        if "stop" in term.meanings:
            yield terms[start:at]
            start = at + 1


def says_nothing(text: str) -> bool:
    return ("0" in text[:8] or DENYING.passes(text[:80])) and denies(terms_of(text[:200]))


def denies(terms: Terms) -> bool:
    """`None.`, `No new P1 findings` or `问题：无`. `No timeout on the socket` is a finding."""
    opened = list(dropwhile(lambda term: term.means("symbol"), terms))
    if len(opened) > 2 and opened[0].means("noun") and opened[1].means("gap"):
        return denies(opened[1:_REACH])
    sentence = until(opened, "stop", "gap")
    said = words_in(sentence[:1] + until(sentence[1:], "scope"))
    if not has(said, "denial") and not (said and said[0].number == 0):
        return False
    if said[0].means("none") and sentence[1:2] and sentence[1].text == ",":
        return True
    others = [term for term in said if not term.means("denial", "filler", "number")]
    named = [t for t in said if t.means("noun") or (t.severity and not t.means("vague"))]
    if not named and not any(term.text.lower() in ("fixes", "changes") for term in said):
        # `Nothing in this pass`, and not `Nothing in the handler checks the token`.
        return not others and (has(said, "none") or len(sentence) - len(said) <= 4)
    unknown = [term for term in others if not term.means("noun", "severity", "scale", "aspect")]
    last = next((t for t in reversed(said) if not t.means("filler", "denial")), END)
    spare = 3 if has(said, "new", "level") else 1
    return not unknown or (last.means("noun") and said[0].means("denial") and len(unknown) <= spare)


def is_denied(terms: Terms, at: int) -> bool:
    """Whether the clause denies or only supposes what stands at `at`."""
    before = until(reversed(terms[max(0, at - 2 * _REACH) : at]), "stop", "but")
    before = [term for term in before if term.text[0] != "*"]
    is_list = any(term.text.lower() in ("or", "nor") for term in (*before, *terms[at : at + 6]))
    # A sign is denied only from next door: `Refunds go out without a check 🔴` denies nothing.
    distance, is_predicate = 6 * terms[at].means("mark"), False
    for term in until(before, "gap"):
        if term.means("if"):
            return True
        if term.means("denial") or term.number == 0:
            # `No auth check is a critical flaw` denies the check.
            if distance <= 6 and (not is_predicate or term.text.lower() in ("none", "nothing")):
                return True
        elif term.text == "," and not is_list:
            break
        is_predicate |= term.means("is")
        distance += not term.means("severity", "filler", "symbol", "noun")
    return False


def verdicts_in(terms: Terms, announced: bool = False) -> Iterator[Said]:
    """`announced` says that the line stands under a heading such as `Verdict`."""
    for at, term in enumerate(terms):
        verdict = next((word for word in _VERDICTS if word in term.meanings), None)
        if verdict is None or has(terms[:3], "legend"):
            continue
        before, after = terms[max(0, at - _REACH) : at], terms[at + 1 : at + _REACH]
        opening = [t for t in before if not t.means("symbol", "is", "remain")]
        name, following = (END, *opening)[-1], (*after, END)[0]
        named = name.means("verdict") or (announced and not opening)
        alone = not opening and (term.text.isupper() or not words_in(after))
        set_off = following.means("symbol", "scope", "if") or term.text.isupper()
        if term.means("loose") and not (set_off and (named or name.means("status") or alone)):
            continue
        is_sign = term.means("symbol") and (has(after[:3], *_VERDICTS) or not named)
        choices = any(t.text == "/" for t in (*before[-1:], following))
        is_past = has(until(reversed(before), "stop"), "past")
        is_past |= has((*before[-3:], following), "becomes")
        if not (is_sign or choices or is_past) and (said := _qualified(verdict, terms, at)):
            yield Said(said, named, term)


def _qualified(verdict: Verdict, terms: Terms, at: int) -> Verdict | None:
    """`Not approved`, `Ready to merge? No` and `Approve once it is fixed` are no approval."""
    after, denied = until(terms[at + 1 : at + _REACH], "stop"), is_denied(terms, at)
    answer = until(dropwhile(lambda term: term.means("symbol"), terms[at + 1 : at + 6]), "symbol")
    refuted = [term.text.lower() for term in answer] in (["no"], ["none"], ["not", "yet"])
    refuted |= verdict == "PASS" and any(t.means("undone") for t in after[:3] if t.means("symbol"))
    if verdict != "PASS":
        return None if denied or refuted else verdict
    adjoins = denied and has(words_in(terms[max(0, at - 3) : at])[-2:], "denial")
    if (adjoins or refuted) and not terms[at].means("loose"):
        return "FAIL"
    if has(answer[:1], "CONDITIONAL") or any(term.text.lower() == "after" for term in after[:1]):
        return "CONDITIONAL"
    return None if denied or has(after[:4], "if") else "PASS"
