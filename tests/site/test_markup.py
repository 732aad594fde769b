"""Recorded Markdown as HTML, held against another CommonMark parser."""

import re
from html import unescape

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from loopledger.projections.site.markup import inline, markdown
from tests.site.support import Page

PARSER = MarkdownIt("zero").enable("backticks")
TITLES = st.lists(st.sampled_from(["`", "``", " ", "a", "*", "\\", "&", "'"]), max_size=12)


@given(TITLES.map("".join).filter(lambda title: "`" * 5 not in title))
@example("`` a` b`` and `` c ``")
@example("` `")
def test_code_spans_are_those_of_commonmark(title):
    assert unescape(str(inline(title))) == unescape(PARSER.renderInline(title))


def test_markup_stays_text_inside_a_span_and_beside_it():
    assert inline("<b> `<i>`") == "&lt;b&gt; <code>&lt;i&gt;</code>"


DOCUMENT = """# Title

Some *light* and **bold** text,\\
~~struck~~ `code` and a [link](https://example.org/a?b=1&c=2 "Its <title>").

3. third
4. fourth
   - inner

> quoted

---

| Name | Size |
|---|---|
| a | <b> |

```
x < y
```
"""
PIECES = [
    "<b>",
    "<script>\n",
    "<!--",
    "[",
    "]",
    "](",
    "![",
    "http://a",
    "javascript:",
    ")",
    "<",
    ">",
]
PIECES += [
    '"',
    " ",
    "\n",
    "\n\n",
    "\r",
    "|",
    "|-|\n",
    "*",
    "_",
    "~",
    "`",
    "- ",
    "\ud800",
    "\0",
    "é",
]
HARMLESS = {
    "p",
    "a",
    "em",
    "strong",
    "s",
    "code",
    "pre",
    "ul",
    "li",
    "blockquote",
    "br",
    "hr",
    "h2",
}
HARMLESS |= {"table", "thead", "tbody", "tr", "th", "td"}


def test_a_document_has_the_tags_and_words_of_commonmark():
    ours, theirs = Page(markdown(DOCUMENT)), Page(MarkdownIt("js-default").render(DOCUMENT))
    assert ours.tags == theirs.tags
    assert re.sub(r"\s", "", ours.text) == re.sub(r"\s", "", theirs.text)


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
@example('[a](http://a"onclick="b \'c"d\')')
def test_any_text_makes_only_harmless_tags(text):
    page = Page(markdown(text))
    assert all(tag in HARMLESS and {*attrs} <= {"href", "title"} for tag, attrs in page.tags)
    assert all(address.startswith(("http://", "mailto:")) for address in page.values("href"))


def test_what_is_not_formatted_stays_as_written():
    text = 'a ~1s~ wait in _private_ [code](../x.py "why") <file:///x> <br>'
    assert Page(markdown(text)).text.strip() == text


def test_nesting_is_bounded_and_loses_no_text():
    page = Page(markdown(">" * 5000 + " deep"))
    assert (len(page.tags), page.text) == (100, "deep")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Total\n\n[Critical]: exploitable\n\nMore", "[Critical]: exploitable"),
        ("- [Critical]: exploitable", "[Critical]: exploitable"),
        ("| a | b |\n|-|-|\n| login | `admin || guest` drops it |", "guest` drops it"),
        ("It is price*count*rate", "price*count*rate"),
    ],
)
def test_what_markdown_would_drop_is_shown(text, kept):
    assert kept in Page(markdown(text)).text
