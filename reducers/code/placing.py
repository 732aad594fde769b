"""Whether a citation's line and quote are in a file."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate

from loopledger.reducers.code.model import Cited, Code, is_within
from loopledger.reducers.code.paths import Match
from loopledger.reducers.wording import listed

CANDIDATES_MAX = 32
CLIPPED = "…"
MASKED = "[masked]"
_LINES_OFF_MAX = 10
# How far a quote that leaves lines out may reach.
_QUOTE_LINES_MAX = 200
_OCCURRENCES_MAX = 2000
_TEXT_LINES_MAX, _TEXT_CHARS_MAX = 20, 1000
_IGNORED = str.maketrans("", "", "'\"`‘’“”")


class FileText:
    """A file's lines as git numbers them. `masked` is the same with its credentials masked."""

    def __init__(self, content: bytes, masked: bytes) -> None:
        self.lines = _lines_of(content)
        self._masked = self.lines if masked == content else _lines_of(masked)

    def excerpt(self, first: int, last: int) -> str:
        whole = "\n".join(self._masked[first - 1 : min(last, first + _TEXT_LINES_MAX - 1)])
        is_whole = len(whole) <= _TEXT_CHARS_MAX and last - first < _TEXT_LINES_MAX
        return whole if is_whole else whole[:_TEXT_CHARS_MAX] + CLIPPED

    def find(self, quote: str, first: int, last: int) -> tuple[int, int] | None:
        """The first and last line of a quote that begins within these lines, nearest the middle."""
        for pieces in _readings_of(quote):
            spans = self._spans(pieces, first, last)
            if best := min(spans, key=lambda s: abs(s[0] + s[1] - first - last), default=None):
                return best
        return None

    def _spans(self, pieces: list[str], first: int, last: int) -> Iterator[tuple[int, int]]:
        text, starts = self._squeezed
        at, stop = (starts[max(0, min(n, len(self.lines)))] for n in (first - 1, last))
        for _ in range(_OCCURRENCES_MAX):
            at = text.find(pieces[0], at, stop + len(pieces[0]) - 1)
            if at < 0:
                return
            line, end = bisect_right(starts, at), at
            reach = starts[min(line + len(pieces) + _QUOTE_LINES_MAX, len(self.lines))]
            for piece in pieces:
                end = text.find(piece, end, reach)
                if end < 0:
                    break
                end += len(piece)
            else:
                yield line, bisect_right(starts, end - 1)
            at = starts[line]

    @cached_property
    def _squeezed(self) -> tuple[str, list[int]]:
        """The text without white space, and where each line starts in it."""
        lines = list(map(_squeeze, self.lines))
        return "".join(lines), [0, *accumulate(map(len, lines))]


def is_text(content: bytes) -> bool:
    """Git cannot number the lines of a binary file, nor of one that ends them with CR alone."""
    return b"\0" not in content[:8000] and content.count(b"\r") <= 2 * content.count(b"\n")


def place(cited: Cited, match: Match, texts: Mapping[str, FileText], target: str) -> Code:
    """`texts` holds those files of the match that can be read as text."""
    if not match.paths:
        return Code("file_missing" if match.sure else "unchecked", reason=match.reason)
    tried = [_place_in(cited, path, texts.get(path)) for path in match.paths[:CANDIDATES_MAX]]
    if exact := next((code for code in tried[: match.exact] if not code.is_false), None):
        return exact
    fitting = [code for code in tried if not code.is_false]
    inside = {path for path in match.paths if is_within(path, target)} or set(match.paths)
    preferred = [code for code in fitting if code.path in inside]
    if len(preferred) == 1 and len(tried) == len(match.paths):
        return preferred[0]
    if fitting or (len(tried) > 1 and not match.exact):
        return Code("ambiguous", reason=f"it fits {listed(match.paths, len(match.paths), 3)}")
    if match.sure:
        return tried[0]
    return Code("unchecked", reason=f"it may mean {tried[0].path}, but {tried[0].reason}")


def _place_in(cited: Cited, path: str, text: FileText | None) -> Code:
    if text is None:
        return Code("unchecked", path, reason="the file is not text, is too large or is not here")
    length = len(text.lines)
    quote = cited.quote if cited.quote and any(_readings_of(cited.quote)) else None
    first = cited.line or 1
    last = max(cited.end_line or cited.line or length, first)
    if quote:
        before = quote.count("\n") + _LINES_OFF_MAX
        span = text.find(quote, first, first) or text.find(
            quote, first - before, last + _LINES_OFF_MAX
        )
        if span:
            is_there = cited.line and span[0] <= last and first <= span[1]
            return _found(path, text, *((first, last) if is_there else span))
    # An editor shows an empty line after the last line break.
    if first > length + 1:
        return Code("line_missing", path, first, reason=f"{path} ends at line {length}")
    if not quote:
        return _found(path, text, first, last) if cited.line else Code("found", path)
    if not quote.isascii() and any("\ufffd" in line for line in text.lines):
        return Code("unchecked", path, cited.line, reason="the file is not UTF-8")
    elsewhere = text.find(quote, 1, length)
    reason = f"the quote is at line {elsewhere[0]}" if elsewhere else f"the quote is not in {path}"
    there = text.excerpt(first, min(last, length)) if cited.line else None
    return Code("quote_missing", path, cited.line, text=there, reason=reason)


def _found(path: str, text: FileText, first: int, last: int) -> Code:
    last = max(first, min(last, len(text.lines)))
    return Code("found", path, first, last, text=text.excerpt(first, last))


def _readings_of(quote: str) -> Iterator[list[str]]:
    """The pieces that must follow one another: as written, then without what people add."""
    lines = [line for line in quote.split("\n") if not line.lstrip().startswith("```")]
    # Line numbers, a diff's signs, and remarks.
    bare = [re.sub(r"\A\s*+(?:L?\d++\s*+[:|→]?|[-+>])|\s(?:#|//|--|<-|←).*", "", s) for s in lines]
    for reading in (lines, bare):
        parts = (p for line in reading for p in re.split(r"\.\.\.|…|\[masked\]|\[redacted\]", line))
        if pieces := [_squeeze(part) for part in parts if any(map(str.isalnum, part))]:
            yield pieces


def _squeeze(text: str) -> str:
    return "".join(text.split()).translate(_IGNORED)


def _lines_of(content: bytes) -> list[str]:
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return text.removesuffix("\n").split("\n") if text else []
