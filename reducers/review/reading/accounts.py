"""The alarms in a run's text that its findings do not account for, each as a doubt."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, takewhile
from math import inf
from typing import Any

from loopledger.reducers.deeploop.fields import snake, text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import LogRow, row_of
from loopledger.reducers.deeploop.wording import place
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import SEVERITIES, Severity
from loopledger.reducers.jsonlines import parse_objects
from loopledger.reducers.review.reading.alarm import (
    Mark,
    cites_line,
    holds_back,
    is_suspect,
    line_terms,
    marks_in,
)
from loopledger.reducers.review.reading.disputes import Closings, Stage
from loopledger.reducers.review.reading.document import Context, Document
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.mention import Mention
from loopledger.reducers.review.reading.objects import About, objects_in
from loopledger.reducers.review.reading.places import TEXT_MAX
from loopledger.reducers.review.reading.statements import (
    VERDICTS,
    Said,
    only_denies,
    verdicts_in,
)
from loopledger.reducers.review.reading.steps import numbered_rows
from loopledger.reducers.review.reading.terms import Sieve, Terms, has, is_label, terms_of, words_in
from loopledger.reducers.review.reading.vocabulary import (
    ANY_ID,
    id_key,
    is_named,
    shortened,
    spaced,
    words_of,
)
from loopledger.reducers.review.reading.words import KEYS
from loopledger.reducers.sources import Source, SourceFile

_ALARMING, _WORST = Sieve("P0", "P1", "cvss"), Sieve("P0", but="vague")
_ANOTHER, _BACKFIRES = Sieve("another"), Sieve("backfires")
_SEVERAL = re.compile(
    r"\b(?i:[2-9]|\d\d+|two|three|four|five|six)[ *x×][\w *`\[(]{0,24}P[01]s?\b(?!-)"
    r"|P[01]s?\b(?!-)[^\d]{0,20}(?:[2-9]|\d\d)"
)
_DOUBTS_MAX, _PASSAGE_LINES_MAX, _FINDING_LINES_MAX = 20, 60, 200
_OPEN = ("open", "recurs", "remain")
_OUTCOMES = ("result", "outcome", "gate")


@dataclass
class Accounts:
    """What the findings that were read account for. `gated` says that a gate explains a verdict.

    `rated_since` has the words of the lines that a later version of the text gives a severity.
    The worst finding that the run left `open` is `standing` too, unless a person has ruled on it.
    """

    folded: Folded
    gated: bool = False
    rated_since: Sequence[frozenset[str]] = ()

    def __post_init__(self) -> None:
        left = {s: n for s in SEVERITIES if (n := self.folded.active[s] + self.folded.missing[s])}
        self.open, self.closings = next(iter(left), "none"), Closings(self.folded.index)
        self.standing = next((s for s in left if left[s] > self.folded.ruled_off[s]), "none")
        # An open blocker accounts for any talk of a fix that failed.
        self.is_disputable = self.open > "P1" and bool(self.closings.steps)

    def had(self, severity: Severity) -> int:
        folded = self.folded
        return sum(folded.ever[s] + folded.missing[s] for s in SEVERITIES if s <= severity)

    def may_alarm(self, text: str) -> bool:
        """An open blocker accounts for all talk of its like, except for a count of more."""
        if self.standing > "P1":
            return _ALARMING.passes(text) or "[C-" in text or "[H-" in text
        is_counted = ("P0" in text or "P1" in text) and _SEVERAL.search(text)
        is_more = bool(is_counted) or _ANOTHER.passes(text)
        return is_more or (self.standing == "P1" and _WORST.passes(text))

    def was_raised_as(self, mention: Mention) -> bool:
        """Whether another mention raised a finding under this very title."""
        raised = (entry.first for entry in self.folded.index.alike(mention.title))
        return any(one is not mention and one.title == mention.title for one in raised)

    def follows_fixes(self, iteration: int) -> bool:
        return self.closings.latest < iteration < Stage.REPORT

    def precedes_fixes(self, iteration: int) -> bool:
        return Stage.UNKNOWN < iteration < self.closings.latest < Stage.REPORT

    def is_open(self, terms: Terms, topics: frozenset[str], iteration: int, last: bool) -> bool:
        """Whether it is new or listed as open after the fixes, or called open by the last word."""
        is_new = (a.means("new") and b.means("noun", "severity") for a, b in pairwise(terms))
        is_later = self.follows_fixes(iteration)
        is_open = last and (has(terms, *_OPEN) or not topics.isdisjoint(_OPEN))
        is_open |= is_later and "open" in topics
        is_open = is_open and not has(terms, "none", "resolved", "fixing")
        return is_open or (is_later and any(is_new))

    def for_verdict(self, said: Said, is_last: bool) -> bool:
        """Fixed findings account for an earlier verdict, and not for the last word.

        Where there were blockers, a last CONDITIONAL shows that one was wrongly read as gone.
        """
        is_loose = said.verdict == "CONDITIONAL" and not (is_last and said.named and self.had("P1"))
        least: Severity = "P2" if is_loose else "P1"
        is_over = not is_last and (self.had(least) > 0 or said.verdict == "UNKNOWN")
        explained = self.gated or self.open <= least or is_over
        return said.verdict == "PASS" or explained

    def for_mark(self, mark: Mark, text: str, cover: str, is_open: bool) -> bool:
        """A title must be that of a finding, unless one as severe as `cover` may be meant by it.

        No fixed finding accounts for what `is_open`.
        """
        is_missing = is_open and self.open > "P1" and mark.form != "mention"
        if is_missing or mark.least > self.had(mark.severity):
            return False
        if len(mark.title.split()) < 3 or cover <= mark.severity:
            return True
        index = self.folded.index
        return bool(index.named_in(text[:400]) or index.alike(mark.title))

    def names_a_fix(self, text: str) -> bool:
        index = self.folded.index
        return any(e in self.closings.steps for e in (*index.named_in(text), *index.alike(text)))


def document_doubts(
    document: Document, accounts: Accounts, stated: str, last: bool, iteration: int = Stage.UNKNOWN
) -> Iterator[Doubt]:
    """Its result is `stated` by a "row", the "run" or "nothing". It may be the `last` word.

    A document of no known `iteration` may be older than any fix, unless it records one.
    """
    if not iteration and any(m.closes and m.severity != "P2" for m in document.mentions):
        iteration = Stage.REPLACED
    file, end, seen = document.file, 0, Counter[str]()
    found = dict(_unaccounted(document, accounts, stated, last, iteration))
    verdicts = document.verdicts if accounts.open > "P1" else []
    for at, said in verdicts:
        heeded = said.named or not ("quiet" in at.topics or at.text.rstrip("*").endswith(":"))
        is_last = said is verdicts[-1][1] and (last or accounts.follows_fixes(iteration))
        is_last = last if said.verdict == "UNKNOWN" else is_last
        if heeded and not accounts.for_verdict(said, is_last):
            found[at.line.number] = _says(said)
    for count, number in enumerate(sorted(found), 1):
        if number > end:
            end = len(file.lines) if count >= _DOUBTS_MAX else _passage_end(file, number)
            text = "\n".join(file.lines[number - 1 : end])
            # The same words under another heading are another doubt.
            yield _doubt(file.source(number), found[number], text, "+" * seen[text])
            seen[text] += 1
    # A block of JSON counts as the text of its findings, though it may hold more.
    blocks = {m.end: m.source.line or 1 for m in document.mentions[::-1] if m.form == "json"}
    for end, first in blocks.items() if accounts.standing > "P1" else ():
        for one in parse_objects("\n".join(file.lines[first - 1 : end]), first):
            yield from row_doubts(row_of(one.fields or {}, file.source(one.line)), accounts, last)


def _unaccounted(
    document: Document, accounts: Accounts, stated: str, last: bool, iteration: int
) -> Iterator[tuple[int, str]]:
    """The less is known of a document's result, the more is heeded.

    Labels, counts and ratings always are. What looks like an unrated finding is unless the text
    gives a result of its own, and any strong word or talk of holding the work back is unless a row
    does either.
    """
    # By line, the finding whose text it is. The innermost comes last, and so wins.
    read: dict[int, Mention] = {}
    for one in (m for m in document.mentions if m.fate == "passed" or accounts.folded.has_read(m)):
        first = one.source.line or 0
        end = min(one.end, first + _FINDING_LINES_MAX) if one.wording or one.fate else first
        read |= dict.fromkeys(range(first, max(first, end) + 1), one)
    # A minor finding does not account for the `Critical` above it, unless it was rated down.
    titles = {one.source.line for one in read.values() if one.severity != "P2" or one.outcome}
    fixes = (m.source.line or 0 for m in document.mentions if m.closes and m.severity != "P2")
    first_fix = min(fixes, default=inf)
    known = accounts.open <= "P1" or stated == "run" or (stated == "row" and bool(read))
    known = known or document.is_clean
    lenient = known or stated == "row"
    sieve = accounts.may_alarm if document.mentions else _ALARMING.passes
    for at, below in zip(document.lines, (*document.lines[1:], None), strict=False):
        number, within = at.line.number, read.get(at.line.number)
        if accounts.is_disputable and _is_dispute(document, at, within, accounts, iteration):
            yield number, _disputes(at.text)
        is_title = within and within.source.line == number and within.severity != "P2"
        if within and within.weak and "open" in at.topics and accounts.follows_fixes(iteration):
            is_title = False  # A list of what is open may hold a blocker that was read as fixed.
        backfires = within is not None and within.closes and _blames_fix(at.text)
        within = None if backfires else within
        if is_title or (within and within.closes) or (known and not sieve(at.text)):
            continue
        if _is_quiet(at, terms := line_terms(at.text), stated) and not backfires:
            continue
        is_told = known or within or (accounts.precedes_fixes(iteration) and _is_verdict(terms))
        suspect = not is_told and is_suspect(at.line, terms, at.topics, not read)
        suspect |= not (lenient or within) and holds_back(terms)
        if suspect and not any(map(words_of(at.text).issubset, accounts.rated_since)):
            yield number, f"may be a finding without a severity ({shortened(at.text, 70)!r})"
        names = at.line.kind == "heading" and is_label(terms) and not has(terms, "number")
        names = names or at.text.rstrip("*").endswith(":")
        if below and names and only_denies(line_terms(below.text[:200])):
            continue
        is_open = backfires or accounts.is_open(terms, at.topics, iteration, last)
        is_own = within and not (at.line.marker and cites_line(at.line))
        cover = accounts.open if is_own else accounts.standing if document.mentions else "none"
        for mark in marks_in(terms, at.line):
            if mark.bare:
                mark = _under(mark, at, below, below is not None and below.line.number in titles)
            # In a finding's own text, only a label, a strong word or an upgrade counts.
            is_item = mark.form == "label" and not has(terms[:3], "impact")
            is_reason = mark.title.startswith("because ")  # Why it is rated as it is.
            is_item &= not (is_reason and within and (within.severity or "P2") <= mark.severity)
            rates = mark.form == "rating" or has(terms[:3], "cvss")
            is_item |= rates and mark.term.rank == 1 and mark.term.means("strong")
            is_item |= rates and has(terms, "upgraded") and not has(terms, "if", "hedge", "past")
            heeded = mark.least and (is_item if within else mark.form != "mention" or not lenient)
            # What is rated below the fixes is another finding, unless it is named as one of them.
            is_more = mark.form == "rating" and number > first_fix and not (within or mark.definite)
            is_more = is_more and not accounts.names_a_fix(_sentence_of(mark, at.text))
            if heeded and not accounts.for_mark(mark, at.text, cover, is_open or is_more):
                yield number, _speaks_of(mark, at.text)
                break


def _is_verdict(terms: Terms) -> bool:
    """And little more, as `Final review verdict: FAIL` is."""
    is_short = sum(term.means("unknown") for term in terms) <= 2
    return has(terms, "verdict") and is_short and not has(terms, "harm")


def _blames_fix(text: str) -> bool:
    """The text of a closed finding is history, but for the harm that its fix does."""
    terms = terms_of(text) if _BACKFIRES.passes(text) else ()
    return any(
        t.means("backfires") and has(terms[at : at + 4], "P0", "P1") for at, t in enumerate(terms)
    )


def _is_dispute(
    document: Document, at: Context, within: Mention | None, accounts: Accounts, iteration: int
) -> bool:
    """A heading such as `Still open` leaves it to the items below."""
    if at.line.kind == "heading" or (within and not (within.closes or within.weak)):
        return False
    about, text = None, at.text
    if within and within.title in text and accounts.was_raised_as(within):
        text = text.replace(within.title, "")  # It may say what was wrong in a dispute's words.
    if within and (within.closes or not accounts.folded.index.named_in(at.text[:TEXT_MAX])):
        about = within.alias or ""
    source = document.file.source(at.line.number)
    return accounts.closings.are_disputed(text, source, iteration, about)


def _is_quiet(at: Context, terms: Terms, stated: str) -> bool:
    """Whether its heading lists no open finding, and the line does not say otherwise."""
    is_open = has(terms, "recurs", "undone", "put_off") or has(terms[:2], "new")
    if "past" in at.topics:
        is_open |= stated == "nothing" or has(terms, "upheld")
    if "praise" in at.topics:
        is_open |= has(terms[:2], "strong") or has(terms, "but")
    if "legend" in at.topics:
        return not cites_line(at.line)
    return "quiet" in at.topics and not is_open


def _under(mark: Mark, at: Context, below: Context | None, is_read: bool) -> Mark:
    """A label on a line of its own is about what stands below it, if anything does."""
    if below is None:
        return mark._replace(least=int(at.line.kind not in ("heading", "item")))
    terms, line = line_terms(below.text[:200]), below.line
    closes = line.kind == at.line.kind == "heading" and line.marker <= at.line.marker
    if is_read or closes or not words_in(terms) or only_denies(terms) or is_label(terms):
        return mark._replace(least=0)
    return mark._replace(title="" if line.kind in ("heading", "row") else below.text[:200])


def _passage_end(file: SourceFile, number: int) -> int:
    """A heading's passage runs to the next one that is no deeper; any other to a blank line."""
    first, *rest = file.lines[number - 1 : number + _PASSAGE_LINES_MAX]
    depth = len(first) - len(first.lstrip("#"))
    ends = re.compile(rf"#{{1,{depth}}}(?!#)" if depth else r"\s*$")
    return number + len(list(takewhile(lambda line: not ends.match(line), rest)))


