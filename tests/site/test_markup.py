"""A title's code spans, held against a CommonMark parser."""

from html import unescape

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from loopledger.projections.site.markup import inline

PARSER = MarkdownIt("zero").enable("backticks")
TITLES = st.lists(st.sampled_from(["`", "``", " ", "a", "*", "\\", "&", "'"]), max_size=12)


@given(TITLES.map("".join).filter(lambda title: "`" * 5 not in title))
@example("`` a` b`` and `` c ``")
@example("` `")
def test_code_spans_are_those_of_commonmark(title):
    assert unescape(str(inline(title))) == unescape(PARSER.renderInline(title))


def test_markup_stays_text_inside_a_span_and_beside_it():
    assert inline("<b> `<i>`") == "&lt;b&gt; <code>&lt;i&gt;</code>"
