"""Key findings and dead ends in a research narrative.

A section is chosen by its heading. Its items are its subheadings, else its list items and table
rows, else its paragraphs.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from loopledger.reducers.markdown import Line, scan, split_row
from loopledger.reducers.sources import Source, SourceFile

_TEXT_CHARS_MAX = 1000
_RULED_OUT = re.compile(r"ruled[- ]out|dead[- ]ends?\b|negative findings|non-findings", re.I)
_FINDINGS = re.compile(r"\W*(?:\w+\W+){0,3}(?:findings|insights|discoveries)\b", re.I)
_RESTATED = re.compile(
    r"\b(?:cumulative|prior|previous|earlier|carried|summary|count|ratio)\b", re.I
)
_ONE_FINDING = re.compile(
    r"\W*(?:finding\b ?#?[\w.-]*|F[-\w]{0,12}\d[\w.-]{0,8})\**\s*(?:[:—–]|-+ )", re.I
)
_CONCLUSION = re.compile(r"\W*(?:\w+\W+)?(?:conclusions?|answer|results?)\W*", re.I)
_DISCUSSION = re.compile(
    r"\W*(?:\w+\W+){0,2}(?:observations|patterns|takeaways|recommendations)\s*(?::|$)", re.I
)
_SOURCES = re.compile(r"\W*(?:\d+\W+)?(?:sources|evidence|references|citations)\b", re.I)
_ORDINAL = re.compile(r"^(?:\d{1,3}[.)]|finding(?: \d{1,3})?:) +", re.I)
_GROUP = re.compile(r"\W*(?:P\d|critical|high|medium|low)\W*(?:\w+\W*)?|.*\bfindings\W*", re.I)
_IGNORED = re.compile(
    r"<!--|[-*]{3}$|\W{0,4}(?:confidence|severity|priority|status)\W{0,4}:.{0,30}$"
    r"|.{0,16}new(?:Info|Findings)Ratio\W{1,8}[01]\.\d",
    re.I,
)
_NOTHING = re.compile(
    r"\W*(?:(?:none|n/a|nothing|tbd)\b.{0,60}|none\b[^.]{0,30}\. .*"
    r"|no (?:new |further )?(?:findings|dead).*|)|\[[^]]*\]|<[^>]*>|\{[^}]*\}",
    re.I,
)
# `SHA-256` and `S3` are names. An id is marked as a finding's, padded with zeros, or a digest.
_ID = re.compile(r"^f(?:inding)?(?:\d|[-_:].*\d)|(?<![\d.])0\d|[\da-f]{32}", re.I)
# In code, `2**10` and a glob they are no emphasis.
_STARS = re.compile(r"(`[^`]{1,200}`|(?<=[A-Za-z\d])\*\*(?=\d)|(?<=/)\*\*(?=/))|\*\*")
_CITED = re.compile(r"\[(?:SOURCES?|CITATION|REF):([^\[\]]{1,1000})\]", re.I)
_PLACE = re.compile(
    r"https?://[^\s<>()\[\]`\"]+|(?<![\w./@-])[\w./@-]{1,300}\.\w{1,8}:\d+(?:-\d+)?"
)


class Item(msgspec.Struct, frozen=True):
    text: str
    citations: tuple[str, ...]
    source: Source


class Narrative(msgspec.Struct, frozen=True):
    """`consulted` are the citations under its headings for sources and evidence.

    `conclusions` stand in where an iteration records no finding.
    """

    findings: list[Item]
    conclusions: list[Item]
    ruled_out: list[Item]
    consulted: tuple[str, ...]


class Section(msgspec.Struct, frozen=True):
    """A heading and the lines up to the next. Code blocks are left out."""

    level: int
    title: str
    line: int
    body: list[Line]
    children: list["Section"]


def read_narrative(file: SourceFile) -> Narrative:
    findings: list[Item] = []
    ruled_out: list[Item] = []
    conclusions: list[Section] = []
    discussions: list[Section] = []
    evidence: list[str] = []
    pending = [outline(file)]
    while pending:
        part = pending.pop()
        if part.level > 1 and _ONE_FINDING.match(part.title):
            findings.append(_whole(part, file))
        elif part.level > 1 and _is_ruled_out(part):
            ruled_out += _items(part, file, ruled_out)
        elif _is_findings(part):
            findings += _items(part, file, ruled_out)
        else:
            evidence += (line.text for line in part.body) if _SOURCES.match(part.title) else ()
            conclusions += [part] if _CONCLUSION.fullmatch(part.title) else []
            discussions += [part] if part.level == 2 and _DISCUSSION.match(part.title) else []
            pending += reversed(part.children)
    consulted = citations_in("\n".join(evidence))
    closing = [item for part in conclusions for item in _entries(part, file)]
    closing = closing or [item for part in discussions for item in _items(part, file, [])]
    if len(closing) == 1 and not closing[0].citations:
        closing = [replace(closing[0], citations=consulted)]
    findings, closing, ruled_out = map(_without_placeholders, (findings, closing, ruled_out))
    return Narrative(findings, closing, ruled_out, consulted)


def outline(file: SourceFile) -> Section:
    root = Section(0, "", 1, [], [])
    path = [root]
    for line in scan(file.lines if file.is_text else ()):
        if line.kind == "heading":
            part = Section(len(line.marker), line.content[:_TEXT_CHARS_MAX], line.number, [], [])
            while path[-1].level >= part.level:
                path.pop()
            path[-1].children.append(part)
            path.append(part)
        elif line.kind not in ("code", "fence"):
            path[-1].body.append(line)
    return root


def citations_in(text: str) -> tuple[str, ...]:
    """Web addresses, `path:line` places, and whatever else stands in a `[SOURCE: …]` tag."""
    words = [word for word in text.split() if ":" in word and "." in word]
    found = [place.rstrip(".,;") for word in words for place in _PLACE.findall(word)]
    tags = _CITED.findall(text) if "[" in text else ()
    found += [tag.strip(" `") for tag in tags if not _PLACE.search(tag)]
    return tuple(dict.fromkeys(filter(None, found)))


def plain(text: str) -> str:
    """One line without emphasis or source tags, cut where it is longer than anyone would read."""
    line = _CITED.sub("", text[: 4 * _TEXT_CHARS_MAX])
    line = " ".join((_STARS.sub(r"\1", line) if "**" in line else line).split())
    return line if len(line) <= _TEXT_CHARS_MAX else f"{line[: _TEXT_CHARS_MAX - 1]}…"


def is_placeholder(text: str) -> bool:
    """Whether it is empty, says "none", is a template's slot, or is only the id of something."""
    return bool(_NOTHING.fullmatch(text) or (" " not in text and _ID.search(text)))