def row_doubts(row: LogRow, accounts: Accounts, last: bool) -> Iterator[Doubt]:
    about, number = text_of(row.fields, *KEYS["id"])[:80], row.number or 0
    for text in () if row.role == "config" or _is_no_result(row.name) else _texts(row.fields):
        named = f"{text} {about}"
        may_dispute = accounts.is_disputable and ANY_ID.search(named[:TEXT_MAX])
        if may_dispute and accounts.closings.are_disputed(named, row.source, number, None):
            yield _doubt(row.source, _disputes(text), text)
        elif accounts.may_alarm(text) or (accounts.open > "P1" and VERDICTS.passes(text)):
            terms = line_terms(text)
            marks = (mark for mark in marks_in(terms) if mark.form != "mention")
            verdicts = (s for s in verdicts_in(terms) if s.named or not s.term.means("loose"))
            is_open = accounts.is_open(terms, frozenset(), number, last)
            is_upheld = text.startswith("[") and has(terms[-2:], "upheld")
            is_open |= is_upheld and accounts.follows_fixes(number)
            marks = (m for m in marks if not accounts.for_mark(m, text, accounts.standing, is_open))
            whys = [_speaks_of(mark, text) for mark in marks]
            whys += [_says(said) for said in verdicts if not accounts.for_verdict(said, last)]
            yield from (_doubt(row.source, why, text) for why in whys[:1])


