"""The alarm: words in a line that assert a blocker, in whatever shape they stand.

It knows nothing of where findings belong. What it finds is never a finding, only a reason not to
pass, unless the findings that were read account for it.
"""

import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from typing import Literal, NamedTuple

from loopledger.reducers.findings import Severity
from loopledger.reducers.review.reading.statements import denies, is_denied
from loopledger.reducers.review.reading.terms import (
    END,
    Term,
    Terms,
    has,
    label_at_start,
    label_rating,
    terms_of,
    until,
    words_in,
)
from loopledger.reducers.review.reading.vocabulary import ID, severity_of_id

_REACH = 16
_TASK = re.compile(r"(?:REQ|CHK)-|T\d")
_OPAQUE = re.compile(
    rf"`([^`]{{1,300}})`|\bhttps?://\S+|(?<![\w-])(?=[\w-]{{0,24}}P\d-)({ID})"
    r"|(?<![\w-])(?:[A-Za-z]{1,12}-\d[\d.]{0,9}|T\d{3})\b"
)

# A `label` is set off, a `count` has a number, a `rating` is said of a defect in a sentence, and
# a `mention` is any other strong word.
Form = Literal["label", "count", "rating", "mention"]


class Mark(NamedTuple):
    """`title` is what a label is attached to. One that is `bare` has nothing else on its line."""

    severity: Severity
    form: Form
    term: Term
    least: int = 1
    title: str = ""
    bare: bool = False


def line_terms(line: str) -> Terms:
    """Code and addresses are not prose, and an id such as P0-7 is a label only before a title."""

    def shown(match: re.Match[str]) -> str:
        if match[1] and len(match[1]) < 12 and "-" not in match[1] and label_rating(match[1]):
            return match[1]
        after = line[match.end() : match.end() + 6].lstrip("*")
        titled = match[2] and (after[:1] == ":" or after[1:2] in tuple("—–-") or after.istitle())
        return (
            f"[{severity_of_id(match[2])}]"
            if titled
            else " task "
            if _TASK.match(match[0])
            else " code "
        )

    return terms_of(_OPAQUE.sub(shown, line))


def marks_in(terms: Terms) -> Iterator[Mark]:
    """`[High] Title`, `found two P0s` or `a critical flaw`, but not `P0=0` or `no blockers`."""
    is_task = any(term.text == "task" for term in words_in(terms[:4])[:1])
    for at, term in enumerate(() if is_task and not has(terms, "undone", "recurs") else terms):
        if term.means("P0", "P1") and _is_heeded(term, terms[max(0, at - 4) : at]):
            start = max(0, at - 2 * _REACH)
            if mark := _mark(terms[start : at + 2 * _REACH], at - start):
                yield mark


def _is_heeded(term: Term, before: Terms) -> bool:
    """A vague word counts only as the value of `Severity`, and a cross only before a sentence."""
    if term.means("undone") and term.means("symbol"):
        return not before
    return term.means("strong") or not term.means("vague") or has(words_in(before)[-1:], "cvss")


def _mark(terms: Terms, at: int) -> Mark | None:
    term = terms[at]
    severity = term.severity or "P0"
    left, right = _phrase(terms[:at][::-1]), _phrase(terms[at + 1 :])
    before, after = terms[: at - len(left)][::-1], terms[at + 1 + len(right) :]
    phrase = (*left, term, *right)
    if has(words_in(after)[:1], "task") or has(after[:1], "becomes") or has(terms, "legend"):
        return None
    if term.means("mark", "demand") and any(
        t.severity and t.rank < 2 for t in terms[max(0, at - 3) : at + 4]
    ):
        return None  # The word beside it says what it means.
    if term.means("level") and any(t.means("level") and t.severity != severity for t in phrase):
        severity = "P1"  # `P0/P1 findings` may all be the lesser.
    if has(phrase, "denial") or _is_closed(terms, at):
        return None
    rest = list(dropwhile(lambda t: t.means("gap"), _past_aside(after)))
    if (count := _count(before, after, () if has(right[-1:], "and", "is") else rest)) is not None:
        counted = count and not is_denied(terms, at - len(left) - has(before[:1], "number"))
        return Mark(severity, "count", term, count) if counted else None
    if len({t.severity for t in terms if t.severity and t.rank == term.rank}) == 3:
        return None  # It names the scale.
    # What follows `severity=critical` may be anything.
    assigned = has(before[:1], "gap") and any(t.text.lower() == "severity" for t in before[:2])
    assigned |= [t.text for t in (*before[:1], *after[:1])] == [":", ","]
    shouted = term.text.isupper() and term.rank == 1 and not words_in(before)
    set_off = assigned or shouted or (after[0] if after else END).means("gap", "stop")
    if (set_off and denies(rest)) or _is_denied_after(after):
        return None
    if (set_off or term.means("symbol")) and _opens_label(term, phrase, before):
        title = [t for t in words_in(rest) if not t.means("severity", "FAIL", "filler")]
        others = title or len(label_at_start(before)) < len(before)
        bare = not others and not has(before[:3], "scale")
        words = words_in(rest if title else before[::-1])
        return Mark(severity, "label", term, 1, " ".join(t.text for t in words), bare)
    if is_denied(terms, at):
        return None
    if _rates(term, phrase, before, after):
        return Mark(severity, "rating", term)
    return Mark(severity, "mention", term) if term.means("strong") else None


