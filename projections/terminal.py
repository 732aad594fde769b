"""Documents on a terminal. Recorded text is never read as markup or as an escape sequence."""

import sys
from collections.abc import Iterable, Iterator
from textwrap import indent
from typing import TypeAlias

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from loopledger.projections import document as doc
from loopledger.projections.text import one_line, printable

_STYLES = {
    **dict.fromkeys(("FAIL", "P0", "critical", "fail"), "bold red"),
    **dict.fromkeys(("CONDITIONAL", "P1", "warning"), "yellow"),
    **dict.fromkeys(("PASS", "pass"), "green"),
    "UNKNOWN": "magenta",
}
# In a pipe nothing is wrapped, so that each row is one line for grep.
_PIPE_COLUMNS = 100_000
_PAGE_ROWS = 100
_GUTTER = "  "
_Piece: TypeAlias = RenderableType | doc.Table


def show(document: doc.Document) -> None:
    """A piece at a time, so that nothing long is laid out whole."""
    piped = not sys.stdout.isatty()
    console = Console(width=_PIPE_COLUMNS if piped else None)
    for piece in _pieces(document):
        if piped and isinstance(piece, doc.Table) and len(piece.rows) > _PAGE_ROWS:
            _write(_plain_lines(piece))
            continue
        for page in _pages(piece):
            with console.capture() as captured:
                console.print(page)
            _write(captured.get().split("\n")[:-1])


def renderable(document: doc.Document) -> RenderableType:
    return Group(*(page for piece in _pieces(document) for page in _pages(piece)))


def _write(lines: Iterable[str]) -> None:
    sys.stdout.writelines(line.rstrip() + "\n" for line in lines)


def _pieces(document: doc.Document) -> Iterator[_Piece]:
    if document.title:
        yield Text(one_line(document.title), "bold")
    yield from _blocks(document.blocks, spaced=bool(document.title))


def _blocks(blocks: Iterable[doc.Block], spaced: bool) -> Iterator[_Piece]:
    for block in blocks:
        if spaced:
            yield Text()
        if isinstance(block, doc.Section):
            yield Text(one_line(block.title), "bold")
            yield from _blocks(block.blocks, spaced=False)
        else:
            yield _block(block)
        spaced = True


def _pages(piece: _Piece) -> Iterator[RenderableType]:
    if not isinstance(piece, doc.Table):
        yield piece
        return
    for first in range(0, len(piece.rows), _PAGE_ROWS):
        if first:
            yield Text()
        yield _table(doc.Table(piece.headers, piece.rows[first : first + _PAGE_ROWS]))


def _plain_lines(table: doc.Table) -> Iterator[str]:
    """As rich lays a table out where nothing wraps, in a small part of the time."""
    columns = []
    for index, header in enumerate(table.headers):
        texts = [one_line(doc.cell_text(c)) for c in (header, *(row[index] for row in table.rows))]
        width, right = max(map(cell_len, texts)), _is_numeric(table, index)
        gaps = (" " * (width - cell_len(text)) for text in texts)
        columns.append([gap + t if right else t + gap for gap, t in zip(gaps, texts, strict=True)])
    lines = map(_GUTTER.join, zip(*columns, strict=True))
    heading = next(lines)
    yield from (heading, "─" * cell_len(heading))
    yield from lines


def _block(block: doc.Facts | doc.Table | doc.Bullets | doc.Verbatim | str) -> _Piece:
    match block:
        case doc.Facts(pairs):
            return _pairs((Text(one_line(label), "dim"), _cell(value)) for label, value in pairs)
        case doc.Table(headers, rows, empty):
            return block if rows and headers else Text(empty)
        case doc.Bullets(items, numbered, empty):
            texts = (f"{i.text} {i.url}" if isinstance(i, doc.Link) else i for i in items)
            marked = (
                (Text(f"{n}." if numbered else "-"), _cell(t)) for n, t in enumerate(texts, 1)
            )
            return _pairs(marked) if items else Text(empty)
        case doc.Verbatim(text, depth):
            return Text(indent(printable(text), " " * depth))
        case _:
            return _cell(block)


def _pairs(rows: Iterable[tuple[Text, Text]]) -> Grid:
    grid = Grid.grid(padding=(0, 1))
    grid.add_column(overflow="fold")
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def _table(table: doc.Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(table.headers):
        numeric = _is_numeric(table, index)
        grid.add_column(_cell(header), overflow="fold", justify="right" if numeric else "left")
    for row in table.rows:
        grid.add_row(*map(_cell, row))
    return grid


def _is_numeric(table: doc.Table, column: int) -> bool:
    return all(type(row[column]) in (int, float, type(None)) for row in table.rows)


def _cell(cell: doc.Cell) -> Text:
    text = one_line(doc.cell_text(cell))
    return Text(text, _STYLES.get(text, ""))
