import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopledger.reducers.markdown import code_blocks, scan, scan_line, split_row


def shapes(text, **options):
    return [(line.number, line.kind) for line in scan(text.split("\n"), **options)]


@pytest.mark.parametrize(
    ("raw", "kind", "marker", "content", "indent"),
    [
        (" \t", "blank", "", "", 0),
        ("## Findings ##", "heading", "##", "Findings", 0),
        ("    ###Findings", "heading", "###", "Findings", 4),
        ("\x1b[1m#\xa0Title\x1b[0m", "heading", "#", "Title", 0),
        ("#include <a.h>", "text", "", "#include <a.h>", 0),
        ("    # a comment", "text", "", "# a comment", 4),
        ("\t• Tax", "item", "•", "Tax", 4),
        ("12) Tax\r\n", "item", "12)", "Tax", 0),
        ("<li>- <b>Tax</b></li>", "item", "-", "Tax", 0),
        ("**Tax** is wrong", "text", "", "**Tax** is wrong", 0),
        ("> > Tax", "text", "", "Tax", 0),
        ("| a | - |", "row", "", "| a | - |", 0),
        ("|:--|--:|", "rule", "", "", 0),
        ("---", "rule", "", "", 0),
        ("  ~~~sh", "fence", "", "~~~sh", 2),
        ("```a``` is code", "text", "", "```a``` is code", 0),
    ],
)
def test_a_line_is_classified_by_its_shape(raw, kind, marker, content, indent):
    line = scan_line(raw)
    assert (line.kind, line.marker, line.content, line.indent) == (kind, marker, content, indent)
    assert line.raw == raw


def test_checkboxes():
    lines = ["- [X] Done", "1. [ ] Due", "- [x](a.md)", "[x] No item"]
    boxes = [(True, "Done"), (False, "Due"), None, None]
    assert [line.checkbox for line in scan(lines)] == boxes


@pytest.mark.parametrize(
    ("text", "blocks"),
    [
        ("```py\nx\n```", {0: 2}),
        ("```\nnever closed", {}),
        ("```sh\nleft open\n```py\nx\n```", {2: 4}),
        ("````\n```py\nx\n```\n````", {0: 4}),
        ("~~~\n```\n~~~~\n```", {0: 2}),
    ],
)
def test_only_a_closed_fence_makes_a_code_block(text, blocks):
    assert code_blocks(text.split("\n")) == blocks


def test_a_code_block_is_one_entry_unless_it_is_to_be_read():
    text = "```\n# a\n- b\n```\n- c"
    assert shapes(text) == [(2, "code"), (5, "item")]
    assert scan(text.split("\n"))[0].text == "# a\n- b"
    read = [(1, "fence"), (2, "heading"), (3, "item"), (4, "fence"), (5, "item")]
    assert shapes(text, read_code=True) == shapes(text, read_code="# a".__eq__) == read
    assert shapes(text, read_code="other".__eq__) == shapes(text)
    assert shapes(text.replace("```", "```markdown", 1)) == read


def test_escaped_breaks_keep_the_number_of_their_line():
    text = "## A\\n- b\nprint('\\n- c')"
    assert shapes(text, start=7) == [(7, "heading"), (7, "item"), (8, "text")]


def test_a_header_stands_above_a_rule_with_a_bar():
    lines = scan(["a | b", "", "-|-", "| c | d |", "---"])
    assert [line.text for line in lines if line.is_header] == ["a | b"]


def test_cells():
    assert split_row(r"| a \| b ||c") == [r" a \| b ", "", "c"]
    assert split_row("|a|b|c|", bars_max=2) == ["a", "b|c|"]


@given(st.lists(st.text("`~#-|<>: \t\xa0\x1b[m1.a", max_size=6)))
def test_no_line_is_lost(lines):
    assert [(line.number, line.raw) for line in scan(lines, read_code=True)] == list(
        enumerate(lines, 1)
    )
    kept = "\n".join(line.raw for line in scan(lines)).split("\n")
    fences = {index for block in code_blocks(lines).items() for index in block}
    assert [*filter(None, kept)] == [x for n, x in enumerate(lines) if x and n not in fences]