def _phrase(beside: Terms) -> Terms:
    """The neighbours that belong with a severity, as in `new high-severity security issues`."""
    return list(
        takewhile(
            lambda t: not t.means("number", "gap", "stop") and t.text != ",", label_at_start(beside)
        )
    )


def _past_aside(after: Terms) -> Terms:
    """What follows the `(must fix)` of `Critical (must fix): none`."""
    aside = list(takewhile(lambda term: term.text != ")", after))
    is_aside = aside[:1] and aside[0].text == "(" and has(aside, "severity", "FAIL")
    return after[len(aside) + 1 :] if is_aside else after


def _count(before: Terms, after: Terms, rest: Terms) -> int | None:
    """`P1: 3` outranks `3 P1`, which outranks `P1 | 3`."""
    following = rest[0].number if rest and not has(rest[1:2], "unknown") else None
    if following is not None and any(t.text in ":=" for t in after[:3]):
        return following
    opened = list(dropwhile(lambda term: term.text in ("**", "*", "(", "[", "x", "×"), before))
    if opened and opened[0].number is not None:
        of_other = len(opened) > 1 and opened[1].text.lower() in ("phase", "iteration", "round")
        return following if of_other else opened[0].number
    return following


def _opens_label(term: Term, phrase: Terms, before: Terms) -> bool:
    """`Confidence: high` is no label, though `Risk: high` and `Anything: P0` are."""
    opened = list(dropwhile(lambda t: t.text[0] == "*", before))
    edge = opened[0] if opened else END
    if has(words_in(before)[:2], "measure") or not (before[0] if before else END).means(
        "gap", "stop"
    ):
        return False
    if term.means("strong"):
        return True
    named = has(words_in(before)[:2], "scale") or has(phrase, "scale", "noun")
    if edge.text in (":", "=", "|") and any(not t.means("number") for t in words_in(before)):
        return named
    return not (opened and has(before[:1], "gap") and not edge.means("symbol")) or named


def _rates(term: Term, phrase: Terms, before: Terms, after: Terms) -> bool:
    """`a serious bug`, `a critical SQL injection`, `this is a P0` or `must be fixed`."""
    if term.means("demand") or has(phrase, "noun") or (has(phrase, "scale") and has(phrase, "is")):
        return True
    if term.means("level"):
        return has(phrase, "is", "article") or has(before[:1], "article")
    near = until(after[:3], "stop", "gap", "scope")
    harms = has(near, "noun", "harm") or has(before[:1], "harm")
    if term.means("strong"):
        return harms or (has(phrase, "is") and not until(after[:1], "symbol", "and"))
    return (harms or has(phrase, "scale")) and has(before[:1], "article")


def _is_denied_after(after: Terms) -> bool:
    """`Critical issues were not found`, and the like in languages that deny last."""
    clause = until(after[:_REACH], "symbol", "scope")
    return has(clause[:1], "denial") and all(t.means("denial", "filler") for t in clause)


def _is_closed(terms: Terms, at: int) -> bool:
    """Whether its sentence calls it past, fixed or checked, and takes none of that back."""
    before = until(reversed(terms[:at]), "stop", "but")
    after = until(terms[at + 1 :], "stop", "but")
    if has((*before, *after), "recurs", "undone", "new"):
        return False
    if has(words_in(until(before, "gap"))[:4], "past", "fixing", "task") or has(
        before[:5], "becomes"
    ):
        return True
    for index, term in enumerate(terms[at - len(before) : at + 1 + len(after)], at - len(before)):
        if term.means("resolved", "dismissed", "passed"):
            opener, closer = (
                terms[index - 1] if index else END,
                (*terms[index + 1 : index + 2], END)[0],
            )
            stated = opener.means("symbol", "aside", "noun", "severity", "all", "number")
            if term.means("symbol") or (stated and closer.means("symbol", "scope")):
                return True
    return False
