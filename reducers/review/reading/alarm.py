"""The alarm: words in a line that assert a blocker, in whatever shape they stand.

It knows nothing of where findings belong. What it finds is never a finding, only a reason not to
pass, unless the findings that were read account for it.
"""

import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from typing import Literal, NamedTuple

from loopledger.reducers.findings import Severity
from loopledger.reducers.markdown import Line
from loopledger.reducers.review.reading.places import place_in
from loopledger.reducers.review.reading.statements import (
    VERDICTS,
    denies,
    is_denied,
    only_denies,
    sentences,
)
from loopledger.reducers.review.reading.terms import (
    END,
    Term,
    Terms,
    has,
    is_label,
    label_at_start,
    past,
    terms_of,
    until,
    words_in,
)
from loopledger.reducers.review.reading.vocabulary import ID, severity_of_id
from loopledger.reducers.review.reading.words import INITIALS

_REACH, _TERMS_MAX = 32, 256
_OPENERS = ("symbol", "aside", "noun", "severity", "all", "number", "remain")
_GONE = ("resolved", "dismissed")
_TASK = re.compile(r"(?:REQ|CHK)-|T\d")
_OPAQUE = re.compile(
    rf"`([^`]{{1,300}})`|\bhttps?://\S+|(?<![\w-])(?=[\w-]{{0,24}}P\d-)({ID})"
    r"|\b(?i:gpt)-[\w.-]{1,20} \(high\)"  # How hard the model was told to think.
    r"|(?<![\w-])(?:(?!(?:P|(?i:sev))-[012]\b)[A-Za-z]{1,12}-\d[\d.]{0,9}|T\d{3})\b"
)


class Mark(NamedTuple):
    """`severity` is the least that accounts for it, and `title` what a label is attached to.

    A `label` is set off, a `count` has a number, a `rating` is said of a defect in a sentence, and
    a `mention` is any other strong word. One that is `bare` has nothing else on its line, and
    one that is `definite`, as in `the critical bug`, is of a defect that the reader should know.
    """

    severity: Severity
    form: Literal["label", "count", "rating", "mention"]
    term: Term
    least: int = 1
    title: str = ""
    bare: bool = False
    definite: bool = False


def line_terms(line: str) -> Terms:
    """Code and addresses are not prose, and an id such as P0-7 is a label only before a title."""

    def shown(match: re.Match[str]) -> str:
        code, opening = match[1] or "", line[max(0, match.start() - 6) : match.start()].strip("* ")
        is_value = code.isupper() and opening[-1:] in ":|" and VERDICTS.passes(code)
        if is_value or (code.isalnum() and terms_of(code)[0].severity):
            return code
        if opening[-1:] == "[" and (word := INITIALS.get(match[0].rstrip("0123456789"))):
            return word
        after = line[match.end() : match.end() + 6].lstrip("*")
        if match[2] and (after[:1] == ":" or after[1:2] in tuple("—–-") or after.istitle()):
            return f"[{severity_of_id(match[2])}]"
        return " task " if _TASK.match(match[0]) else " code "

    return terms_of(_OPAQUE.sub(shown, line))


def marks_in(terms: Terms, line: Line | None = None) -> Iterator[Mark]:
    """`[High] Title`, `found two P0s` or `a critical flaw`, but not `P0=0` or `no blockers`."""
    is_task = any(term.text == "task" for term in words_in(terms[:4])[:1])
    for at, term in enumerate(() if is_task and not has(terms, "undone", "recurs") else terms):
        if term.means("P0", "P1") and _is_heeded(term, terms[max(0, at - 4) : at], line):
            start = max(0, at - _REACH)
            mark = _mark(terms[start : at + _REACH], at - start)
            if mark and line and mark.form == "mention" and _stands_out(terms, at, line):
                title = " ".join(t.text for t in words_in(terms[at + 1 : at + _REACH]))
                mark = mark._replace(form="label", title=title, bare=line.kind == "heading")
            yield from filter(None, [mark])


