"""Markdown in its plainest spelling, so that how a text was saved does not change what it says."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

_MARKED_UP = re.compile(r"</?[a-z]|_(?<![\w./`-]_)|!\[|~~|&nbsp;|>(?<!\S>)|\\[\[>]")
_QUOTE = re.compile(r"\A\s{0,3}(?:> ?)+")
# Names in code that are often written without backticks.
_DUNDER = "__(?:init|main|proto|name|all|call|del|eq|hash|repr|str|a?enter|a?exit|[gs]et[a-z]*)__"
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
    (
        re.compile(rf"(?<![\w./-])(?!{_DUNDER})_{{1,2}}([^\s_][^_]{{0,120}})_{{1,2}}(?![\w./])"),
        r"**\1**",
    ),
    (re.compile(r"~~[\w*\[\]]{1,12}~~ (?:(?:->|→) )?(?=\W{0,3}(?:P\d|Low|Medium|High))"), ""),
]
_BADGES = re.compile(r"(?:\[[a-z-]{3,20}\] ?){1,3}")
_BORDER = re.compile(r"\s*+(?:[┌├└┏┣┡┗╭╰][\u2500-\u257f]++|\+[-=:]++\+[-=:+]++)\s*+")
_BARS = str.maketrans("│┃", "||")
_COLUMN_NAMES = re.compile(r"\s*+\|(?:[^|\d]*+\|){2,}+\s*+")
_UNDERLINE = re.compile(r" {0,3}(?:==++|--++)\s*+")
_NO_PARAGRAPH = re.compile(r"\s*+(?:$|[#|<]|```|~~~|[-=*_ ]++$|.*? \| )")
# A label, a tag, a mark or a place opens a statement of its own, whatever stands above it.
_GOES_ON = re.compile(
    r"""\s*+(?!\d{1,9}[.)]\s | ``` | \w++(?:=|\ [—–-]\ ) | \S{1,400}:\d++`?(?::|\ [—–\[-]))
    (?!(?:[\w'/-]++ | [^\Wa-z][\w'/-]*+(?:\ [\w'/-]++){1,2})
       (?:\ \([^()]{0,40}\))? \**[:：](?!\d|//))
    (`[^`]*+`\S*+ | [\w`"“'(./$@§]\S*+)""",
    re.VERBOSE,
)
_UNFINISHED = re.compile(
    r"(?:[,—–]| (?:a|an|the|of|to|in|at|on|by|for|from|with|and|or|but|is|are|that|as|via))\Z"
)
_SENTENCE = re.compile(r"\s*+[A-Z][a-z]*+,? [a-z`]")
_ASIDE = re.compile(r"\s*+(?:\(`|(?:`[^`:]*+`|[./][^\s:]*+)(?:[,.;)]| [a-z]|$))")
_ITEM = re.compile(r"\s*+(?:[-*+•]|\d{1,9}[.)]) ")
# The columns at which prose is wrapped, and how far a line wrapped by hand may stray from its own.
_WIDTHS, _RAGGED = range(50, 121), 8
# Findings are read from the start of a line only, so joining more would hide some.
_SPAN_MAX, _CELL_LINES_MAX = 1500, 20
# By the index of the first line of each.
Spans = dict[int, list[str]]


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


def spanning_lines(lines: Sequence[str], code: Container[int]) -> Spans:
    """The lines outside `code` that are to be read as one. A line that is used up is empty."""
    prose = ["" if at in code else line for at, line in enumerate(lines)]
    spans = _underlined(prose) | _drawn_tables(prose) | _comment_ends(prose) | _badged(prose)
    return spans | _wrapped(["" if at in spans else line for at, line in enumerate(prose)])


def _comment_ends(lines: Sequence[str]) -> Spans:
    """`gh pr view --comments` prints `--` around each comment. No heading reaches past that."""
    is_thread = any(line.startswith("association:\t") for line in lines)
    return {at: ["# --"] for at, line in enumerate(lines) if line == "--"} if is_thread else {}


def _badged(lines: Sequence[str]) -> Spans:
    """A badge on a line of its own opens the paragraph below it, unless it follows a title."""
    spans = Spans()
    for at in (at for at, line in enumerate(lines[:-2]) if _BADGES.fullmatch(line)):
        gap, below = lines[at + 1 : at + 3]
        above = "".join(lines[max(0, at - 2) : at])
        is_titled = above.startswith(("###", "**")) and len(above.split()) > 3
        if not (is_titled or gap.strip() or _NO_PARAGRAPH.match(below) or _ITEM.match(below)):
            spans[at] = [lines[at], gap, below]
    return spans


def _underlined(lines: Sequence[str]) -> Spans:
    """Agents also rule off a finding, so every underline must be as long as its title."""
    ruled = {
        at: (title.strip(), rule.strip())
        for at, (title, rule) in enumerate(pairwise(lines))
        if _UNDERLINE.fullmatch(rule) and not _NO_PARAGRAPH.match(title)
        if not (rule.strip() == "---" and ":" in title)  # The end of front matter, or of a field.
    }
    # A formatter counts the backslash before each bracket.
    fit = (
        abs(len(title) - len(rule)) <= 1 + 2 * title.count("[") for title, rule in ruled.values()
    )
    if not all(fit) or all(rule == "---" for _, rule in ruled.values()):
        return {}
    return {
        at: [f"{'#' if rule[0] == '=' else '##'} {title}", ""]
        for at, (title, rule) in ruled.items()
    }


def _drawn_tables(lines: Sequence[str]) -> Spans:
    """Those that a terminal drew, if they name their columns. Any other box is only text."""
    borders = {at for at, line in enumerate(lines) if _BORDER.fullmatch(line)}
    spans = Spans()
    for at in (at for at in sorted(borders) if 0 < at < len(lines) - 1):
        header = lines[at - 1].translate(_BARS)
        is_first = not any(map(_is_row, lines[max(0, at - 3) : at - 1]))
        if is_first and _COLUMN_NAMES.fullmatch(header) and _is_row(lines[at + 1]):
            top = {at - 2: [""]} if at - 2 in borders else {}
            spans |= top | {at - 1: [header], at: ["|---|"]} | _drawn_rows(lines, at + 1, borders)
    return spans


def _drawn_rows(lines: Sequence[str], at: int, borders: Container[int]) -> Spans:
    """Each row with the border below it."""
    spans, first = Spans(), at
    while at < len(lines) and _is_row(lines[at]):
        row = lines[at].translate(_BARS)
        if 0 < at - first < _CELL_LINES_MAX and at - 1 not in borders and _goes_on_row(row):
            cells = zip_longest(spans[first][0].split("|"), row.split("|"), fillvalue="")
            row = "|".join(f" {above.strip()} {below.strip()} " for above, below in cells).strip()
        else:
            first = at
        at += 2 if at + 1 in borders else 1
        spans[first] = [row, *[""] * (at - first - 1)]
    return spans


def _is_row(line: str) -> bool:
    return line.lstrip().startswith(("|", "│", "┃"))


def _goes_on_row(row: str) -> bool:
    """Whether its cells only hold what did not fit in those above."""
    first, *others = row.strip().split("|")[1:]
    return not first.strip() and not any(cell.strip()[:1].isupper() for cell in others)


def _wrapped(lines: Sequence[str]) -> Spans:
    breaks = {
        at: _Break(above, below, word[1])
        for at, (above, below) in enumerate(pairwise(lines), 1)
        if above and (word := _GOES_ON.match(below))
        if not (_NO_PARAGRAPH.match(above) or _NO_PARAGRAPH.match(below))
    }
    spans, width, first, span = Spans(), _wrap_width(breaks.values()), -1, list[str]()
    for at, one in breaks.items():
        if at != first + len(span):
            first, span = at - 1, [one.above]
        if one.is_wrap(width, span) and len("\n".join((*span, one.below))) <= _SPAN_MAX:
            span = spans[first] = [*span, one.below]
    return spans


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
        if _splits_bold(above) and _splits_bold(below):
            return True
        hangs = _indent(below) > _indent(span[0])
        in_item = len(above) in _WIDTHS and _ITEM.match(span[0])
        if self.is_mid_sentence and (is_unfinished or hangs or in_item):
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
        # Anything else may open the next finding of a list that has no bullets.
        return bool(is_unfinished or hangs or _ASIDE.match(below))


def _splits_bold(line: str) -> bool:
    return "".join(line.split("`")[::2]).count("**") % 2 == 1


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _wrap_width(breaks: Iterable[_Break]) -> int | None:
    """Where sentences break. Notes of a line each, which have no full stops, are not wrapped."""
    broken = (one.above for one in breaks if one.is_mid_sentence and ". " in f"{one.below} ")
    widths = sorted(len(above) for above in broken if len(above) in _WIDTHS)
    return widths[(len(widths) - 1) // 2] if widths else None