def check_doubts(log: Log, accounts: Accounts) -> Iterator[Doubt]:
    """What an object says against a fix stands until a later one of its name passes it."""
    failed: dict[tuple[str, str], tuple[int, Doubt]] = {}
    # A delta's copy of a row is no later than that row.
    copies = {r.source for i in log.iterations for r in i.deltas if r.fields == i.rows[-1].fields}
    for number, row in numbered_rows(log):
        if row.source in copies:
            continue
        for about, alias, passes in _checks_of_fixes(row, number, accounts.closings):
            key = about.name, id_key(alias)
            if passes is False:
                text = f"{alias}: {about.text}"
                failed[key] = number, _doubt(row.source, _disputes(text), text, str(number))
            elif passes and key in failed and failed[key][0] < number:
                del failed[key]
    return (doubt for _, doubt in failed.values())


def _checks_of_fixes(
    row: LogRow, number: int, closings: Closings
) -> Iterator[tuple[About, str, bool | None]]:
    """An object with a title is a finding, whose status has been read."""
    for about in (about for about in objects_in(row) if "title" not in about.fields):
        if fixed := [one for one in about.ids if closings.was_fixed(one, row.source, number)]:
            texts = _texts(about.fields)
            is_disputed = any(closings.are_disputed(t, row.source, number, fixed[0]) for t in texts)
            yield from ((about, alias, False if is_disputed else about.passes) for alias in fixed)