def _stands_out(terms: Terms, at: int, line: Line) -> bool:
    """A sign, or a word in a short heading, after `severity`, or ahead of a line's sentence."""
    if line.kind == "heading" and len(line.marker) > 1:
        return terms[at].means("symbol") or len(words_in(terms)) <= 3
    after = (*terms[at + 1 : at + 2], END)[0]
    ends = after.means("comma") or (after.means("unknown") and after.text.istitle())
    ends |= terms[at].text.isupper() and bool(place_in(*line.content.split()[1:2]))
    opens = ends and not past(terms[:at], "symbol", "scale")
    return opens or terms[at].means("symbol") or has(terms[at - 1 : at], "cvss")


def _is_heeded(term: Term, before: Terms, line: Line | None) -> bool:
    """A vague word counts as a `Severity`, or opening a heading, a tag or a citing line."""
    if term.means("undone") and term.means("symbol"):
        return not before
    if term.means("strong") or not term.means("vague") or has(words_in(before)[-1:], "cvss"):
        return True
    if line is None or len(before) > 3 or past(before, "symbol", "number"):
        return False
    return bool(before) or line.kind == "heading" or term.means("symbol") or cites_line(line)


def cites_line(line: Line) -> bool:
    return bool((cited := place_in(line.content)) and cited.line)


def is_suspect(line: Line, terms: Terms, topics: frozenset[str], alone: bool) -> bool:
    """Whether it looks like an unrated finding. Less will do in a text that lists no other."""
    is_excused = topics & {"recap", "recheck", "severity", "plan"} or line.kind == "heading"
    if is_excused or has(terms, "passed", "resolved"):
        return False
    is_comment = line.kind == "item" or ":" in line.content.partition(" ")[0]
    if is_comment and len(words_in(terms)) > 4 and cites_line(line):
        return True
    # `Severity: H`, `BUG: …`, what stands under `Problems`, or the name of an attack.
    set_off = has(terms[1:2], "gap") or any(term.text.isupper() for term in terms[:1])
    named = set_off and has(terms[:1], "cvss", "noun") and not has(terms, "P2")
    listed = (named or "noun" in topics) and (has(terms[:1], "cvss") or not is_label(terms))
    harms = (
        not is_denied(terms, at) for at, t in enumerate(terms[:200]) if t.means("attack", "FAIL")
    )
    is_bad = (alone and listed) or ((alone or line.kind == "item") and any(harms))
    return is_bad and not denies(terms[2 * named :])


def holds_back(terms: Terms) -> bool:
    """`Needs sorting before this goes in`, `it cannot reach production` or a bare `major`."""
    label = label_at_start(terms) if has(terms[:3], "P0", "P1") else ()  # That has been weighed.
    return any(
        _is_withheld(sentence, at) if term.means("ships") else _is_bare(sentence, at)
        for sentence in sentences(terms[len(label) : _TERMS_MAX])
        if not has(sentence, "P2")
        for at, term in enumerate(sentence)
        if term.means("ships", "P0", "P1")
    )


def _is_withheld(sentence: Terms, at: int) -> bool:
    """To deny that anything has to wait is to approve, and `is not in production` describes."""
    before = sentence[max(0, at - 5) : at]
    denials = sum(term.means("denial") for term in sentence[:at])
    if has(before, "waits"):
        return not (denials or has(before, "or"))
    is_refused = has(until(before[::-1], "comma", "gap")[:3], "refuses")
    return is_refused and denials == 1 and not has(before, "is")


def _is_bare(sentence: Terms, at: int) -> bool:
    term, before, after = sentence[at], sentence[:at][::-1], sentence[at + 1 :]
    is_alone = not until(after, "comma", "gap", "and", "weight", "enough")
    is_other = has(before[:5], "measure") or denies(after) or _is_closed(term, before, after)
    is_word = term.rank == 1 or term.text[1:].isdecimal()
    return is_word and is_alone and not (is_other or is_denied(sentence, at))


