"""Markdown in its plainest spelling, so that how a text was saved does not change what it says."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

_MARKED_UP = re.compile(r"</?[a-z]|_(?<![\w./`-]_)|!\[|~~|&nbsp;|>(?<!\S>)|\\[\[>]")
_QUOTE = re.compile(r"\A\s{0,3}(?:> ?)+")
_MARKUP: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(r"\\\[([^\\\]]{0,80})\\?\]"), r"[\1]"),
    (re.compile(r"(?<=[-=])\\>"), ">"),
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
_BORDER = re.compile(r"\s*+(?:[├┣┡][\u2500-\u257f]++|\+[-=:]++\+[-=:+]++)\s*+")
_BARS = str.maketrans("│┃", "||")
_COLUMN_NAMES = re.compile(r"\s*+\|(?:[^|\d]*+\|){2,}+\s*+")
_UNDERLINE = re.compile(r" {0,3}(?:==++|--++)\s*+")
_NAME = re.compile(r"[^:.]{1,60}")
_NO_PARAGRAPH = re.compile(r"\s*+(?:$|[#|<]|```|~~~|[-=*_ ]++$)")
# A label, a tag, a mark or a place opens a statement of its own, whatever stands above it.
_GOES_ON = re.compile(
    r"""\s*+(?!\d{1,9}[.)]\s | ``` | \*\*[^a-z`] | \w++= | \S{1,400}:\d++`?(?::|\ [—–\[-]))
    (?!(?:[\w'/-]++ | [^\Wa-z][\w'/-]*+(?:\ [\w'/-]++){1,2})
       (?:\ \([^()]{0,40}\))? \**[:：](?!\d|//))
    (?:\*\*)? (`[^`]*+`\S*+ | [\w`"“'(./$@§]\S*+)""",
    re.VERBOSE,
)
_UNFINISHED = re.compile(
    r"(?:[,—–]| (?:a|an|the|of|to|in|at|on|by|for|from|with|and|or|but|is|are|that|as|via))\Z"
)
_SENTENCE = re.compile(r"\s*+[A-Z][a-z]*+,? [a-z`]")
_PLACE = re.compile(r"[^(]*?:\d|\([A-Z]")
_WIDTHS, _RAGGED, _SPAN_MAX = range(50, 121), 8, 1500


def without_markup(line: str) -> str:
    """HTML, badges, quoting and escaped brackets become plain Markdown.

    Only `<summary>` and `</details>` stay, each opening its line.
    """
    if not _MARKED_UP.search(line):
        return line
    line = _QUOTE.sub("", line)
    parts = line.split("`")
    for pattern, plain in _MARKUP:
        parts[::2] = [pattern.sub(plain, part) for part in parts[::2]]
    plain_line = "`".join(parts)
    if "<summary" in line:
        return f"<summary>{plain_line.strip()}"
    return "</details>" if "</details>" in line and not plain_line.strip() else plain_line


def spanning_lines(lines: Sequence[str], code: Container[int]) -> dict[int, list[str]]:
    """The lines outside `code` that are to be read as one, by the index of the first."""
    prose = ["" if at in code else line for at, line in enumerate(lines)]
    headings = dict(_underlined(prose))
    prose = ["" if at in headings else line for at, line in enumerate(prose)]
    return headings | dict(_wrapped(prose)) | dict(_drawn_rows(prose))


def _underlined(lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Agents also rule off a field, so one underline at least must be as long as its title."""
    ruled = [
        (at, title.strip(), rule.strip())
        for at, (title, rule) in enumerate(pairwise(lines))
        if _UNDERLINE.fullmatch(rule) and not _NO_PARAGRAPH.match(title)
        if not (title.lstrip().startswith(("- ", "* ", "+ ")) or "|" in title)
    ]
    underlines = any(len(title) == len(rule) and rule != "---" for _, title, rule in ruled)
    for at, title, rule in ruled if underlines else ():
        if _NAME.fullmatch(title) or abs(len(title) - len(rule)) <= len(title) // 4:
            yield at, [f"{'#' if rule[0] == '=' else '##'} {title}", ""]


def _drawn_rows(lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """A table that a terminal drew, if it names its columns. Any other box is only text."""
    borders, end = {at for at, line in enumerate(lines) if _BORDER.fullmatch(line)}, 0
    for at in sorted(borders):
        if at > end and _COLUMN_NAMES.fullmatch(header := lines[at - 1].translate(_BARS)):
            yield from ((at - 1, [header]), (at, ["|---|"]))
            end = at + 1
            while end < len(lines) and (row := lines[end].translate(_BARS)).lstrip()[:1] == "|":
                span = [row, ""] if end + 1 in borders else [row]
                yield end, span
                end += len(span)


def _wrapped(lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    breaks = {
        at: _Break(above, below, word[1])
        for at, (above, below) in enumerate(pairwise(lines), 1)
        if above and (word := _GOES_ON.match(below)) and not _NO_PARAGRAPH.match(above)
    }
    width, first, span = _wrap_width(breaks.values()), -1, list[str]()
    for at, one in breaks.items():
        if at != first + len(span):
            first, span = at - 1, [one.above]
        if one.is_wrap(width, span) and len("\n".join((*span, one.below))) <= _SPAN_MAX:
            span.append(one.below)
            yield first, span


class _Break(NamedTuple):
    """Two lines of a paragraph, and the `word` that opens the second."""

    above: str
    below: str
    word: str

    @property
    def is_mid_sentence(self) -> bool:
        return self.word[0].islower() and self.above.rstrip()[-1] not in ".:*"

    def is_wrap(self, width: int | None, span: Sequence[str]) -> bool:
        """Agents also write a statement to a line, so Markdown's own rule would join too much."""
        above, below, is_unfinished = self.above, self.below, _UNFINISHED.search(self.above[-8:])
        if above.count("**") % 2 and below.count("**") % 2:
            return True
        hangs = _indent(below) > _indent(span[0])
        if self.is_mid_sentence and (is_unfinished or hangs):
            return True
        if not width or len(above.rpartition(" ")[0]) > width + _RAGGED:
            return False
        reach = len(above) + 1 + len(self.word)
        if self.is_mid_sentence:
            return reach > width - 2 * _RAGGED
        if reach <= width:
            return False
        if above.endswith((".", "!", "?", "**", "  ")):
            return len(span) > 1 and _SENTENCE.match(below) is not None
        # A capital or a place may open the next finding of a list that has no bullets.
        may_open = self.word[0].isalnum() or (len(span) == 1 and _PLACE.match(self.word))
        return bool(is_unfinished or hangs or not may_open)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _wrap_width(breaks: Iterable[_Break]) -> int | None:
    """Where sentences break. Notes of a line each, which have no full stops, are not wrapped."""
    broken = (one.above for one in breaks if one.is_mid_sentence and ". " in f"{one.below} ")
    widths = [len(above) for above in broken if len(above) in _WIDTHS]
    return median_low(widths) if widths else None
