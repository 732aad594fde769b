"""A small document model, so that a view is laid out once for Markdown, terminal and page.

Every string in it is plain text. Each renderer escapes for its own medium.
"""

from collections.abc import Sequence

import msgspec

Cell = str | int | float | bool | None


class Facts(msgspec.Struct, frozen=True):
    """Labelled values."""

    pairs: Sequence[tuple[str, Cell]]

    @classmethod
    def nonempty(cls, *pairs: tuple[str, Cell]) -> "Facts":
        return cls([(label, value) for label, value in pairs if value not in (None, "")])


class Table(msgspec.Struct, frozen=True):
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    empty: str = "None."


class Link(msgspec.Struct, frozen=True):
    """Text followed by a web address. Renderers link only http and https."""

    text: str
    url: str


class Bullets(msgspec.Struct, frozen=True):
    items: Sequence[str | Link]
    numbered: bool = False
    empty: str = "None."


class Verbatim(msgspec.Struct, frozen=True):
    """Text whose lines and spacing matter, such as a diff."""

    text: str
    indent: int = 0


class Section(msgspec.Struct, frozen=True):
    """A heading and its blocks; a bare string is a paragraph. `anchor` marks it in Markdown.

    One that `is_detail` shows how a result came about, and `status` gives it only on request.
    """

    title: str
    blocks: Sequence["Block"]
    anchor: str | None = None
    is_detail: bool = False


Block = str | Facts | Table | Bullets | Verbatim | Section


class Document(msgspec.Struct, frozen=True):
    title: str
    blocks: Sequence[Block]


def without_details(document: Document, advice: str) -> Document:
    """Ends with the `advice` on how to see them, if there were any."""
    kept = [b for b in document.blocks if not (isinstance(b, Section) and b.is_detail)]
    is_whole = len(kept) == len(document.blocks)
    return document if is_whole else Document(document.title, [*kept, advice])


def cell_text(cell: Cell) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return f"{cell:.10g}" if isinstance(cell, float) else str(cell)


def left_out(count: int, shown: int, advice: str) -> list[Block]:
    """The line under a list of `count` items that was cut short, if it was."""
    return [f"And {count - shown} more: {advice}."] if count > shown else []
