"""The safety net under the grammar: a P0 or P1 mark that no finding accounts for.

The grammar knows where findings usually stand. This looks everywhere, and only asks whether the
words assert a blocker. What it finds is never a finding, only a reason not to pass.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from loopledger.reducers.deeploop.fields import snake
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.findings import SEVERITIES, Severity
from loopledger.reducers.markdown import scan_line
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.mention import Strength
from loopledger.reducers.review.reading.sections import says_nothing
from loopledger.reducers.review.reading.steps import Narratives
from loopledger.reducers.review.reading.vocabulary import ID, TEXT_MAX
from loopledger.reducers.sources import Source, SourceFile

_CONTEXT = 120
_RESEMBLES = 0.35
_LOOKUPS_MAX = 200
_MARKS_MAX = 1000
_UNCOUNTABLE = 10**9
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_MARK = re.compile(
    r"[Pp](?<![^\W_].)(?<![-/.].)([01])(?:s|(-\d{1,4}))?"
    r"(?![^\W_]|-\d|-[A-Z]+\b|\.\w| ?(?:->|→|[/+]))"
)
_CLAUSE_END = re.compile(r"[.;!]\s|, (?:but|and|yet) | but ")
_COUNT_BEFORE = re.compile(
    rf"(?<![\w.=/#-])(?<!P\d[:=] )(?<!phase )(?<!iter )(?<!iteration )"
    rf"(\d{{1,4}}|an?|another|several|some|{'|'.join(_NUMBERS)})"
    r"(?: ?[x×])?(?: (?:new|more|open|active|further|critical|blocking|real|confirmed))*"
    r" [*`\[(]{0,2}$",
    re.IGNORECASE,
)
_COUNT_AFTER = re.compile(r"(?: [A-Za-z]+)?[*` ]*[=:][*` ]*(\d{1,4})(?![\w-]|\.\d)")
_COUNT_BESIDE = re.compile(r"(?: [A-Za-z]+)?[*` ]*[|(][*` ]*(\d{1,4})[*` ]*[|)]")
_RATES = re.compile(r"\b(?:severity|rated|is|as|found|there are)[^\w.]{1,6}$", re.IGNORECASE)
_OPENS = re.compile(r"(?:^|[\[(*|]|[:.] )[\W\d]*$")
_WORDS = r"[\W_]*+(?=(?:\w+\W+){2}\w)"
_TITLED = re.compile(rf"(?:[\])*:|]| [—–-]| (?:issue|finding|bug|defect):){_WORDS}")
_ID_TITLED = re.compile(rf"(?:[\])*:|]| [—–-]| (?=[A-Z][a-z])){_WORDS}")
_BARE_HEADING = re.compile(r"#+ P[01] *")
# Said of what is past, of another scale, or of what the scale means.
_NOT_CURRENT = (
    r"\b(?:prior|previous|earlier|former|original|(?<!not )(?:resolved|fixed|closed)|closure"
    r"|downgraded|fix (?:verification|validation)|ruled.out|dead.ends?|rejected|dismissed|refuted"
    r"|withdrawn|legend|rubric|severity (?:scale|levels|definitions)|checklists?|(?:chk|req)-\d+)\b"
)
_IGNORED = re.compile(_NOT_CURRENT, re.IGNORECASE)
# A supposition reaches to the end of its clause, a denial to the next comma, the rest three words.
_DISCOUNTED = re.compile(
    r"\b(?:if|unless|whether|would|could)\b|\[x\]"
    r"|(?:\b(?:no|not|none|nothing|neither|nor|never|without)\b|n't)[^,:—]*$"
    rf"|(?:{_NOT_CURRENT}|\b(?:than|from|below|priority)\b)(?:[^\w,]++\w++){{0,3}}\W*+$",
    re.IGNORECASE,
)
_ALREADY_FIXED = re.compile(
    r"s?(?: \w+){0,2} (?:is|are|was|were|has been|have been)(?: \w+)? (?:resolved|fixed|closed)\b"
    r"|[\])*]*\W{0,4}(?:CHK|REQ)-\d"
)
_SETUP_KEY = re.compile(
    r"focus|topic|target|prompt|scope|policy|rule|criteria|known|graph|checks|next"
)
_ANY_ID = re.compile(rf"(?<![\w-]){ID}")


class Mark(msgspec.Struct, frozen=True):
    """Words that assert `count` blockers. `title` is what follows a tag such as `[P0]`."""

    severity: Severity
    count: int
    title: str
    column: int
    before: str
    from_mark: str

    @property
    def quote(self) -> str:
        return " ".join((self.before[-20:] + self.from_mark[:50]).split())

    @property
    def is_discounted(self) -> bool:
        clause = _CLAUSE_END.split(self.before)[-1]
        return bool(_DISCOUNTED.search(clause) or _ALREADY_FIXED.match(self.from_mark, 2))


def unplaced_marks(
    log: Log, folded: Folded, narratives: Narratives
) -> Iterator[tuple[Source, Mark]]:
    """The first mark that nothing accounts for, in each file and row."""
    narrated = [file for files in log.narratives.values() for file in files]
    for file in (*narrated, *log.others, *filter(None, [log.report])):
        if unplaced := _first_unplaced(file, folded, narratives, log):
            yield unplaced
    for row in (*log.rows, *log.deltas):
        marks = (mark for text in _texts(row.fields) for mark in marks_in(text))
        if mark := next(
            (mark for mark in marks if _exceeds(mark, folded) and not mark.is_discounted), None
        ):
            yield row.source, mark


def _texts(fields: dict[str, Any]) -> Iterator[str]:
    """The prose and the severities in a row, at any depth."""
    for key, value in fields.items():
        for item in value if type(value) is list else (value,):
            if type(item) is dict and not _is_ignored_key(key):
                yield from _texts(item)
            elif type(item) is str and _may_mark(item) and not _is_ignored_key(key):
                yield f"{key}: {item}" if key.lower() == "severity" else item


@lru_cache(maxsize=1024)
def _is_ignored_key(key: str) -> bool:
    """Whether a key holds instructions, checks or past findings, and not results."""
    name = snake(key[:80])
    return bool(_SETUP_KEY.search(name) or _IGNORED.search(name.replace("_", " ")))


def _first_unplaced(
    file: SourceFile, folded: Folded, narratives: Narratives, log: Log
) -> tuple[Source, Mark] | None:
    if not (file.is_text and _may_mark(file.text)):
        return None
    read = {mention.source.line: mention for mention in narratives.get(file, ())}
    is_read, lookups = file in narratives or file is log.report, 0
    for number, line in _asserting(file.lines):
        mention = read.get(number)
        ruled = mention and mention.outcome and mention.outcome.kind not in ("recurs", "upheld")
        strong = mention and mention.strength is Strength.STRONG
        read_chars = len(line[:TEXT_MAX].partition("\\n")[0]) if is_read else 0
        for mark in marks_in(line):
            seen = mark.column < read_chars
            if seen and ruled:
                continue
            unplaced = _exceeds(mark, folded)
            # Findings that are closed, or that stand elsewhere, account only for their own titles.
            if mark.title and not unplaced and not (seen and (strong or _has_active(mark, folded))):
                lookups += 1
                unplaced = lookups > _LOOKUPS_MAX or not _is_known(mark, folded)
            if unplaced and not mark.is_discounted:
                return file.source(number), mark
    return None


def _asserting(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Lines that may hold a mark, outside sections such as `Ruled out` or `Prior findings`."""
    ignored_at = 0
    for number, line in enumerate(lines, 1):
        if line[:1] == "#" and (depth := len(scan_line(line).marker)):
            if not ignored_at or depth <= ignored_at:
                is_section = depth > 1 and line[depth] == " "
                ignored_at = depth if is_section and _is_ignored_heading(line[:_CONTEXT]) else 0
            if _BARE_HEADING.fullmatch(line):
                # It tags the text below it.
                below = next(filter(str.strip, lines[number : number + 3]), "#")
                line = line if below[0] in "#|" else f"{line.rstrip()}: {below[:_CONTEXT]}"
        if not ignored_at and _may_mark(line):
            yield number, line


