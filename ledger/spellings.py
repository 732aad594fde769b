"""Finds a text in stored bytes, as it is and however JSON has escaped it, and replaces it."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import REDACTED_TEXT

TEXT_BYTES_MAX = 16 << 10
_MASK = REDACTED_TEXT.encode()
# JSON in a string of JSON in a string of JSON. Each level doubles the backslashes.
_DEPTHS = (3, 2, 1, 0)
_SHORT = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", "/": "/"}
_ESCAPE_LETTERS = b'"\\/bfnrt'

Span = tuple[int, int]


class Spellings:
    """A text of several lines is found with any line ends, and each line is replaced by itself,
    so that line numbers stay true.
    """

    def __init__(self, text: str) -> None:
        if not text.strip() or text in REDACTED_TEXT:
            raise BadInput(f"the text to redact is blank, or a part of {REDACTED_TEXT}")
        if text != text.encode(errors="replace").decode() or "\0" in text:
            raise BadInput("the text to redact is not UTF-8 text; save it as UTF-8")
        if len(text.encode()) > TEXT_BYTES_MAX:
            raise BadInput("the text to redact is at most 16 KiB; redact it in pieces")
        lines = re.split("\r?\n", text)
        spellings = dict.fromkeys(_pattern(lines, depth) for depth in _DEPTHS)
        self._pattern = re.compile("|".join(spellings).encode())
        self._word = max(re.findall("[A-Za-z0-9]*", text), key=len).encode()

    def spans(self, content: bytes) -> Iterator[Span]:
        # The pattern is slow, and next to nothing escapes a letter or a digit.
        if self._word not in content and b"\\u00" not in content:
            return
        for match in self._pattern.finditer(content):
            for start, end in match.regs[1:]:
                # The first byte may belong to an escape, as the n of "name" does in "\\name".
                if start < end and content[start] in _ESCAPE_LETTERS and _escaped(content, start):
                    yield start + 1, end
                elif start < end:
                    yield start, end

    def is_in(self, content: bytes) -> bool:
        return any(self.spans(content))

    def replace_across(self, parts: Sequence[bytes]) -> list[bytes]:
        """The parts of one whole. A text that begins in one of them may end in a later one."""
        whole = b"".join(parts)
        spans, done, replaced = self.spans(whole), 0, []
        span = next(spans, None)
        for limit in accumulate(map(len, parts)):
            pieces: list[bytes] = []
            while span and span[0] < limit:
                pieces += whole[done : span[0]], _MASK
                done, span = span[1], next(spans, None)
            replaced.append(b"".join((*pieces, whole[done:limit])))
            done = max(done, limit)
        return replaced

    def replace(self, content: bytes) -> bytes:
        return self.replace_across([content])[0]


def _pattern(lines: Sequence[str], depth: int) -> str:
    line_end = f"{_character(chr(13), depth)}?{_character(chr(10), depth)}"
    return line_end.join(f"({''.join(_character(c, depth) for c in line)})" for line in lines)


def _character(character: str, depth: int) -> str:
    units = re.findall("....", character.encode("utf-16-be").hex())
    forms = ["".join(rf"\\{{1,4}}u(?i:{unit})" for unit in units)]
    if character in _SHORT:
        forms.append(rf"\\{{1,7}}{_SHORT[character]}")
    backslashes = 2**depth - 1 if character in '"\\' else 0
    return f"(?:{'|'.join([*forms, re.escape(chr(92) * backslashes + character)])})"


def _escaped(content: bytes, at: int) -> bool:
    before = content[max(at - 64, 0) : at]
    return (len(before) - len(before.rstrip(b"\\"))) % 2 == 1
