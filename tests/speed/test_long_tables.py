"""A long table is laid out a page at a time, or in a pipe as plain lines."""

from rich.console import Console

from loopledger.projections import terminal
from loopledger.projections.document import Document, Section, Table

ROWS = [
    (f"run {n} " + "漢" * (n % 3), n if n % 7 else None, "[b]\x1b" * (n % 2)) for n in range(250)
]
LONG = Document("", [Section("Runs", [Table(("Run", "Count", "Said"), ROWS)])])


def test_a_pipe_gets_one_table_as_rich_would_draw_it(capsys, monkeypatch):
    terminal.show(LONG)
    plain = capsys.readouterr().out
    monkeypatch.setattr(terminal, "_PAGE_ROWS", len(ROWS))
    terminal.show(LONG)
    assert plain == capsys.readouterr().out


def test_a_terminal_gets_pages_with_a_heading_each():
    console = Console(width=60)
    with console.capture() as captured:
        console.print(terminal.renderable(LONG))
    assert (captured.get().count("Count"), captured.get().count("run ")) == (3, 250)