def _mark(terms: Terms, at: int) -> Mark | None:
    """`before` and `after` run outward from the phrase, such as `new high-severity issues`."""
    term, sides = terms[at], (terms[:at][::-1], terms[at + 1 :])
    sides = (sides[0], past(sides[1], "star")) if term.means("mark") else sides  # `🟠 **High:** 0`
    left, right = (until(label_at_start(side), "number", "gap", "stop", "comma") for side in sides)
    before, after, phrase = sides[0][len(left) :], sides[1][len(right) :], (*left, term, *right)
    # The word beside a mark says what it means, but `Major` alone would raise no alarm.
    near = terms[max(0, at - 3) : at + 4] if term.rank > 1 else ()
    beside = (t for t in near if not term.means("mark") or t.severity != "P1" or t.means("strong"))
    # An opening `Legend:` is said of the line, and any other such word of its sentence.
    sentence = (*until(sides[0], "stop"), term, *until(sides[1], "stop"))
    of_other = has(words_in(after)[:1], "task") or has((*terms[:3], *sentence), "legend")
    if of_other or any(t.severity and t.rank < 2 for t in beside) or _is_closed(term, *sides):
        return None
    # Any blocker accounts for a loose word, and `P0/P1 findings` may all be the lesser.
    loose = term.rank > 2 or term.means("blocks") or has(phrase, "P1")
    severity: Severity = "P1" if loose else "P0"
    rest = past(_past_aside(after), "gap")
    if (count := _count(before, after, () if has(right[-1:], "and", "is") else rest)) is not None:
        counted = count and not is_denied(terms, at - len(left) - has(before[:1], "number"))
        return Mark(severity, "count", term, count) if counted else _exception(term, after)
    set_off = _is_set_off(term, before, after)
    alike = (t for t in (terms if set_off else sentence) if t.severity and t.rank == term.rank)
    if len({t.severity for t in alike}) == 3:
        return None  # It names the scale.
    # `Critical issues were not found`, and the like in languages that deny last.
    clause = until(after, "symbol", "scope", "but")
    denied = has(clause[:1], "denial") and not past(clause, "denial", "filler")
    is_blank = not rest and any(term.text in "-–—" for term in after[1:])
    if denied or (set_off and (is_blank or only_denies(rest))):
        return _exception(term, after)
    if (set_off or term.means("symbol")) and _opens_label(term, phrase, before):
        title = past(rest, "symbol", "severity", "FAIL", "filler")
        others = title or len(label_at_start(before)) < len(before) or has(before[:6], "scale")
        words = " ".join(t.text for t in words_in(rest if title else before[::-1]))
        return Mark(severity, "label", term, 1, words, bare=not others)
    if is_denied(terms, at):
        return _exception(term, after)
    severity = severity if term.means("level") else "P1"  # Prose is loose with words.
    rates = _rates(term, phrase, before, after) or _stands_alone(term, sides, sentence)
    if rates or (term.means("strong") and has(terms, "recurs")):
        definite = any(word.text.lower() == "the" for word in left)
        return Mark(severity, "rating", term, 1 + has(before[:1], "another"), definite=definite)
    return Mark(severity, "mention", term) if term.means("strong") or has(left, "cvss") else None


def _exception(term: Term, after: Terms) -> Mark | None:
    """`No blockers except the leak` asserts one, unless that is minor or known."""
    sentence = until(after, "stop")
    excepted = sentence[len(until(sentence, "except")) :]
    return Mark("P1", "rating", term) if excepted and not has(excepted, "P2", "past") else None


def _past_aside(after: Terms) -> Terms:
    """What follows the `(must fix)` of `Critical (must fix): none`."""
    aside = list(takewhile(lambda term: term.text != ")", after))
    is_aside = aside and aside[0].text == "(" and has(aside, "severity", "FAIL")
    return after[len(aside) + 1 :] if is_aside else after


def _count(before: Terms, after: Terms, rest: Terms) -> int | None:
    """`P1: 3` outranks `3 P1`, which outranks `P1 | 3`."""
    has_unit = any(term.means("unknown") or term.text == "%" for term in rest[1:2])
    following = rest[0].number if rest and not has_unit else None
    if following is not None and has(after[:3], "colon"):
        return following
    opened = list(dropwhile(lambda term: term.text in ("**", "*", "(", "[", "x", "×"), before))
    return opened[0].number if opened and opened[0].number is not None else following


def _is_set_off(term: Term, before: Terms, after: Terms) -> bool:
    """By punctuation, by capitals, or as a value: what follows `severity=critical` is anything."""
    is_value = has(before[:1], "gap") and has(before[1:2], "cvss")
    is_value |= has(before[:1], "colon") and has(after[:1], "comma", "cause")
    is_tag = term.text.isupper() or has(before[1:2], "noun")  # `issue (blocking, security)`
    is_tag = is_tag and not has(after[1:2], "severity")
    is_value |= is_tag and has(before[:1], "gap") and has(after[:1], "comma")
    shouted = term.text.isupper() and term.rank in (1, 4) and not words_in(before)
    return is_value or shouted or not until(after, "gap", "stop")


