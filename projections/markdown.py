"""Documents as Markdown, in which recorded text stays text."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from loopledger.projections import document as doc
from loopledger.projections.text import is_web, one_line, printable

# An underscore inside a word, and a bracket that cannot start a link, are already inert.
_MARKUP = re.compile(r"[\\`*<|~]|(?<!\w)_|_(?!\w)|_(?=_)|\](?=[(\[:])|&(?=#?\w+;)|#$")
_BLOCK_MARKER = re.compile(r"^(?:(\d+)(?=[.)](?: |$))|(?=[#>]|[-+](?: |$)|--))")


def escape(cell: doc.Cell) -> str:
    """One line of literal text."""
    return _MARKUP.sub(r"\\\g<0>", one_line(doc.cell_text(cell)))


def render(document: doc.Document) -> str:
    return f"# {escape(document.title)}\n\n{render_blocks(document.blocks)}\n"


def render_blocks(blocks: Iterable[doc.Block], level: int = 2) -> str:
    return "\n\n".join(_block(block, level) for block in blocks)


def _block(block: doc.Block, level: int) -> str:
    match block:
        case doc.Section(title, blocks, anchor):
            text = f"{'#' * level} {escape(title)}\n\n{render_blocks(blocks, level + 1)}".rstrip()
            if anchor:
                return f"<!-- ANCHOR:{anchor} -->\n{text}\n<!-- /ANCHOR:{anchor} -->"
            return text
        case doc.Facts(pairs):
            return "\n".join(f"- {_line(label)}: {escape(value)}" for label, value in pairs)
        case doc.Table(headers, rows, empty):
            lines = [map(escape, headers), ["---"] * len(headers), *(map(escape, r) for r in rows)]
            return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else empty
        case doc.Bullets(items, numbered, empty):
            entries = (f"{f'{n}.' if numbered else '-'} {_line(i)}" for n, i in enumerate(items, 1))
            return "\n".join(entries) or empty
        case doc.Verbatim(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}\n{printable(text.rstrip())}\n{fence}"
        case _:
            return _line(block)


def _line(item: str | doc.Link) -> str:
    if isinstance(item, str):
        return _BLOCK_MARKER.sub(r"\1\\", escape(item))
    if is_web(item.url):
        return f"{_line(item.text)} <{quote(item.url, safe='%/:?#[]@!$&()+,;=')}>".lstrip()
    return _line(f"{item.text} {item.url}")
