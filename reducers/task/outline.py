"""Reads a checkpoint's task tree, written as a table or as an indented list."""

import re
from collections.abc import Iterator
from typing import NamedTuple, cast

from loopledger.reducers.markdown import Line
from loopledger.reducers.task.checkpoint import cells_of, plain, unbulleted, with_headers
from loopledger.reducers.task.records import NODE_ID, PRIORITIES, Node, Priority
from loopledger.reducers.task.tree import MARKS, Status

_DECORATION = "".join(MARKS.values()) + "⚠\ufe0f*`[] \t"
_TREE_GLYPHS = "│├└─ \t"
_LISTED = re.compile(r"([A-Za-z]{0,8}\d[A-Za-z0-9._-]{0,30})(?![\w])")
_PRIORITY = re.compile(rf"[(\[|·,] ?({'|'.join(PRIORITIES)})\b", re.IGNORECASE)
_NO_PARENT = ("", "-", "—", "–", "none", "root", "(root)", "n/a")
_ALIASES = {"node": "id", "node id": "id", "output format": "output", "state": "status"}


class NodeLine(NamedTuple):
    """`node` is None for a line that looks like a node and cannot be read."""

    line: int
    node: Node | None
    status: Status | None = None
    odd_priority: str = ""


def node_lines(lines: list[Line]) -> Iterator[NodeLine]:
    above: list[tuple[int, str]] = []
    read = [
        (line, header, _from_item(line, above) if header is None else _from_row(line, header))
        for line, header in with_headers(lines)
    ]
    tabled = {entry.node.id for _, header, entry in read if header and entry and entry.node}
    return (entry for line, _, entry in read if entry and not _is_remark(line, entry, tabled))


def _is_remark(line: Line, entry: NodeLine, tabled: set[str]) -> bool:
    """Beside a table, a line with no status is prose if it names a row, or counts the nodes."""
    said = line.text.casefold()
    if not (tabled and entry.node) or any(mark in said for mark in ("|", *MARKS, *MARKS.values())):
        return False
    return entry.node.id in tabled or (entry.node.id.isdecimal() and " nodes" in said[:12])


def is_no_parent(text: str) -> bool:
    return text.casefold() in _NO_PARENT


def _status_in(marked: str, word: str = "") -> Status | None:
    """None when nothing says, and when mark and word disagree."""
    first = re.match(r"[a-z]*", word.casefold().strip(_DECORATION))
    named = {s for s, mark in MARKS.items() if mark in marked or (first and first[0] == s)}
    return named.pop() if len(named) == 1 else None


def _from_row(line: Line, header: list[str]) -> NodeLine:
    cells = cells_of(line.text)
    names = (_ALIASES.get(name.casefold(), name.casefold()) for name in header[: len(cells)])
    row = dict(zip(names, cells, strict=False))
    name, goal, word = row.get("id", ""), row.get("goal", ""), row.get("status", "")
    if not re.fullmatch(NODE_ID, name.strip(_DECORATION)):
        return NodeLine(line.number, None)
    priority = row.get("priority", "").casefold().strip(_DECORATION)
    risk = row.get("risk", f"{name}{goal}{row.get('priority', '')}")
    node = Node(
        id=name.strip(_DECORATION),
        parent=row.get("parent", "").strip(_DECORATION),
        goal=goal,
        input=row.get("input", ""),
        constraints=row.get("constraints", ""),
        output=row.get("output", ""),
        verification=row.get("verification", ""),
        priority=priority if priority in PRIORITIES else "main",
        high_risk="⚠" in risk,
        cites=row.get("risk", "").strip(_DECORATION),
        justification=row.get("justification", ""),
    )
    # A stray bar shifts the cells, so that the status could be any other cell's text.
    shifted = len(cells) > len(header)
    status = None if shifted else _status_in(word or f"{name}{goal[:1]}", word)
    return NodeLine(line.number, node, status, "" if priority in PRIORITIES else priority)


def _from_item(line: Line, above: list[tuple[int, str]]) -> NodeLine | None:
    text = line.text.lstrip(_TREE_GLYPHS)
    indent = line.indent + len(line.text) - len(text)
    text = unbulleted(text).lstrip(_DECORATION)
    marks = sum(mark in line.text for mark in MARKS.values())
    if not (named := _LISTED.match(text)):
        is_legend = marks >= 3
        return NodeLine(line.number, None) if "|" in text or (marks and not is_legend) else None
    while above and above[-1][0] >= indent:
        above.pop()
    rest, priority = text[named.end() :], _PRIORITY.search(text)
    node = Node(
        id=named[1].rstrip("."),
        parent=above[-1][1] if above else "",
        goal=plain(rest.strip(f"{_DECORATION}:—–")),
        verification="",
        priority=cast(Priority, priority[1].lower()) if priority else "main",
        high_risk="⚠" in line.text,
    )
    above.append((indent, node.id))
    return NodeLine(line.number, node, _status_in(line.text))