def _is_ruled_out(part: Section) -> bool:
    return len(part.title.split()) <= 6 and bool(_RULED_OUT.search(part.title))


def _is_findings(part: Section) -> bool:
    is_title = part.level == 1 and (part.children or "iteration" in part.title.lower())
    opening = part.title.partition("(")[0]
    return not is_title and bool(_FINDINGS.match(opening)) and not _RESTATED.search(opening)


def _items(part: Section, file: SourceFile, ruled_out: list[Item]) -> list[Item]:
    """A section's items. Dead ends that are filed among findings go to `ruled_out`."""
    items = list(_entries(part, file, paragraphs=not part.children))
    for child in part.children:
        if _is_ruled_out(child) and not _is_ruled_out(part):
            ruled_out.extend(_items(child, file, ruled_out))
        elif _is_group(child):
            items += _items(child, file, ruled_out)
        else:
            items.append(_whole(child, file))
    return items


def _is_group(part: Section) -> bool:
    """Whether a subheading sorts findings, and is not one itself."""
    if _ONE_FINDING.match(part.title):
        return False
    first = next((line.text for line in part.body if line.text), "")
    lists_ids = first.lower().replace(" ", "").startswith("|id|")
    return lists_ids or bool(_GROUP.fullmatch(part.title)) or (not first and bool(part.children))


def _whole(part: Section, file: SourceFile) -> Item:
    text = "\n".join(_lines_below(part))
    title = part.title
    if len(title.split()) < 3:  # A bare id or topic says too little.
        opening = takewhile(str.strip, text.lstrip().split("\n"))
        title = f"{title}: {' '.join(opening)}".rstrip(": ")
    return Item(plain(title), citations_in(f"{part.title}\n{text}"), file.source(part.line))


def _lines_below(part: Section) -> Iterator[str]:
    yield from (line.text for line in part.body)
    for child in part.children:
        yield from _lines_below(child)


def _entries(part: Section, file: SourceFile, paragraphs: bool = True) -> Iterator[Item]:
    blocks = _blocks(part.body)
    bold = [block for block in blocks if block[0] == "text" and block[2][0].startswith("**")]
    numbered = [block for block in blocks if block[0] == "number"]
    listed = [block for block in blocks if block[0] in ("bullet", "row")]
    if bold and listed and bold[0][1] < listed[0][1] and _ONE_FINDING.match(bold[0][2][0]):
        listed = bold
    chosen = numbered or listed or (blocks if paragraphs else [])
    starts = {line for _, line, _ in chosen}
    grouped: list[tuple[int, str, list[str]]] = []
    for _, line, lines in blocks:
        if line in starts:
            grouped.append((line, " ".join(lines), []))
        if grouped:
            grouped[-1][2].extend(lines)
    for line, text, lines in grouped:
        yield Item(plain(text), citations_in("\n".join(lines)), file.source(line))


def _blocks(body: Sequence[Line]) -> list[tuple[str, int, list[str]]]:
    """List items, table rows and paragraphs at the margin: their form, first line and lines."""
    blocks: list[tuple[str, int, list[str]]] = []
    after_blank = True
    for line in body:
        text = line.text
        frames_table = line.kind == "rule" or (line.kind == "row" and line.is_header)
        if not text or _IGNORED.match(text) or (frames_table and not line.indent):
            after_blank = True
            continue
        if line.kind == "item" and line.indent <= 1:
            form = "number" if line.marker[0].isdigit() else "bullet"
            blocks.append((form, line.number, [line.content]))
        elif line.kind == "row" and not line.indent:
            cells = filter(None, map(str.strip, split_row(text)))
            blocks.append(("row", line.number, [" · ".join(cells)]))
        elif blocks and (line.indent or not after_blank):
            blocks[-1][2].append(text)
        else:
            blocks.append(("text", line.number, [text]))
        after_blank = False
    return blocks


def _without_placeholders(items: list[Item]) -> list[Item]:
    bare = (Item(_ORDINAL.sub("", item.text), item.citations, item.source) for item in items)
    return [item for item in bare if not is_placeholder(item.text)]
