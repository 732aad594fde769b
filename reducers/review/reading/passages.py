"""Passages of a document or a row that raise the alarm, and that no finding accounts for."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

import msgspec

from loopledger.reducers.deeploop.fields import snake, text_of
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.deeploop.wording import place
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import SEVERITIES, Severity
from loopledger.reducers.markdown import Line, plain_markup, scan, split_row
from loopledger.reducers.review.reading.alarm import Mark, line_terms, marks_in
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.mention import Mention, Strength
from loopledger.reducers.review.reading.sections import name_of
from loopledger.reducers.review.reading.statements import (
    DENYING,
    Said,
    denies,
    sentences,
    verdicts_in,
)
from loopledger.reducers.review.reading.terms import Sieve, Terms, has, is_label, terms_of, words_in
from loopledger.reducers.review.reading.vocabulary import ANY_ID, place_in, shortened
from loopledger.reducers.review.reading.words import NUMBERS
from loopledger.reducers.sources import Source, SourceFile

_ALARMING = Sieve("P0", "P1", "cvss", but="vague")
_WORST, _VERDICTS = Sieve("P0", but="vague"), Sieve("FAIL", "CONDITIONAL", "PASS")
_COUNTED = re.compile(
    rf"\b(?:[2-9]|\d\d+|{'|'.join(NUMBERS[2:])})[ *x×][\w *`\[(]{{0,24}}P[01]s?\b(?!-)"
    r"|P[01]s?\b(?!-)[^\d]{0,20}(?:[2-9]|\d\d)",
    re.IGNORECASE,
)
_DOUBTS_MAX, _PASSAGE_LINES_MAX, _RESEMBLES = 20, 60, 0.35
# Rows and keys that hold instructions, checks and the loop's own control, and not results.
_NOT_RESULTS = re.compile(
    r"focus|topic|target|prompt|scope|policy|rule|criteri|known|graph|check|next|config|threshold"
    r"|blocked_stop|blocked_by|gate_results|replay|files|trigger|search|counterevidence|alternative"
)


class Context(msgspec.Struct, frozen=True):
    """A line as the alarm reads it, and the meanings in the headings above it."""

    line: Line
    text: str
    topics: frozenset[str]
    announced: bool


class Document:
    """A file of prose, with what it says of itself."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.lines = list(_in_context(file)) if file.is_text else []

    @cached_property
    def verdicts(self) -> list[tuple[Context, Said]]:
        heeded = (at for at in self.lines if _VERDICTS.passes(at.text))
        return [
            (at, said)
            for at in heeded
            for said in verdicts_in(line_terms(at.text), at.announced)
            if "legend" not in at.topics and (said.named or at.text[0] != "|")
            if "quiet" not in at.topics or at.text[0] != "|"
        ]

    @cached_property
    def is_clean(self) -> bool:
        """Whether it approves, or says that it found nothing, of the whole and not of a part."""
        if any(said.verdict == "PASS" and _is_general(at, said) for at, said in self.verdicts):
            return True
        general = (at for at in self.lines if at.topics & {"top", "noun", "recap", "P1"})
        return any(_says_clean(at) for at in general if "0" in at.text or DENYING.passes(at.text))


def _is_general(at: Context, said: Said) -> bool:
    if said.named or has(line_terms(at.text), "but"):
        return said.named
    is_status = at.text.lower().replace("*", "") in ("status: clean", "status: pass")
    is_plain = is_status or not said.term.means("loose")
    return is_plain and bool(at.topics & {"top", "recap", "last"})


def _says_clean(at: Context) -> bool:
    terms = line_terms(at.text[:400])
    for sentence in sentences(terms) if not has(terms, "but") else ():
        label = list(
            takewhile(lambda term: not term.means("denial") and term.number != 0, sentence)
        )
        counts_none = is_label(sentence) and any(term.number == 0 for term in sentence)
        if not (
            counts_none or denies(sentence) or (is_label(label) and denies(sentence[len(label) :]))
        ):
            continue
        named = {meaning for term in sentence for meaning in term.meanings}
        named = named if named & {"noun", "severity"} else named | at.topics
        # To deny only the worst, or only one aspect, leaves the rest unsaid.
        partial = (
            "P2" in named or "aspect" in named or ("P0" in named and "block" not in at.text.lower())
        )
        if "P1" in named or ("noun" in named and not partial) or ("P0" in named and not partial):
            return True
    return False