def _texts(fields: dict[str, Any], outer: str = "") -> Iterator[str]:
    """A row as lines of `key: value`. An object with a severity is one labelled line."""
    if severity := text_of(fields, "finalSeverity", "severity", "priority"):
        about = (text_of(fields, *keys) for keys in (("id", "findingId"), ("title", "claim")))
        yield f"[{severity}] {' '.join(about)} ({text_of(fields, *KEYS['status'])})"
        if "type" not in fields or "finding" in str(fields["type"]):
            return
    for key, value in fields.items():
        name = spaced(key)
        for item in () if _is_no_result(key) else value if type(value) is list else (value,):
            if type(item) is dict:
                yield from _texts(item, name)
            elif type(item) is str and name in _OUTCOMES and outer in ("", "verdict"):
                yield f"verdict: {item}"
            elif type(item) is str and name == "level" and outer:
                yield f"severity: {item}"
            elif type(item) is str and key.lower() != "status":
                yield f"{outer if name in ('title', 'description') else name}: {item}"
            elif item is False and not outer and has(terms_of(name), "PASS"):
                yield "verdict: failed"
            elif item is False or (type(item) in (bool, int) and item):
                # Counts are weighed elsewhere, so here they only say that there is one.
                state = "open " * has(terms_of(outer), *_OPEN)
                yield f"{state}{name}: {1 if item else 'no'}"