def _may_mark(text: str) -> bool:
    return "P1" in text or "P0" in text or "p0" in text or "p1" in text


@lru_cache(maxsize=256)
def _is_ignored_heading(heading: str) -> bool:
    name = heading.partition("(")[0]
    return len(name.split()) <= 6 and _IGNORED.search(name) is not None


def marks_in(line: str) -> Iterator[Mark]:
    """`[P0] Title`, `severity: P1`, `found two P0s` or `P1=3`, but not `P0=0` or `P0: none`."""
    line = line.replace("\\n", ". ")  # An escaped line break, and just as long.
    for index, match in enumerate(_MARK.finditer(line)):
        start, end = match.span()
        severity = SEVERITIES[int(match[1])]
        if index == _MARKS_MAX:  # Too many to weigh, so nothing can account for them.
            yield Mark(severity, _UNCOUNTABLE, "", start, "", match[0])
            return
        before, after = line[max(0, start - _CONTEXT) : start], line[end : end + _CONTEXT]
        title = ""
        counted = _COUNT_AFTER.match(after) or _counted(before) or _COUNT_BESIDE.match(after)
        if counted and not match[2]:
            count = _number(counted[1])
        else:
            titled = (_ID_TITLED if match[2] else _TITLED).match(after)
            opens = titled and ((match[2] and after[0] == ":") or _OPENS.search(before[-12:]))
            if titled and opens and not says_nothing(after[titled.end() :]):
                title = after[titled.end() :]
            count = int(bool(title or (not match[2] and _RATES.search(before[-20:]))))
        if count:
            yield Mark(severity, count, title, start, before, match[0] + after)


def _counted(before: str) -> re.Match[str] | None:
    return _COUNT_BEFORE.search(before, len(before) - 40) if " " in before[-3:] else None


def _number(word: str) -> int:
    word = word.lower()
    return int(word) if word.isdecimal() else _NUMBERS.index(word) + 1 if word in _NUMBERS else 1


def _exceeds(mark: Mark, folded: Folded) -> bool:
    """Whether it asserts more blockers of its severity than the run has ever had."""
    worse = (severity for severity in SEVERITIES if severity <= mark.severity)
    return mark.count > sum(folded.ever[severity] + folded.missing[severity] for severity in worse)


def _has_active(mark: Mark, folded: Folded) -> bool:
    worse = (severity for severity in SEVERITIES if severity <= mark.severity)
    return any(folded.active[severity] or folded.missing[severity] for severity in worse)


def _is_known(mark: Mark, folded: Folded) -> bool:
    """Whether a tagged title names a finding that was read, by its id or its words."""
    if any(folded.index.holders(alias) for alias in _ANY_ID.findall(mark.quote)):
        return True
    return any(entry.similarity(mark.title) >= _RESEMBLES for entry in folded.index.distinct())
