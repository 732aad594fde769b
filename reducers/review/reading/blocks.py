"""A review's narrative as an outline of blocks, in which each line may be a finding's field."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from math import inf
from typing import Literal

from loopledger.reducers.jsonlines import parse_objects
from loopledger.reducers.markdown import Line, scan, split_row
from loopledger.reducers.review.reading.lead import read_lead
from loopledger.reducers.review.reading.places import TEXT_MAX
from loopledger.reducers.review.reading.terms import has, label_rating, size_of, terms_of, words_in
from loopledger.reducers.review.reading.words import COLUMNS, FIELDS

Kind = Literal["heading", "line", "bullet", "row", "code"]

_LINE_DEPTH, _INDENT_MAX = 7, 12
_CODE_DEPTH = 99  # It belongs to whatever stands before it.
_FIELD = re.compile(
    r"[^\w\[]{0,6}(file:line|[^\W\d_](?:[^\W\d]|[ /'-]){0,28}?)(?: ?\([^()]{0,40}\))?"
    r"(?:[*_`]{0,2}(?::[*_`]{0,2}(?: +|$)|：[*_`]{0,2} *)|\*\*$)",
    re.IGNORECASE,
)
# A model may write a finding's fields in a code block.
_FENCED = re.compile(r"(?:- )?(?:(?:id|findingId|severity): |\[P\d[\]-])|(?:findings|issues):$")
_ADDRESSED = re.compile(r"✅ Addressed in commits? [0-9a-f]{7,40}(?: to [0-9a-f]{7,40})?")
_NEXT_FIELD = re.compile(r"(?:[.,;] | (?=\*\*))(?=\**(?:Status|File|Location)\**:)")
_ROLE_OF = {name: role for role, names in FIELDS.items() for name in names.split()}


@dataclass(slots=True)
class Block:
    """`role` is set on a field such as `- **File**: a.py`, whose `value` is then `a.py`.

    `end` is the last line of all that stands under it, and `number` its place in a list.
    `written` is its Markdown, after any blank line, and `overflow` what `text` has no room for.
    """

    kind: Kind
    line: int
    depth: int
    text: str
    role: str | None = None
    value: str = ""
    children: list["Block"] = field(default_factory=list)
    end: int = 0
    number: str | None = None
    written: str = ""
    overflow: str = ""
    is_title: bool = False

    @property
    def roles(self) -> set[str]:
        return {child.role for child in self.children[:30] if child.role}


@lru_cache(maxsize=1024)
def role_of(name: str) -> str | None:
    last = name.lower().split()[1:]  # `Concrete fix` and `Fix suggestion`.
    is_fix = len(last) == 1 and _ROLE_OF.get(last[0]) == "fix"
    is_fix = is_fix and not (label_rating(name) or has(terms_of(name), "put_off"))
    return _ROLE_OF.get("".join(filter(str.isalpha, name.lower())), "fix" if is_fix else None)


def is_labelled(block: Block) -> bool:
    """Whether it is a heading, or opens with a name such as `Impact:`, known or not."""
    is_named = block.kind != "code" and _opens_with_name(block.text)
    return bool(block.role) or block.kind == "heading" or is_named


def is_ruled_off(lines: Sequence[str], number: int) -> bool:
    return "---" in lines[max(0, number - 3) : number]


def _opens_with_name(text: str) -> bool:
    name = _FIELD.match(text)
    return name is not None and size_of(name[1]) <= 3


def outline(lines: Sequence[str]) -> list[Block]:
    """Blocks nested by heading level and indent. A field belongs to the block before it."""
    if _is_json(lines):
        return [Block("code", 1, _CODE_DEPTH, "\n".join(lines))]
    root = Block("heading", 0, 0, "")
    path = [root]
    for block in _blocks(lines):
        while path[-1].depth > block.depth or path[-1].kind == "row":
            path.pop().end = block.line - 1
        if path[-1].depth == block.depth and not _belongs(block, path[-1]):
            path.pop().end = block.line - 1
        if _rates_title(block, path[-1]):
            block.role, block.value = "severity", block.text
        path[-1].children.append(block)
        if block.kind != "code" and path[-1].depth != block.depth:
            path.append(block)
    for block in path:
        block.end = len(lines)
    return root.children


def _is_json(lines: Sequence[str]) -> bool:
    opens = bool(lines) and lines[0].startswith(("{", "["))
    return opens and all(one.fields for one in parse_objects("\n".join(lines)))


def _rates_title(block: Block, above: Block) -> bool:
    """`**High Severity**` right below a finding's title is a field, and no caption."""
    if block.kind != "line" or above.kind != "heading" or above.children or above.depth < 2:
        return False
    is_label = block.text.strip("*").lower().endswith(" severity") and label_rating(block.text)
    return bool(is_label) and size_of(above.text) > 3