@lru_cache(maxsize=1024)
def _is_no_result(key: str) -> bool:
    name = snake(key[:80])
    return is_named(name, "no result") or has(terms_of(name), "quiet", "past", "fixing")


def _sentence_of(mark: Mark, text: str) -> str:
    """The word may also stand earlier in the text, where it raises no alarm."""
    parts = text[:TEXT_MAX].split(". ")
    alarming = (part for part in parts if mark.term in (m.term for m in marks_in(line_terms(part))))
    return next(alarming, "")


def _speaks_of(mark: Mark, text: str) -> str:
    at = max(0, text.find(mark.term.text, text.find(_sentence_of(mark, text))) - 30)
    quote = shortened(" ".join(text[at : at + 200].split()[bool(at) :]), 80)
    return f"speaks of a {mark.term.severity} that no finding accounts for ({quote!r})"


def _disputes(text: str) -> str:
    return f"disputes a fix, yet no blocker is open ({shortened(text, 70)!r})"


def _says(said: Said) -> str:
    verb = "withholds" if said.term.means("PASS") else "says"
    return f"{verb} {said.term.text!r}, but no open P0 or P1 was read"


def _doubt(source: Source, why: str, text: str, about: str = "") -> Doubt:
    return Doubt.of("passage", f"{place(source)} {why}", source, text, about)
