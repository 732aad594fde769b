"""The block structure of Markdown as agents write it, a line at a time and in linear time.

A CommonMark parser would lose results here: it hides all that follows an unclosed fence, takes
indented text for code, ends a table at a blank line and drops surplus cells. So each line is
classified by its own shape, and how lines nest is left to the reader of each format.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from loopledger.reducers.markup import spanning_lines, without_markup

# One `#` must be set as Markdown wants it, since it also opens comments in code.
_HEADING = re.compile(r"(?: {0,3}(?=#[ \t])| {0,8}(?=##))(#{1,6}+)[ \t]*(\S.*)")
_ITEM = re.compile(r"([-*+•]|\d{1,9}[.)])[ \t]+(\S.*)")
_CHECKBOX = re.compile(r"\[([ xX]?)\](?!\()\s*(.*)")
_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)([^`]*+)")
_BAR = re.compile(r"(?<!\\)\|")
_HTML_TAG = re.compile(r"</?(?:details|summary|b|strong|li|p)>")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ESCAPED_BREAK = re.compile(r"\\n(?:\\n|#{1,6} |[-*|] |\d\. )")
_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")


class Line(msgspec.Struct, gc=False):
    """`raw` is as written, `text` is trimmed, and `content` also lacks the markup that opens it.

    `marker` is a heading's `##`, or an item's `-` or `1.`. A `rule` is a line of dashes, in a
    table or not. `code` stands for a whole fenced block, whose `text` is between its fences.
    A `fence` is one that hides nothing. `is_header` says that a table's rule comes next.
    A plain scan sets `is_title` on a `#` heading, unless it is a later one, and short.
    """

    kind: Literal["blank", "heading", "item", "row", "rule", "text", "code", "fence"]
    number: int
    raw: str
    text: str
    content: str
    indent: int = 0
    marker: str = ""
    is_header: bool = False
    is_title: bool = False

    @property
    def checkbox(self) -> tuple[bool, str] | None:
        """Whether an item such as `- [x] Done` is ticked, and what follows its box."""
        box = _CHECKBOX.match(self.content) if self.kind == "item" else None
        return (box[1] in ("x", "X"), box[2]) if box else None


def scan(
    lines: Sequence[str],
    *,
    start: int = 1,
    read_code: bool | Callable[[str], object] = False,
    width: int | None = None,
    plain: bool = False,
) -> list[Line]:
    """Classify lines, numbered from `start`, by their first `width` characters.

    `read_code` says whether a fenced block is read as Markdown too, or tells by its first line.
    A block that wraps the whole document always is.

    With `plain`, every line is as `markup` spells it, even in `raw`, unless it is code.
    """
    written, numbers = _split_escaped_breaks(lines, start)
    lines = [*map(without_markup, written)] if plain else written
    closing = inner_blocks(lines) if plain or read_code is not True else {}
    fenced = {at for first in closing if plain for at in range(first, closing[first] + 1)}
    spans = spanning_lines(lines, fenced) if plain else {}
    found: list[Line] = []
    index, above, headed = 0, None, False
    while index < len(lines):
        if span := spans.get(index):
            joined = " ".join((span[0].rstrip(), *map(str.strip, span[1:])))
            line = scan_line(joined, numbers[index], width)
            line.raw, index = "\n".join(span), index + len(span) - 1
        else:
            line = scan_line(lines[index], numbers[index], width)
        if index in closing and not (
            read_code(lines[index + 1]) if callable(read_code) else read_code
        ):
            code = "\n".join(lines[index + 1 : closing[index]])
            raw = "\n".join(written[index : closing[index] + 1])
            line = Line("code", numbers[index + 1], raw, code, code)
            index = closing[index]
        if line.kind == "rule" and above and "|" in line.text and "|" in above.text:
            above.is_header = above.kind not in ("code", "rule")
        if plain and line.kind == "heading":
            is_section = headed and index not in fenced and len(line.content.split()) <= 4
            line.is_title, headed = line.marker == "#" and not is_section, True
        above = above if line.kind == "blank" else line
        found.append(line)
        index += 1
    return found


def scan_line(raw: str, number: int = 1, width: int | None = None) -> Line:
    """One line, out of context."""
    whole = raw[:width].replace("\xa0", " ")
    if "\x1b" in whole:
        whole = _COLOUR.sub("", whole)
    if not (text := whole.strip()):
        return Line("blank", number, raw, "", "")
    first = text[0]
    indent = 0 if whole[0] == first else len(whole[: whole.index(first)].expandtabs(4))
    if first == "#" and (heading := _HEADING.match(whole.rstrip())):
        return Line("heading", number, raw, text, heading[2].rstrip("# "), indent, heading[1])
    if first in "|-:" and "-" in text and not text.strip("|-: \t"):
        return Line("rule", number, raw, text, "", indent)
    if first == "|":
        return Line("row", number, raw, text, text, indent)
    if first in "`~" and _FENCE.fullmatch(text):
        return Line("fence", number, raw, text, text, indent)
    content = (_HTML_TAG.sub("", text).strip() or text) if whole[0] == "<" else text
    if item := _ITEM.match(content):
        return Line("item", number, raw, text, item[2], indent, item[1])
    return Line("text", number, raw, text, content.lstrip("> \t") or content, indent)


def code_blocks(lines: Sequence[str]) -> dict[int, int]:
    """The index of each closing fence, by that of its opening one.

    A fence that never closes hides nothing. Nor does one that is still open when the next block
    begins, which shows by that block's language.
    """
    closing: dict[int, int] = {}
    opened, mark = 0, ""
    for index, line in enumerate(lines):
        if ("```" in line or "~~~" in line) and (fence := _FENCE.fullmatch(line)):
            language = fence[2].strip()
            if not mark or (language and fence[1] == mark):
                opened, mark = index, fence[1]
            elif not language and fence[1].startswith(mark):
                closing[opened], mark = index, ""
    return closing


def inner_blocks(lines: Sequence[str]) -> dict[int, int]:
    """The code blocks, less one that wraps the whole document."""
    return {
        opened: closed
        for opened, closed in code_blocks(lines).items()
        if not (opened <= 2 and lines[opened].rstrip().endswith(("markdown", "md")))
    }


def _split_escaped_breaks(lines: Sequence[str], start: int) -> tuple[list[str], list[int]]:
    """`echo` writes a whole document on one line, with `\\n` for each break.

    Returns the lines that were meant, and the real number of each.
    """
    meant, numbers = [], []
    for number, line in enumerate(lines, start):
        escaped = "\\n" in line and (number == 1 or line[0] == "#") and _ESCAPED_BREAK.search(line)
        for part in line.split("\\n") if escaped else (line,):
            meant.append(part)
            numbers.append(number)
    return meant, numbers


def split_row(line: str, bars_max: int = 0) -> list[str]:
    """The cells of a table's row, as written. The last holds whatever lies past `bars_max`."""
    cells = _BAR.split(line.strip(), maxsplit=bars_max)
    return cells[not cells[0] : None if cells[-1] else -1]


def unescape(text: str) -> str:
    return "".join(_ESCAPED.split(text))
