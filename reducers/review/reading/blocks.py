"""A review's narrative as an outline of blocks, in which each line may be a finding's field."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from loopledger.reducers.markdown import Line, scan, split_row
from loopledger.reducers.review.reading.vocabulary import TEXT_MAX

Kind = Literal["heading", "line", "bullet", "row", "json"]

_LINE_DEPTH, _INDENT_MAX = 7, 12
_JSON_DEPTH = 99  # It belongs to whatever stands before it.
_FIELD = re.compile(
    r"[*_`]{0,2}(file:line|[a-z][a-z _/-]{0,28}?)(?: ?\([^()]{0,40}\))?"
    r"(?:[*_`]{0,2}:[*_`]{0,2}(?: +|$)|\*\*$)",
    re.IGNORECASE,
)
_OTHER_FIELD = re.compile(r"\*{0,2}[A-Za-z]+(?:[ -][A-Za-z]+){0,2}(?::\*\*|\*{0,2}:) ")
_SENTENCE = re.compile(r"(?![Ff]inding|[Ii]ssue)[A-Z][a-z]+ (?!\W*[A-Z][\w-]*\d)")
# A model may write a finding's fields in a code block.
_FENCED_FINDING = re.compile(r"(?:- )?(?:(?:id|findingId): |\[P\d[\]-])")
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
    for block in _blocks(lines):
        while path[-1].depth > block.depth:
            path.pop()
        if path[-1].depth == block.depth and not _belongs(block, path[-1]):
            path.pop()
        path[-1].children.append(block)
        if block.kind != "json" and path[-1].depth != block.depth:
            path.append(block)
    return root.children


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
    header = last = None
    for line in scan(lines, read_code=_FENCED_FINDING.match, width=TEXT_MAX):
        if line.kind == "code":
            if line.text.partition("\n")[0].lstrip().startswith(("{", "[")):
                yield Block("json", line.number, _JSON_DEPTH, line.text)
            last = None
        elif line.text.startswith("|"):
            # Agents also double the bars at the ends of a row.
            cells = [cell.strip() for cell in split_row(f"|{line.text.strip('|')}|")]
            if header is None:
                header = [role_of(cell) or _COLUMN_ROLES.get(cell.lower()) for cell in cells]
            elif line.kind == "row":
                yield _row(line.number, header, cells)
        elif line.kind in ("blank", "rule"):
            header = last = None
        elif (block := _block(line)).kind == "line" and last and _wraps(block, last):
            last.text += " " + block.text
            last.value += " " + block.text
        else:
            header, last = None, block
            yield block


def _wraps(block: Block, last: Block) -> bool:
    """Whether a line goes on with the sentence of the line above."""
    if last.kind == "heading" or block.role or len(last.text) > TEXT_MAX:
        return False
    open_bold = last.text.count("**") % 2 == 1
    return open_bold or (block.text[0].islower() and last.text[-1] not in ".:*")


def _block(line: Line) -> Block:
    if line.kind == "heading":
        return Block("heading", line.number, len(line.marker), line.content)
    depth = _LINE_DEPTH + (min(line.indent, _INDENT_MAX) + 1 if line.indent > 1 else 0)
    if line.kind == "item":
        block = Block("bullet", line.number, max(depth, _LINE_DEPTH + 1), line.content)
    else:
        block = Block("line", line.number, depth, line.content)
    block.role, block.value = _field(block.text)
    # One line may hold several fields: `Severity: P1 | File: a.py`.
    for part in block.text.split(" | ")[1:8]:
        role, value = _field(part)
        if role:
            block.children.append(Block("line", line.number, block.depth + 1, part, role, value))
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
