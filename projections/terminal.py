"""Documents on a terminal. Recorded text is never read as markup or as an escape sequence."""

import sys
from collections.abc import Iterable, Iterator

from rich import box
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


def show(document: doc.Document) -> None:
    console = Console(width=None if sys.stdout.isatty() else _PIPE_COLUMNS)
    with console.capture() as captured:
        console.print(renderable(document))
    sys.stdout.writelines(line.rstrip() + "\n" for line in captured.get().split("\n")[:-1])


def renderable(document: doc.Document) -> RenderableType:
    title: list[RenderableType] = [Text(one_line(document.title), "bold")] if document.title else []
    return Group(*title, *_blocks(document.blocks, spaced=bool(title)))


def _blocks(blocks: Iterable[doc.Block], spaced: bool) -> Iterator[RenderableType]:
    for block in blocks:
        if spaced:
            yield Text()
        yield _block(block)
        spaced = True


def _block(block: doc.Block) -> RenderableType:
    match block:
        case doc.Section(title, blocks):
            return Group(Text(one_line(title), "bold"), *_blocks(blocks, spaced=False))
        case doc.Facts(pairs):
            return _pairs((Text(one_line(label), "dim"), _cell(value)) for label, value in pairs)
        case doc.Table(headers, rows, empty):
            return _table(block) if rows and headers else Text(empty)
        case doc.Bullets(items, numbered, empty):
            texts = (f"{i.text} {i.url}" if isinstance(i, doc.Link) else i for i in items)
            marked = (
                (Text(f"{n}." if numbered else "-"), _cell(t)) for n, t in enumerate(texts, 1)
            )
            return _pairs(marked) if items else Text(empty)
        case doc.Verbatim(text):
            return Text(printable(text))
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
        numeric = all(type(row[index]) in (int, float, type(None)) for row in table.rows)
        grid.add_column(_cell(header), overflow="fold", justify="right" if numeric else "left")
    for row in table.rows:
        grid.add_row(*map(_cell, row))
    return grid


def _cell(cell: doc.Cell) -> Text:
    text = one_line(doc.cell_text(cell))
    return Text(text, _STYLES.get(text, ""))
