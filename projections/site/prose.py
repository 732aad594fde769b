"""Recorded Markdown as HTML. Only the tags named here are ever made, and all else stays text.

The parser's own HTML would pass raw markup, any link, images and inline styles.
"""

from collections.abc import Iterator
from html import escape
from typing import Any

from pyromark import Options, events_with_range

from loopledger.projections.text import printable

_OPTIONS = Options.ENABLE_TABLES | Options.ENABLE_STRIKETHROUGH
_DEPTH_MAX = 100  # A browser can hang on more.
_SAFE_LINKS = ("http://", "https://", "mailto:")
_EMPTY = {"SoftBreak": "\n", "HardBreak": "<br>\n", "Rule": "<hr>\n"}
_AROUND = {
    "Paragraph": ("<p>", "</p>\n"),
    "HtmlBlock": ("<p>", "</p>\n"),
    "BlockQuote": ("<blockquote>\n", "</blockquote>\n"),
    "CodeBlock": ("<pre><code>", "</code></pre>\n"),
    "Item": ("<li>", "</li>\n"),
    "Table": ("<table>\n", "</tbody></table>\n"),
    "TableHead": ("<thead><tr>", "</tr></thead>\n<tbody>\n"),
    "TableRow": ("<tr>", "</tr>\n"),
    "TableCell": ("<td>", "</td>"),
    "Emphasis": ("<em>", "</em>"),
    "Strong": ("<strong>", "</strong>"),
    "Strikethrough": ("<s>", "</s>"),
}
_HOLDERS = ("TableRow", "Item")
# As they were written: here `__init__` is a name, and `~1s to ~2s` strikes nothing out.
_AS_WRITTEN = {"Emphasis": "_", "Strong": "__"}


def is_safe_link(url: str) -> bool:
    return url.lower().startswith(_SAFE_LINKS)


def to_html(markdown: str) -> str:
    return "".join(_pieces(printable(markdown.replace("\r\n", "\n").replace("\r", "\n"))))


def _pieces(markdown: str) -> Iterator[str]:
    source, closings, in_head = markdown.encode(), list[str](), False
    done = 0
    event: Any
    for event, span in events_with_range(markdown, options=_OPTIONS, merge_text=True):
        kind, value = (event, "") if isinstance(event, str) else next(iter(event.items()))
        reached = span["start" if kind == "Start" else "end"]
        if reached > done + 2 and (kind == "Start" or (kind == "End" and value in _HOLDERS)):
            yield _left_out(source[done:reached], "td" if value == "TableRow" else "p")
        done = max(done, reached)
        if kind in _EMPTY:
            yield _EMPTY[kind]
        elif kind == "End":
            in_head = in_head and value != "TableHead"
            yield closings.pop()
        elif kind == "Start":
            in_head = in_head or value == "TableHead"
            opens_with, fits = source[span["start"] : span["start"] + 2], len(closings) < _DEPTH_MAX
            opening, closing = _around(value, opens_with, in_head) if fits else ("", "")
            if opening == "<em>" and source[reached - 1 : reached].isalnum():
                opening = closing = "*"  # `price*count*rate`
            closings.append(closing)
            yield opening
        else:
            text = escape(value, quote=False)
            yield f"<code>{text}</code>" if kind == "Code" else text
    yield _left_out(source[done:], "p")


def _left_out(source: bytes, tag: str) -> str:
    """Markdown drops a row's surplus cells, and takes `[Note]: text` for a link's definition."""
    text = source.decode().strip("|>-*+ \n")
    return f"<{tag}>{escape(text, quote=False)}</{tag}>" if any(map(str.isalpha, text)) else ""


def _around(tag: Any, opens_with: bytes, in_head: bool) -> tuple[str, str]:
    [(name, about)] = ({tag: {}} if isinstance(tag, str) else tag).items()
    if name in _AS_WRITTEN and opens_with.startswith(b"_"):
        return _AS_WRITTEN[name], _AS_WRITTEN[name]
    if name == "Strikethrough" and opens_with != b"~~":
        return "~", "~"
    if name == "TableCell" and in_head:
        return "<th>", "</th>"
    if name in _AROUND:
        return _AROUND[name]
    if name == "Heading":
        return f"<{about['level'].lower()}>", f"</{about['level'].lower()}>\n"
    if name == "List":
        return ("<ul>\n", "</ul>\n") if about is None else (f'<ol start="{about:d}">\n', "</ol>\n")
    return _link(about, "!" * (name == "Image"))


def _link(link: dict[str, str], before: str) -> tuple[str, str]:
    """An image is only linked to, since loading it is a request to an address that a run chose."""
    url = "mailto:" * (link["link_type"] == "Email") + link["dest_url"]
    title = link["title"] and f'"{escape(link["title"])}"'
    if is_safe_link(url):
        return f'{before}<a href="{escape(url)}"{f" title={title}" if title else ""}>', "</a>"
    if link["link_type"] == "Autolink":
        return "&lt;", "&gt;"
    return f"{before}[", f"]({escape(url)}{title and ' '}{title})"