def _belongs(block: Block, before: Block) -> bool:
    is_lead_in = before.role == "status" and not block.role and block.text.endswith(":")
    if block.role == "id" or block.kind == "heading" or is_lead_in:
        return False
    if block.role:
        # Fields run on under whatever came first, until one of them comes round again.
        is_more = block.text.lstrip("*").lower().startswith("detail")  # It may follow `issue:`.
        return block.role != before.role and (is_more or block.role not in before.roles)
    # A field that has no role, or a plain sentence, after a title in bold or after other fields.
    titled = before.kind == "line" and before.text.startswith("**") and before.text[-1] in "*)`"
    in_run = before.role or any(c.role and c.depth == block.depth for c in before.children[:30])
    if not (titled or in_run) or (lead := read_lead(block.text)).alias:
        return False
    is_field = _opens_with_name(block.text) and not block.text.endswith("**")
    opens = lead.number or lead.tagged or lead.named
    return not opens and bool(is_field or (block.kind == "line" and not lead.bold))


def _blocks(lines: Sequence[str]) -> Iterator[Block]:
    header: list[str] | None = None
    folds: list[int] = []
    depth, item_depth = 1, _LINE_DEPTH  # The last heading's, and that of an item.
    scanned = scan(lines, read_code=_FENCED.match, width=TEXT_MAX, plain=True)
    footer = _footer(scanned)
    for above, line in pairwise((*scanned[:1], *scanned)):
        if line.kind == "code":
            yield Block("code", line.number, _CODE_DEPTH, line.text, written=line.raw)
        elif line.text.startswith("|") or line.is_header or (header and "|" in line.text):
            # Agents also double the bars at the ends of a row.
            cells = [cell.strip() for cell in split_row(f"|{line.text.strip('|')}|")]
            if header is None and not _is_severity_field(cells):
                header = cells
                continue
            header = header or ["", ""]
            if line.kind != "rule" and (row := _row(line, header, cells)):
                if row.kind == "row" and above.kind == "rule":
                    row.written = f"\n| {' | '.join(header)} |\n{above.text}\n{row.written}"
                yield row
        elif line.text.startswith("<summary>") or line.text == "</details>":
            yield from _details(line, depth, folds)
        elif line.kind in ("blank", "rule", "fence") or not line.text.strip("=*_ "):
            header = None
        else:
            header, block = None, _block(line, item_depth)
            block.written = block.written if above.content else f"\n{block.written}"
            if line.number > footer and has(terms_of(block.value[:24]), "resolved", "passed"):
                block.role = None
            if block.kind == "heading":
                lead, depth = read_lead(block.text, whole=True), block.depth
                is_item = lead.title and (lead.alias or (lead.number and lead.tagged))
                item_depth = depth if is_item and depth > 1 else _LINE_DEPTH
            yield block


def _footer(scanned: Sequence[Line]) -> float:
    """The last rule, if all below it is like `Date: …` or `Status: Done`, and so of the review."""
    for line in reversed(scanned):
        if line.kind == "rule":
            return line.number
        is_named = line.kind != "heading" and _opens_with_name(line.content)
        is_named = is_named and _field(line.content)[0] in (None, "status")
        if line.content and (not is_named or has(terms_of(line.content[:80]), "severity")):
            break
    return inf


def _is_severity_field(cells: list[str]) -> bool:
    """A table of fields may have no header but `Severity | High`."""
    if len(cells) != 2 or role_of(cells[0]) != "severity":
        return False
    said = words_in(terms_of(cells[1][:40]))
    return len(said) == 1 and has(said, "severity") and not has(said, "noun")


