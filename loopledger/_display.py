"""What the command line needs for printing, and is not part of the API."""

from projections.document import Bullets, Document, Facts, Section, Table
from projections.text import json_text, location, one_line, printable

__all__ = [
    "Bullets",
    "Document",
    "Facts",
    "Section",
    "Table",
    "json_text",
    "location",
    "one_line",
    "printable",
    "show",
]


def show(document: Document) -> None:
    from projections import terminal

    terminal.show(document)
