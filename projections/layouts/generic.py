"""The state of a kind that has no layout of its own."""

from typing import Any

from loopledger.projections import markdown
from loopledger.projections.document import Block, Cell, Document, Facts, Section, Table, left_out
from loopledger.projections.layouts import Layout
from loopledger.projections.text import json_text
from loopledger.reducers.generic import StateView

_ROWS_MAX = 50


def summary(view: StateView) -> Document:
    lists = {k: v for k, v in view.facts.items() if isinstance(v, dict | list | tuple)}
    plain = [(k, _cell(v)) for k, v in (view.settings | view.facts).items() if k not in lists]
    blocks: list[Block] = [Facts([("State", view.state), ("Records", view.iterations), *plain])]
    blocks += [view.next.advice] if view.next.advice else []
    for name, items in lists.items():
        pairs = list(items.items() if isinstance(items, dict) else enumerate(items, 1))
        rows = [(key, _cell(value)) for key, value in pairs[:_ROWS_MAX]]
        table = Table(("Key" if isinstance(items, dict) else "#", "Value"), rows)
        rest = left_out(len(pairs), _ROWS_MAX, "`status --json` lists all")
        blocks.append(Section(name, [table, *rest]))
    return Document(f"{view.kind.capitalize()}: {view.run}", blocks)


def _cell(value: Any) -> Cell:
    return json_text(value, -1).strip() if isinstance(value, dict | list | tuple) else value


LAYOUT = Layout(summary, lambda view: {"dashboard.md": markdown.render(summary(view))})
