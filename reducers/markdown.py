"""The block structure of Markdown as agents write it, a line at a time and in linear time.

A CommonMark parser would lose results here: it hides all that follows an unclosed fence, takes
indented text for code, ends a table at a blank line and drops surplus cells. So each line is
classified by its own shape, and how lines nest is left to the reader of each format.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

# One `#` must be set as Markdown wants it, since it also opens comments in code.
_HEADING = re.compile(r"(?: {0,3}(?=#[ \t])| {0,8}(?=##))(#{1,6}+)[ \t]*(\S.*)")
_ITEM = re.compile(r"([-*+•]|\d{1,9}[.)])[ \t]+(\S.*)")
_CHECKBOX = re.compile(r"\[([ xX]?)\](?!\()\s*(.*)")
_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)([^`]*+)")
_BAR = re.compile(r"(?<!\\)\|")
_HTML_TAG = re.compile(r"</?(?:details|summary|b|strong|li|p)>")
_MARKED_UP = re.compile(r"</?[a-z]|_(?<![\w./`-]_)|!\[|~~|&nbsp;|>(?<!\S>)")
_QUOTE = re.compile(r"\A\s{0,3}(?:> ?)+")
_MARKUP: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (
        re.compile(
            r"!\[([^\]]{0,60}?)(?: Badge)?\]\([^)]{0,400}\)"
            r'|<img [^>]{0,400}?alt="([^"]{0,60})"[^>]{0,400}>'
        ),
        r"[\1\2]",
    ),
    (re.compile(r"\A\s{0,8}<h([1-6])\b[^>]{0,200}>"), lambda match: "#" * int(match[1]) + " "),
    (re.compile(r"\A(\s{0,8})<li>(?!- )"), r"\1- "),
    (re.compile(r"</?(?:b|strong)>"), "**"),
    (re.compile(r"</?(?:del|s|strike)>"), "~~"),
    (re.compile(r"<t[dh]\b[^>]{0,200}>"), "| "),
    (re.compile(r"<br ?/?>|&nbsp;"), " "),
    (
        re.compile(
            r"</?(?:details|summary|blockquote|su[bp]|span|font|div|[aipu]|em"
            r"|[ou]l|li|h\d|t[dhr]|table|tbody|thead|code|kbd|mark)(?: [^<>]{0,400})?>"
        ),
        "",
    ),
    # Emphasis by underscores, and a rating that is struck out for another.
    (re.compile(r"(?<![\w./-])_{1,2}([^\s_][^_]{0,120})_{1,2}(?![\w./])"), r"**\1**"),
    (re.compile(r"~~[\w*\[\]]{1,12}~~ (?:(?:->|→) )?(?=\W{0,3}(?:P\d|Low|Medium|High))"), ""),
]
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ESCAPED_BREAK = re.compile(r"\\n(?:\\n|#{1,6} |[-*|] |\d\. )")
_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")


class Line(msgspec.Struct, gc=False):
    """`raw` is as written, `text` is trimmed, and `content` also lacks the markup that opens it.

    `marker` is a heading's `##`, or an item's `-` or `1.`. A `rule` is a line of dashes, in a
    table or not. `code` stands for a whole fenced block, whose `text` is between its fences.
    A `fence` is one that hides nothing. `is_header` says that a table's rule comes next.
    """

    kind: Literal["blank", "heading", "item", "row", "rule", "text", "code", "fence"]
    number: int
    raw: str
    text: str
    content: str
    indent: int = 0
    marker: str = ""
    is_header: bool = False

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

    With `plain`, HTML, badges and quoting become plain Markdown, so that they hide nothing. Only
    `<summary>` and `</details>` stay, each opening its line, and the `raw` of code.
    """
    written, numbers = _split_escaped_breaks(lines, start)
    lines = [_plain(one) if plain and _MARKED_UP.search(one) else one for one in written]
    closing = {} if read_code is True else code_blocks(lines)
    found: list[Line] = []
    index, above = 0, None
    while index < len(lines):
        line = scan_line(lines[index], numbers[index], width)
        if index in closing:
            is_wrapper = index <= 2 and line.text.endswith(("markdown", "md"))
            if not (is_wrapper or (callable(read_code) and read_code(lines[index + 1]))):
                code = "\n".join(lines[index + 1 : closing[index]])
                raw = "\n".join(written[index : closing[index] + 1])
                line = Line("code", numbers[index + 1], raw, code, code)
                index = closing[index]
        if line.kind == "rule" and above and "|" in line.text and "|" in above.text:
            above.is_header = above.kind not in ("code", "rule")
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


def _plain(line: str) -> str:
    line = _QUOTE.sub("", line)
    parts = line.split("`")
    for pattern, plain in _MARKUP:
        parts[::2] = [pattern.sub(plain, part) for part in parts[::2]]
    plain_line = "`".join(parts)
    if "<summary" in line:
        return f"<summary>{plain_line.strip()}"
    return "</details>" if "</details>" in line and not plain_line.strip() else plain_line
