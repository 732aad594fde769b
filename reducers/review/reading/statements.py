"""What a sentence says of a whole review: that nothing was found, or a verdict."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from loopledger.reducers.findings import Verdict
from loopledger.reducers.review.reading.terms import (
    Sieve,
    Term,
    Terms,
    has,
    is_label,
    past,
    terms_of,
    until,
    words_in,
)

_VERDICTS: tuple[Verdict, ...] = ("FAIL", "CONDITIONAL", "UNKNOWN", "PASS")
_REACH = 12
_REVIEW = re.compile("(?:(?:code|pr|re|final) )?review")
_WHOLE = re.compile("review|verdict|^$")
DENYING, VERDICTS = Sieve("denial"), Sieve(*_VERDICTS)
_FIXING = ("resolved", "dismissed", "excuse")
_MAY_FIX = Sieve(*_FIXING, but="routine")


class Said(NamedTuple):
    """A verdict is `named` if the text calls it one."""

    verdict: Verdict
    named: bool
    term: Term


def sentences(terms: Terms) -> Iterator[Terms]:
    return ([*run] for is_stop, run in groupby(terms, lambda t: t.means("stop")) if not is_stop)


def speaks_of_fixes(lines: Iterable[str]) -> bool:
    """Whether any line could say that a finding was fixed, withdrawn or lowered."""
    terms = (term for line in lines if _MAY_FIX.passes(line) for term in terms_of(line))
    return any(term.means(*_FIXING) and not term.means("routine") for term in terms)


def says_nothing(text: str) -> bool:
    return ("0" in text[:8] or DENYING.passes(text[:80])) and denies(terms_of(text[:200]))


def may_say_nothing(text: str) -> bool:
    """Whether it approves, or denies something in the words of a review and not of the code."""
    terms = terms_of(text[:200])
    denials = [at for at, term in enumerate(terms) if term.means("denial")]
    is_of_review = any(
        has(until(terms[at + 1 : at + 6], "stop", "comma"), "noun", "finds", "strong", "blocks")
        or (terms[at].means("nothing") and has(terms[at - 1 : at], "finds", "comma"))
        for at in denials
    )
    approves = any(term.means("PASS") and " " in term.text for term in terms)
    approves |= has(terms[:1], "all") and has(terms, "resolved") and not has(terms, "unknown")
    return (is_of_review or approves) and not has(terms, "if", "but", "colon", "attack")


def denies(terms: Terms) -> bool:
    """`None.`, `No new P1 findings` or `问题：无`. `No timeout on the socket` is a finding."""
    opened = past(terms, "symbol")
    label = until(opened[:3], "gap")
    value = opened[len(label) : _REACH]
    if value[1:] and has(value[:1], "gap") and has(label[-1:], "noun") and is_label(label):
        return denies(value)
    sentence = until(opened, "stop", "gap")
    said = words_in(sentence[:1] + until(sentence[1:], "scope"))
    if not (has(said, "denial") or has(said[:1], "zero")):
        return False
    others = [term for term in said if not term.means("denial", "filler", "number")]
    if has(said[:1], "none") and has(sentence[1:2], "comma"):
        return True
    if not any(t.means("noun", "change") or (t.severity and not t.means("vague")) for t in said):
        # `Nothing in this pass`, and not `Nothing in the handler checks the token`.
        is_compound = sentence[0].text.lower() == "no" and has(sentence[1:2], "scope")  # `No per-`.
        return not (others or is_compound) and (has(said, "none") or len(sentence) - len(said) <= 4)
    unknown = sum(not term.means("noun", "severity", "scale", "aspect") for term in others)
    is_framed = has(said[:1], "denial") and has(others[-1:], "noun")
    return unknown <= is_framed * (3 if has(said, "new", "level") else 1)


def only_denies(terms: Terms) -> bool:
    """`No problems are reported while the database is down` may be a finding all the same."""
    sentence = until(past(terms, "symbol"), "stop", "gap", "comma", "cause")
    rest = sentence[len(until(sentence, "scope")) :]
    said = (term.text.lower() for term in rest[1:])
    is_clause = has(rest, "is") and {"that", "which"}.isdisjoint(said) and not has(rest[:1], "and")
    return denies(terms) and not (is_clause and sum(t.means("unknown") for t in rest) > 2)


def is_denied(terms: Terms, at: int) -> bool:
    """Whether the clause denies or only supposes what stands at `at`."""
    before = until(reversed(terms[max(0, at - 2 * _REACH) : at]), "stop", "but")
    ends = ["gap"] if has((*before, *terms[at : at + 6]), "or") else ["gap", "comma"]
    clause = until((term for term in before if not term.means("star")), *ends)
    words = [
        t for t in clause if t.means("is") or not t.means("severity", "filler", "symbol", "noun")
    ]
    # A sign is denied only from next door, and `No auth check is a critical flaw` denies the check.
    near = words[: 1 if terms[at].means("mark") else 7]
    return has(clause, "if") or has(near, "nothing") or has(until(near, "is"), "denial", "zero")


def verdicts_in(terms: Terms, announced: bool = False) -> Iterator[Said]:
    """`announced` says that the line stands under a heading such as `Verdict`."""
    for at, term in enumerate(() if has(terms[:3], "legend") else terms):
        if not term.means(*_VERDICTS):
            continue
        before, after = terms[max(0, at - _REACH) : at][::-1], terms[at + 1 : at + _REACH]
        name, beside = past(before, "symbol", "is", "remain")[:1], (*before[:1], *after[:1])
        named = has(name, "verdict") or (announced and not name)
        label = " ".join(word.text.lower() for word in words_in(before)[::-1])
        named |= bool(_REVIEW.fullmatch(label)) and term.text.isupper() and not term.means("PASS")
        alone = not name and (term.text.isupper() or not words_in(after))
        set_off = not until(after, "symbol", "scope", "if") or term.text.isupper()
        is_meant = not term.means("loose") or (set_off and (named or has(name, "status") or alone))
        # `Overall` and `decision` may be unknown of anything.
        is_meant &= not term.means("UNKNOWN") or (named and bool(_WHOLE.search(label)))
        is_sign = term.means("symbol") and (has(after[:3], *_VERDICTS) or not named)
        is_past = has(until(before, "stop"), "past") or has((*before[:3], *beside), "becomes")
        explains = [t.text for t in beside] == ["(", ")"] and has(before[1:3], "P0", "P1")
        explains &= has(after[1:3], "colon")  # `Critical (blocks merge): 0`
        is_other = is_sign or is_past or explains or any(t.text == "/" for t in beside)
        if is_meant and not is_other and (verdict := _qualified(terms, at, until(after, "stop"))):
            yield Said(verdict, named, term)


def _qualified(terms: Terms, at: int, after: Terms) -> Verdict | None:
    """`Not approved`, `Ready to merge? No` and `Approve once it is fixed` are no approval."""
    term, denied = terms[at], is_denied(terms, at)
    answer = until(past(terms[at + 1 : at + 6], "symbol"), "symbol")
    refuted = [term.text.lower() for term in answer] in (["no"], ["none"], ["not", "yet"])
    if term.means(*_VERDICTS[:3]):
        return None if denied or refuted else next(v for v in _VERDICTS if term.means(v))
    refuted |= any(t.means("undone") for t in after[:3] if t.means("symbol"))
    refuted |= denied and has(words_in(terms[max(0, at - 3) : at])[-2:], "denial")
    if refuted and not term.means("loose"):
        return "FAIL"
    is_over = has(after[1:2], "number") and has(after[2:3], "round")  # `After two rounds`.
    awaits = not is_over and any(term.text.lower() == "after" for term in after[:1])
    if awaits or has(answer[:1], "CONDITIONAL"):
        return "CONDITIONAL"
    return None if denied or has(after[:4], "if") else "PASS"
