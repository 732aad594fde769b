"""Markdown as an outline of blocks, read in one pass.

A CommonMark parser is no help here: narratives are not CommonMark. Each line of a paragraph may
be a field of its own, fences are left open, and some files are megabytes of terminal output.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from loopledger.reducers.review.reading.vocabulary import TEXT_MAX

Kind = Literal["heading", "line", "bullet", "row", "json"]

_LINE_DEPTH, _INDENT_MAX = 7, 12
_JSON_DEPTH = 99  # It belongs to whatever stands before it.
# One `#` must be set as Markdown wants it, since it also opens comments in code.
_HEADING = re.compile(r"(?: {0,3}(?=#[ \t])| {0,8}(?=##))(#{1,6}+)[ \t]*(\S.*)")
_BULLET = re.compile(r"([ \t]{0,40})(?:[-*+•]|\d{1,4}[.)])[ \t]+(\S.*)")
_FENCE = re.compile(r"[ \t]{0,40}(`{3,9}|~{3,9})[ \t]*([^`]*)$")
_TABLE_RULE = re.compile(r"[ \t]*\|?[ :]*-[-:| \t]*$")
_CELL_BREAK = re.compile(r"(?<!\\)\|")
_FIELD = re.compile(
    r"[*_`]{0,2}(file:line|[a-z][a-z _/-]{0,28}?)(?: ?\([^()]{0,40}\))?"
    r"(?:[*_`]{0,2}:[*_`]{0,2}(?: +|$)|\*\*$)",
    re.IGNORECASE,
)
_OTHER_FIELD = re.compile(r"\*{0,2}[A-Za-z]+(?:[ -][A-Za-z]+){0,2}(?::\*\*|\*{0,2}:) ")
_SENTENCE = re.compile(r"(?![Ff]inding|[Ii]ssue)[A-Z][a-z]+ (?!\W*[A-Z][\w-]*\d)")
_FENCED_FINDING = re.compile(r"(?:- )?(?:(?:id|findingId): |\[P\d[\]-])")
_ESCAPED_BREAK = re.compile(r"\\n(?:\\n|#{1,6} |[-*|] |\d\. )")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_HTML_TAG = re.compile(r"</?(?:details|summary|b|strong|li|p)>")
# What each field is for, by its name without spaces or case.
_ROLES = {
    "id": "id findingid",
    "severity": "severity sev priority originalseverity",
    "final": "finalseverity revisedseverity adjudicatedseverity newseverity",
    "title": "title",
    "place": "file files file:line filefile:line location locations path where source fileref",
    "lines": "line lines",
    "claim": "finding claim description summary issue problem detail details",
    "evidence": "evidence evidencerefs file:lineevidence",
    "impact": "impact risk",
    "fix": "recommendation fix remediation recommendedfix suggestedfix recommendedaction",
    "dimension": "dimension category",
    "status": "status disposition verdict decision referee refereeverdict outcome adjudication "
    "finalverdict",
    "resolution": "resolution",
    "duplicate": "duplicateof sameas mergedinto",
    "counter": "counterevidencesought skeptic",
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
# These say what became of a finding only at the head of a table's column.
_COLUMN_ROLES = {"final": "final", "after": "final", "result": "status"}
_NOT_NAME = re.compile(r"[^a-z:]")


@dataclass(slots=True)
class Block:
    """`role` is set on a field such as `- **File**: a.py`, whose `value` is then `a.py`."""

    kind: Kind
    line: int
    depth: int
    text: str
    role: str | None = None
    value: str = ""
    children: list["Block"] = field(default_factory=list)


@lru_cache(maxsize=1024)
def role_of(name: str) -> str | None:
    return _ROLE_OF.get(_NOT_NAME.sub("", name.lower()))


def outline(lines: Sequence[str]) -> list[Block]:
    """Blocks nested by heading level and indent. A field belongs to the block before it."""
    root = Block("heading", 0, 0, "")
    path = [root]
    lines, numbers = _unescaped(lines)
    for block in _blocks(lines):
        for placed in (block, *block.children) if numbers else ():
            placed.line = numbers[placed.line - 1]
        while path[-1].depth > block.depth:
            path.pop()
        if path[-1].depth == block.depth and not _belongs(block, path[-1]):
            path.pop()
        path[-1].children.append(block)
        if block.kind != "json" and path[-1].depth != block.depth:
            path.append(block)
    return root.children


def _unescaped(lines: Sequence[str]) -> tuple[Sequence[str], list[int]]:
    """`echo` writes a whole document on one line, with `\\n` for each break.

    Returns the lines that were meant and, if they differ, the real line of each.
    """
    escaped = {
        index
        for index, line in enumerate(lines)
        if "\\n" in line and (index == 0 or line[0] == "#") and _ESCAPED_BREAK.search(line)
    }
    if not escaped:
        return lines, []
    parts = [line.split("\\n") if i in escaped else [line] for i, line in enumerate(lines)]
    numbers = [number for number, split in enumerate(parts, 1) for _ in split]
    return [part for split in parts for part in split], numbers


def _belongs(block: Block, before: Block) -> bool:
    if block.role == "id" or block.kind == "heading":
        return False
    if not block.role:
        # A field that has no role, or a plain sentence, after those that do.
        in_run = before.role or any(c.role and c.depth == block.depth for c in before.children[:30])
        plain = block.kind == "line" and _SENTENCE.match(block.text)
        return bool(in_run and (plain or _OTHER_FIELD.match(block.text)))
    # Fields run on under whatever came first, until one of them comes round again.
    return before.role != block.role and all(c.role != block.role for c in before.children[:30])


def _blocks(lines: Sequence[str]) -> Iterator[Block]:
    index, header, last = 0, None, None
    fences = _fences(lines)
    while index < len(lines):
        text = lines[index][:TEXT_MAX].replace("\xa0", " ").rstrip()
        if "\x1b" in text:
            text = _COLOUR.sub("", text).rstrip()
        if (end := fences.get(index)) is not None:
            if index + 1 < end and lines[index + 1].lstrip().startswith(("{", "[")):
                yield Block("json", index + 2, _JSON_DEPTH, "\n".join(lines[index + 1 : end]))
            index, last = end, None
        elif text.lstrip().startswith("|"):
            cells = [cell.strip() for cell in _CELL_BREAK.split(text.strip().strip("|"))]
            if header is None:
                header = [role_of(cell) or _COLUMN_ROLES.get(cell.lower()) for cell in cells]
            elif not _TABLE_RULE.match(text):
                yield _row(index + 1, header, cells)
        elif not text or _TABLE_RULE.match(text):
            header = last = None
        elif (block := _block(index + 1, text)).kind == "line" and _wraps(block, last):
            assert last is not None
            last.text += " " + block.text
            last.value += " " + block.text
        else:
            header, last = None, block
            yield block
        index += 1


def _wraps(block: Block, last: Block | None) -> bool:
    """Whether a line goes on with the sentence of the line above."""
    if last is None or last.kind == "heading" or block.role or len(last.text) > TEXT_MAX:
        return False
    open_bold = last.text.count("**") % 2 == 1
    return open_bold or (block.text[0].islower() and last.text[-1] not in ".:*")


def _fences(lines: Sequence[str]) -> dict[int, int]:
    """The last line of each fenced block, by its first. One that never closes hides nothing."""
    spans: dict[int, int] = {}
    opened, mark = -1, ""
    for index, line in enumerate(lines):
        match = _FENCE.match(line[:200]) if "```" in line or "~~~" in line else None
        if not match:
            continue
        if not mark or (match[1] == mark and match[2].strip()):
            opened, mark = index, match[1]
        elif match[1].startswith(mark) and not match[2].strip():
            # A model may wrap its whole answer in one fence, or write a finding's fields in one.
            whole = opened <= 2 and lines[opened].rstrip().endswith(("markdown", "md"))
            if not whole and not _FENCED_FINDING.match(lines[opened + 1]):
                spans[opened] = index
            mark = ""
    return spans


def _depth(text: str) -> int:
    if not text[0].isspace():
        return _LINE_DEPTH
    indent = len(text[: len(text) - len(text.lstrip())].expandtabs(4))
    return _LINE_DEPTH + (min(indent, _INDENT_MAX) + 1 if indent > 1 else 0)


def _block(line: int, text: str) -> Block:
    if "#" in text[:9] and (match := _HEADING.match(text)):
        return Block("heading", line, len(match[1]), match[2].rstrip("# "))
    if text[0] == "<":
        text = _HTML_TAG.sub("", text) or text
    if match := _BULLET.match(text):
        block = Block("bullet", line, max(_depth(text), _LINE_DEPTH + 1), match[2])
    else:
        block = Block("line", line, _depth(text), text.lstrip("> \t") or text)
    block.role, block.value = _field(block.text)
    # One line may hold several fields: `Severity: P1 | File: a.py`.
    for part in block.text.split(" | ")[1:8] if " | " in text else ():
        role, value = _field(part)
        if role:
            block.children.append(Block("line", line, block.depth + 1, part, role, value))
            block.value = block.value.partition(" | ")[0]
    return block


def _field(text: str) -> tuple[str | None, str]:
    match = _FIELD.match(text) if ":" in text[:80] or text.endswith("**") else None
    role = role_of(match[1]) if match else None
    return (role, text[match.end() :]) if match and role else (None, "")


def _row(line: int, header: list[str | None], cells: list[str]) -> Block:
    """A table row is a block whose fields are its cells or, in a table of fields, one field."""
    depth = _LINE_DEPTH + 1
    if len(cells) == 2 and not any(header) and (role := role_of(cells[0])):
        return Block("bullet", line, depth, ": ".join(cells), role, cells[1])
    row = Block("row", line, depth, cells[0])
    for role, cell in zip(header, cells, strict=False):
        if role and cell:
            row.children.append(Block("line", line, depth + 1, cell, role, cell))
    return row
