"""What the command line needs for printing, and is not part of the API."""

from typing import TYPE_CHECKING

from loopledger.projections.text import json_list_text, json_text, one_line, printable

if TYPE_CHECKING:
    from loopledger.projections.document import Document

__all__ = ["json_list_text", "json_text", "one_line", "printable", "show"]


def show(document: "Document") -> None:
    from loopledger.projections import terminal

    terminal.show(document)