def _in_context(file: SourceFile) -> Iterator[Context]:
    lines = [line for line in scan(plain_markup(file.lines), read_code=True) if line.content]
    stack: list[tuple[int, frozenset[str]]] = []
    header: list[str] = []
    topics, announced, first = frozenset({"top"}), False, True
    for line in lines:
        text = line.content
        if line.is_header:
            header = split_row(text)
            continue
        if line.kind == "row":
            text = _with_header(header, split_row(text))
        is_caption = line.kind == "text" and len(text) < 48 and text.rstrip("*")[-1:] == ":"
        is_caption |= line.kind == "text" and len(text) < 48 and text[:2] == text[-2:] == "**"
        if depth := len(line.marker) if line.kind == "heading" else 7 * is_caption:
            own = _topics(text) if depth > 1 else frozenset()
            stack = [*(outer for outer in stack if outer[0] < depth), (depth, own)]
            quiet = {
                t for _, outer in stack for t in outer & {"quiet", "legend", "plan", "recheck"}
            }
            topics = own | (set() if own & {"new", "recurs", "remain"} else quiet)
            topics, first = topics | ({"top"} if first or depth == 1 else set()), False
        yield Context(line, text, topics | {"last"} if line is lines[-1] else topics, announced)
        announced = bool(depth) and "verdict" in topics


@lru_cache(maxsize=512)
def _topics(heading: str) -> frozenset[str]:
    name = name_of(heading)
    found = frozenset(meaning for term in name for meaning in term.meanings)
    return found if len(words_in(name)) <= 6 else found - {"quiet", "legend", "recheck", "verdict"}


def _with_header(header: Sequence[str], cells: Sequence[str]) -> str:
    """A row in which each cell that a severity heads, or that is headed as one, says so."""
    names = [terms_of(name[:60]) for name in header[: len(cells)]]
    if any(has(name, "legend") for name in names) or (names and has(names[0], "task")):
        return "|"
    left = any(has(name, "remain", "upheld") for name in names)
    shown, is_located = [], place_in(*cells[:4]) is not None
    for at, cell in enumerate(cells):
        name = names[at] if at < len(names) else ()
        if left and cell.strip("* ").isdecimal() and not has(name, "remain", "upheld"):
            continue
        if has(name, "scale", "severity"):
            cell = f"{header[at]}: {cell}"
        elif is_located and len(cell) < 16 and not has(name, "measure"):
            cell = f"({cell})"
        shown.append(cell)
    return "|" + "|".join(shown)


def _is_counted(text: str) -> bool:
    return ("P0" in text or "P1" in text) and _COUNTED.search(text) is not None


@dataclass
class Accounts:
    """What the findings that were read account for. `gated` says that a gate explains a verdict."""

    folded: Folded
    gated: bool = False

    def had(self, severity: Severity) -> int:
        folded = self.folded
        return sum(folded.ever[s] + folded.missing[s] for s in SEVERITIES if s <= severity)

    def has(self, severity: Severity) -> bool:
        folded = self.folded
        return any(folded.active[s] or folded.missing[s] for s in SEVERITIES if s <= severity)

    @cached_property
    def may_alarm(self) -> Callable[[str], object]:
        """An open blocker accounts for all talk of its like, except for a count of more."""
        if self.has("P0"):
            return _is_counted
        if self.has("P1"):
            return lambda text: _WORST.passes(text) or _is_counted(text)
        return _ALARMING.passes

    def for_verdict(self, said: Said, is_last: bool) -> bool:
        """Fixed findings account for an earlier verdict, and not for the last word."""
        least: Severity = "P1" if said.verdict == "FAIL" else "P2"
        explained = self.gated or self.has(least) or (self.had(least) > 0 and not is_last)
        return said.verdict == "PASS" or explained

    def for_mark(self, mark: Mark, text: str, source: Source, is_read: bool = True) -> bool:
        """In a file that gave no finding, a title must be that of one which was read."""
        # Prose is loose with words, so any blocker accounts for "a critical flaw".
        loose = mark.form in ("rating", "mention") and not mark.term.means("level")
        loose |= mark.term.means("mark", "vague") or mark.term.text.lower().startswith("block")
        severity = "P1" if loose else mark.severity
        if mark.least > self.had(severity):
            return False
        if len(mark.title.split()) < 3 or (is_read and self.has(severity)):
            return True
        index, said = (
            self.folded.index,
            Mention(source=source, strength=Strength.WEAK, title=mark.title),
        )
        if any(index.holders(alias) for alias in ANY_ID.findall(text[:400])):
            return True
        return any(entry.similarity(mark.title) >= _RESEMBLES for entry in index.candidates(said))


