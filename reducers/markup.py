"""Markdown in its plainest spelling, so that how a text was saved does not change what it says."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

_MARKED_UP = re.compile(
    r"</?[a-z]|_(?<![\w./`-]_)|!\[|~~|&nbsp;|>(?<!\S>)|\\[\[>]|[│┃─━☐☑☒]|\+[-=]"
)
_QUOTE = re.compile(r"\A\s{0,3}(?:> ?)+")
_MARKUP: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(r"\\\[([^\\\]]{0,80})\\?\]"), r"[\1]"),
    (re.compile(r"(?<=[-=])\\>"), ">"),
    (
        re.compile("(?<=[-*] )( *+)([☐☑☒])"),
        lambda box: box[1] + ("[ ]" if box[2] == "☐" else "[x]"),
    ),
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
# A terminal draws its tables.
_BORDER = re.compile(r"\s*+(?:[┌├└╭╰┏┣┗┡][\u2500-\u257f]++|\+[-=:]++\+[-=:+]++)\s*+")
_BARS = str.maketrans("│┃", "||")
_UNDERLINE = re.compile(r" {0,3}(?:==++|--++)\s*+")
_NO_PARAGRAPH = re.compile(r"\s*+(?:$|[#|<]|```|~~~|[-=*_ ]++$)")
# A label, a tag or a mark opens a statement of its own, however long the line above it is.
_GOES_ON = re.compile(
    r"""\s*+(?!\d{1,9}[.)]\s | ``` | \*\*[^a-z`] | \w++= | [A-Z][\w-]*+\ [—–|-]\ )
    (?!(?:[\w'/-]++ | [^\Wa-z][\w'/-]*+(?:\ [\w'/-]++){1,2})
       (?:\ \([^()]{0,40}\))? \**[:：](?!\d|//))
    (?:\*\*)? (`[^`]*+`\S*+ | [\w`"“'(./$@§]\S*+)""",
    re.VERBOSE,
)
_WIDTHS, _RAGGED, _SPAN_MAX = range(50, 121), 8, 1500


def without_markup(line: str) -> str:
    """HTML, badges, quoting, escaped brackets and drawn tables become plain Markdown.

    Only `<summary>` and `</details>` stay, each opening its line.
    """
    if not _MARKED_UP.search(line):
        return line
    if _BORDER.fullmatch(line := _QUOTE.sub("", line)):
        return "|---|"
    if (drawn := line.translate(_BARS)).lstrip().startswith("|") and drawn.rstrip().endswith("|"):
        line = drawn
    parts = line.split("`")
    for pattern, plain in _MARKUP:
        parts[::2] = [pattern.sub(plain, part) for part in parts[::2]]
    plain_line = "`".join(parts)
    if "<summary" in line:
        return f"<summary>{plain_line.strip()}"
    return "</details>" if "</details>" in line and not plain_line.strip() else plain_line


def spanning_lines(lines: Sequence[str], code: Container[int]) -> dict[int, list[str]]:
    """Each underlined title and wrapped sentence outside `code`, by the index of its first line."""
    spans = dict(_underlined(lines, code))
    breaks = {
        at: _Break(above, below, word[1])
        for at, (above, below) in enumerate(pairwise(lines), 1)
        if above and (word := _GOES_ON.match(below))
        if not (at in code or at in spans or _NO_PARAGRAPH.match(above))
    }
    width, first, span = _wrap_width(breaks.values()), -1, list[str]()
    for at, one in breaks.items():
        if at != first + len(span):
            first, span = at - 1, [one.above]
        if one.is_wrap(width, bool(span[1:])) and len("\n".join((*span, one.below))) <= _SPAN_MAX:
            span.append(one.below)
            spans[first] = span
    return spans


def _underlined(lines: Sequence[str], code: Container[int]) -> Iterator[tuple[int, list[str]]]:
    """Agents also rule off a sentence or a field, with no blank line between."""
    for at in (at for at in range(1, len(lines)) if _UNDERLINE.fullmatch(lines[at])):
        title, rule = lines[at - 1].strip(), lines[at].strip()
        above = lines[at - 2].strip() if at > 1 else ""
        is_alone = not above or (above == rule != "---")
        is_title = abs(len(rule) - len(title)) <= 2 or not (": " in title or title.endswith("."))
        if is_alone and is_title and not (at in code or _NO_PARAGRAPH.match(title) or "|" in title):
            yield at - 1, [f"{'#' if rule[0] == '=' else '##'} {title}", ""]


class _Break(NamedTuple):
    """Two lines of a paragraph, and the `word` that opens the second."""

    above: str
    below: str
    word: str

    @property
    def is_mid_sentence(self) -> bool:
        return self.word[0].islower() and self.above.rstrip()[-1] not in ".:*"

    def is_wrap(self, width: int | None, follows_wrap: bool) -> bool:
        """Agents also write a statement to a line, so Markdown's own rule would join too much."""
        above, in_bold = self.above, self.above.count("**") % 2 and self.below.count("**") % 2
        hangs = len(self.below) - len(self.below.lstrip()) > len(above) - len(above.lstrip())
        if in_bold or (self.is_mid_sentence and (width or follows_wrap or hangs)):
            return True
        ends = above.endswith(("  ", "\\", "**")) or (above[-1] in ".!?" and not follows_wrap)
        if ends or not width:
            return False
        return len(above.rpartition(" ")[0]) - _RAGGED <= width < len(above) + 1 + len(self.word)


def _wrap_width(breaks: Iterable[_Break]) -> int | None:
    """Where sentences break. Notes of a line each, which have no full stops, are not wrapped."""
    broken = (one.above for one in breaks if one.is_mid_sentence and ". " in f"{one.below} ")
    widths = [len(above) for above in broken if len(above) in _WIDTHS]
    return median_low(widths) if widths else None