def _opens_label(term: Term, phrase: Terms, before: Terms) -> bool:
    """`Confidence: high` is no label, though `Risk: high` and `Anything: P0` are."""
    edge, names = (*past(before, "star"), END)[0], words_in(before)
    if has(names[:2], "measure") or until(before, "gap", "stop", "mark", "vague"):
        return False
    is_value = edge.text in (":", "=", "|") and past(names, "number")
    named = term.means("strong") or has(names[:2], "scale") or has(phrase, "scale", "noun")
    return named or (edge.means("symbol") and not is_value)


def _rates(term: Term, phrase: Terms, before: Terms, after: Terms) -> bool:
    """`a serious bug`, `a critical SQL injection`, `this is a P0` or `must be fixed`."""
    if term.means("demand") or has(phrase, "noun") or (has(phrase, "scale") and has(phrase, "is")):
        return True
    is_put = any(t.text in ("to", "it") or t.means("scope", "worse") for t in before[:1])
    if has(before[:6], "worse") and (is_put or term.means("level")):
        return True
    if term.means("level"):
        return has(phrase, "is", "remain") or has(before[:1], "article")
    if has(phrase, "weight"):
        return True
    harms = has(until(after[:3], "stop", "gap", "scope"), "noun", "harm") or has(before[:1], "harm")
    if term.means("strong"):
        return harms or (has(phrase, "is") and not until(after[:1], "symbol", "and"))
    return (harms or has(phrase, "scale")) and has(before[:1], "article")


def _stands_alone(term: Term, sides: tuple[Terms, Terms], sentence: Terms) -> bool:
    """`We settled on high` or `two problems, both major`, where it describes no other word.

    Inside a sentence, a capital shows as much: `we place it in the High band`.
    """
    left, right = ((*side[:1], END)[0] for side in sides)
    is_said = has(sentence, "weight", "rates") or (left.means("all") and has(sides[0], "noun"))
    is_said |= left.text in ("on", "as", "at") and not has(sentence, "measure")
    is_alone = right.means("stop", "comma", "and", "rates")
    is_name = term.text.isascii() and term.text.istitle() and left.text.islower()
    is_name = is_name and not (right.text.istitle() or has(sentence, "measure"))
    return ((is_said and is_alone) or is_name) and term.rank == 1 and not term.means("strong")


def _is_closed(mark: Term, before: Terms, after: Terms) -> bool:
    """Whether its sentence calls it past, fixed or checked, and takes none of that back."""
    before, after = until(before, "stop", "but"), until(after, "stop", "but")
    sentence = (END, *before[::-1], mark, *after, END)
    remains = len(after) < 4 and has(after[-1:], "remain", "upheld")
    # `One of two P0s is fixed`, and `two P0s, one fixed`.
    beside = (*before[:1], *after[:2])
    found = next((term.number for term in beside if term.number), 0)
    parts = zip(after, after[1:], after[2:], strict=False)
    fixed = [
        n.number or 0
        for a, n, b in parts
        if a.means("symbol", "and") and n.means("number") and b.means(*_GONE)
    ]
    is_part = (has(before, "of") and has(before, "number")) or sum(fixed or [found]) < found
    awaits = has(until(after, *_GONE, "passed"), "if") and has(after, *_GONE, "passed")
    if remains or is_part or awaits or has(sentence, "recurs", "undone", "new", "put_off"):
        return False
    closing = _GONE if has(beside, "number") else (*_GONE, "passed")
    is_past = has(words_in(until(before, "gap"))[:4], "past", "fixing", "task")
    is_past = is_past and not any(term.text == "to" for term in before[:1])  # Lowered to P1.
    is_past |= has(after[:1], "becomes") and has(after[1:2], "P2")
    return is_past or any(
        term.means("symbol") or (opener.means(*_OPENERS) and closer.means("symbol", "scope"))
        for opener, term, closer in zip(sentence, sentence[1:], sentence[2:], strict=False)
        if term.means(*closing)
    )