def document_doubts(
    document: Document, mentions: Sequence[Mention], accounts: Accounts, *, stated: bool, last: bool
) -> Iterator[Doubt]:
    """`stated` says that a row gives the result, and `last` that this is the run's last word."""
    file, end = document.file, 0
    found = dict(_unaccounted(document, mentions, accounts, stated))
    verdicts = [] if accounts.has("P1") else document.verdicts
    for at, said in verdicts:
        is_last = last and said is verdicts[-1][1]
        # In a finding's status, `rejected` speaks of that finding.
        of_item = said.term.text.lower() == "rejected" and any(m.closes for m in mentions)
        if not (of_item or accounts.for_verdict(said, is_last)) and (
            said.named or "quiet" not in at.topics
        ):
            found[at.line.number] = f"says {said.term.text!r}, but no open P0 or P1 was read"
    for count, number in enumerate(sorted(found), 1):
        if number > end:
            end = len(file.lines) if count >= _DOUBTS_MAX else passage_end(file, number)
            text = "\n".join(file.lines[number - 1 : end])
            yield _doubt(file.source(number), found[number], text)


def _unaccounted(
    document: Document, mentions: Sequence[Mention], accounts: Accounts, stated: bool
) -> Iterator[tuple[int, str]]:
    """Where a result is stated, only labels, counts and ratings are heeded. Elsewhere all is."""
    read = _lines_read(mentions, accounts.folded)
    lenient = stated or accounts.has("P1") or document.is_clean
    following = dict(zip(map(id, document.lines), document.lines[1:], strict=False))
    may_alarm = accounts.may_alarm if mentions else _ALARMING.passes
    for at in document.lines:
        number, within = at.line.number, read.get(at.line.number)
        if "legend" in at.topics or (within and (within.source.line == number or within.closes)):
            continue
        if lenient and not may_alarm(at.text):
            continue
        terms = line_terms(at.text)
        is_quiet = "quiet" in at.topics and (lenient or "past" not in at.topics)
        if is_quiet and not has(terms, "recurs", "undone", "upheld"):
            continue
        for mark in marks_in(terms):
            if within and (mark.form != "label" or len(mark.title.split()) < 4):
                continue
            if mark.bare and not (mark := _under(mark, at, following.get(id(at)), read)).least:
                continue
            heeded = mark.form != "mention" or not lenient
            if heeded and not accounts.for_mark(
                mark, at.text, document.file.source(number), bool(mentions)
            ):
                yield number, _speaks_of(mark, at.text)
                break
        if not (lenient or within) and _is_located_item(at, terms):
            yield number, f"cites code without a severity ({shortened(at.text, 70)!r})"


def _lines_read(mentions: Sequence[Mention], folded: Folded) -> dict[int, Mention]:
    """By line, the finding whose text it is. The innermost comes last, and so wins."""
    read: dict[int, Mention] = {}
    for mention in mentions:
        passed = mention.outcome is not None and mention.outcome.kind == "passed"
        if mention.setting and (mention.source in folded.placed or mention.closes or passed):
            first = mention.source.line or 0
            end = mention.setting.end if mention.wording or mention.outcome else first
            read |= dict.fromkeys(range(first, max(first, end) + 1), mention)
    return read