def _details(line: Line, depth: int, folds: list[int]) -> Iterator[Block]:
    """A summary is a heading up to its `</details>`, unless it folds away part of a finding."""
    lead = read_lead(line.content, whole=True)
    if line.text == "</details>":
        if folds and (depth := folds.pop()):
            yield Block("heading", line.number, depth, "")
    elif lead.alias or lead.number or lead.rating or has(terms_of(line.content), "noun", "recheck"):
        folds.append(min(max([depth, *folds[-6:]]) + 1, _LINE_DEPTH - 1))
        yield Block("heading", line.number, folds[-1], line.content)
    else:
        folds.append(0)


def _block(line: Line, item_depth: int) -> Block:
    """Below a heading that is an item, at `item_depth`, `### Issue` is one of its fields."""
    if line.kind == "heading":
        role, depth = role_of(line.content), len(line.marker)
        bold = f"**{line.content.strip('*')}**\n"
        if role not in (None, "id") and (depth > min(item_depth, 3) or role == "severity"):
            return Block("line", line.number, _LINE_DEPTH, line.content, role, written=bold)
        return Block(
            "heading", line.number, depth, line.content, written=bold, is_title=line.is_title
        )
    depth = _LINE_DEPTH + (min(line.indent, _INDENT_MAX) + 1 if line.indent > 1 else 0)
    if line.kind == "item":
        block = Block("bullet", line.number, max(depth, _LINE_DEPTH + 1), line.content)
        block.number = line.marker[:-1] or None
    else:
        block = Block("line", line.number, depth, line.content)
    block.role, block.value = _field(block.text)
    block.written, block.overflow = line.raw, line.raw[len(line.raw[:TEXT_MAX].rstrip()) :].rstrip()
    # One line may hold several fields: `Severity: P1 | File: a.py`.
    text = _NEXT_FIELD.sub(" | ", block.text) if block.role == "severity" else block.text
    for part in text.replace(" · ", " | ").split(" | ")[1:8]:
        role, value = _field(part)
        if role:
            block.children.append(Block("line", line.number, block.depth + 1, part, role, value))
            block.value = _NEXT_FIELD.split(block.value)[0].partition(" | ")[0]
    return block


def _field(text: str) -> tuple[str | None, str]:
    if _ADDRESSED.fullmatch(text):
        return "status", text
    named = ":" in text[:80] or "：" in text[:80] or text.endswith("**")
    match = _FIELD.match(text) if named else None
    role = role_of(match[1]) if match else None
    # `issue (blocking): Title` is no field.
    is_comment = role == "claim" or text.startswith("suggestion (")
    if not (match and role) or (is_comment and label_rating(match[0].partition("(")[2])):
        return None, ""
    return role, "CVSS " * match[1].upper().startswith("CVSS") + text[match.end() :]


def _row(at: Line, header: list[str], cells: list[str]) -> Block | None:
    """A table row is a block whose fields are its cells or, in a table of fields, one field."""
    line, depth = at.number, _LINE_DEPTH + 1
    roles = [role_of(cell) or COLUMNS.get(cell.lower()) for cell in header[: len(cells)]]
    for column in (n for n, role in enumerate(roles) if role == "class"):
        lacks_one = {"claim", "title"} & {*roles} and not {"severity", "impact"} & {*roles}
        is_rating = lacks_one and label_rating(cells[column][:40])
        roles[column] = "severity" if is_rating else None
    if len(cells) == 2 and roles[0] in (None, "claim") and (role := role_of(cells[0])):
        text = ": ".join(cells)
        return Block("bullet", line, depth, text, role, cells[1], written=f"\n{text}")
    counts = len(roles) > 1 and roles[1] not in ("lines", "id")
    count = cells[1].strip("*").partition(" (")[0] if counts else ""
    if count[:1].isdecimal() and size_of(count) <= 2 and label_rating(cells[0]):
        return None
    if "severity" in roles and not {"claim", "title"} & {*roles}:
        free = [at for at, role in enumerate(roles) if not role and size_of(cells[at]) > 2]
        if free and not has(terms_of(" ".join(header)[:200]), "legend"):
            roles[free[0]] = "claim"
    row = Block("row", line, depth, cells[0], written=at.text)
    other = "note" if {"claim", "title"} & {*roles} else None
    for name, role, cell in zip(header, roles, cells, strict=False):
        if cell and (role := role or (other if size_of(cell) > 2 else None)):
            written = f"\n{name}: {cell}"
            row.children.append(Block("line", line, depth + 1, cell, role, cell, written=written))
    return row