def _under(mark: Mark, at: Context, below: Context | None, read: dict[int, Mention]) -> Mark:
    """A label on a line of its own is about what stands below it, if anything does."""
    if below is None:
        return mark._replace(least=int(at.line.kind != "heading" and at.line.kind != "item"))
    terms, line = line_terms(below.text[:200]), below.line
    closes = line.kind == "heading" and (at.line.kind != "heading" or line.marker <= at.line.marker)
    if (
        line.number in read
        or not words_in(terms)
        or denies(terms)
        or is_label(terms)
        or (closes and at.line.kind == "heading")
    ):
        return mark._replace(least=0)
    return mark._replace(title="" if line.kind in ("heading", "row") else below.text[:200])


def _is_located_item(at: Context, terms: Terms) -> bool:
    """Under an unknown heading, it may be a finding on a scale that the table lacks."""
    cited = place_in(at.text) if at.line.kind == "item" else None
    known = at.topics & {"recap", "recheck", "severity"} or has(terms, "passed", "resolved")
    return bool(cited and cited.line and not known and len(words_in(terms)) > 4)


def passage_end(file: SourceFile, number: int) -> int:
    """A heading's passage runs to the next one that is no deeper; any other to a blank line."""
    line = file.lines[number - 1]
    depth = len(line) - len(line.lstrip("#"))
    rest = file.lines[number : number + _PASSAGE_LINES_MAX]
    if depth:
        return number + len(
            list(takewhile(lambda r: not 0 < len(r) - len(r.lstrip("#")) <= depth, rest))
        )
    return number + len(list(takewhile(str.strip, rest)))


def row_doubts(row: LogRow, accounts: Accounts, last: bool) -> Iterator[Doubt]:
    if row.role == "config" or _is_no_result(row.name):
        return
    sieves = [accounts.may_alarm] if accounts.has("P1") else [_ALARMING.passes, _VERDICTS.passes]
    for text in (text for text in _texts(row.fields) if any(passes(text) for passes in sieves)):
        terms = line_terms(text)
        marks = (mark for mark in marks_in(terms) if mark.form != "mention")
        mark = next((m for m in marks if not accounts.for_mark(m, text, row.source)), None)
        heeded = (s for s in verdicts_in(terms) if s.named or not s.term.means("loose"))
        said = next((s for s in heeded if not accounts.for_verdict(s, last)), None)
        if mark:
            yield _doubt(row.source, _speaks_of(mark, text), text)
        elif said:
            yield _doubt(
                row.source, f"says {said.term.text!r}, but no open P0 or P1 was read", text
            )


def _texts(fields: dict[str, Any], outer: str = "") -> Iterator[str]:
    """A row as lines of `key: value`. An object with a severity is one labelled line."""
    if severity := text_of(fields, "finalSeverity", "severity", "priority"):
        about = (text_of(fields, *keys) for keys in (("id", "findingId"), ("title", "claim")))
        yield f"[{severity}] {' '.join(about)} ({text_of(fields, 'status', 'disposition')})"
        if "type" not in fields or "finding" in str(fields["type"]):
            return
    for key, value in fields.items():
        name = snake(key[:80]).replace("_", " ")
        for item in () if _is_no_result(key) else value if type(value) is list else (value,):
            if type(item) is dict:
                yield from _texts(item, name)
            elif type(item) is str and key.lower() != "status":
                yield f"{outer if name in ('title', 'description') else name}: {item}"
            elif item is False or (type(item) in (bool, int) and item):
                # Counts are weighed elsewhere, so here they only say that there is one.
                yield f"{name}: {1 if item else 'no'}"


@lru_cache(maxsize=1024)
def _is_no_result(key: str) -> bool:
    name = snake(key[:80])
    return bool(_NOT_RESULTS.search(name)) or has(terms_of(name), "quiet", "past", "fixing")


def _speaks_of(mark: Mark, text: str) -> str:
    at = max(0, text.find(mark.term.text) - 30)
    quote = shortened(" ".join(text[at : at + 200].split()[bool(at) :]), 80)
    return f"speaks of a {mark.severity} that no finding accounts for ({quote!r})"


def _doubt(source: Source, why: str, text: str) -> Doubt:
    return Doubt.of("passage", f"{place(source)} {why}", source, text)
