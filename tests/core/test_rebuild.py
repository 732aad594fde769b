import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import loopledger
from loopledger.projections import markdown, output
from loopledger.projections.document import Bullets, Document, Facts, Section, Table
from loopledger.projections.text import one_line
from tests.support import FIXTURES, read_tree


def test_the_same_events_give_the_same_bytes_and_drift_shows(sh):
    sh.run("import", FIXTURES)
    sh.run("rebuild", "--out", "a", env={"TZ": "UTC", "PYTHONHASHSEED": "1"})
    sh.run("rebuild", "--out", "b", env={"TZ": "Pacific/Auckland", "PYTHONHASHSEED": "2"})
    assert read_tree(sh.folder / "a") == read_tree(sh.folder / "b") != {}
    dashboard = next((sh.folder / "a").rglob("*dashboard.md"))
    dashboard.write_text("All clear\n")
    drifted = sh.json("rebuild", "--out", "a", "--check", code=1)
    assert [sh.folder / path for path in drifted] == [dashboard]
    assert dashboard.read_text() == "All clear\n"


def test_a_rebuild_at_an_event_is_the_rebuild_of_that_time(ledger, tmp_path):
    seq = loopledger.start(ledger, "review", "r", {"target": "shop"})["seq"]
    loopledger.rebuild(ledger, out=tmp_path / "out")
    loopledger.close(ledger, "r")
    assert loopledger.rebuild(ledger, out=tmp_path / "out", check=True)
    assert loopledger.rebuild(ledger, out=tmp_path / "out", check=True, at=seq) == []


def test_every_run_has_its_own_folder_inside_out(ledger, tmp_path):
    names = ["..", "../up", "/abs", "a/b", "a-b", "A-b", "é" * 256]
    for name in names:
        loopledger.start(ledger, "review", name, {"target": "shop"})
    paths = loopledger.rebuild(ledger, out=tmp_path / "out")
    folders = {path.resolve().relative_to(tmp_path / "out").parts[0].lower() for path in paths}
    assert len(folders) == len(names)


def test_a_link_in_out_leads_nowhere(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/folder").symlink_to(tmp_path)
    (tmp_path / "out/file").symlink_to(tmp_path / "target")
    with pytest.raises(loopledger.BadInput, match="outside"):
        output.write_under(tmp_path / "out", "folder/target", b"x")
    output.write_under(tmp_path / "out", "file", b"x")
    output.write_under(tmp_path / "out", "../target", b"x")
    assert not (tmp_path / "target").exists()


_MARKS = [*"*_`[]()<>|\\#!&~-+=:. \n", "1", "a", "<b>", "&amp;", "[a](b)", "\x1b"]


@given(st.lists(st.sampled_from(_MARKS), min_size=1).map("".join).filter(str.strip))
def test_text_stays_text_in_markdown(text):
    blocks = [
        text,
        Bullets([text]),
        Facts([("a", text)]),
        Table(["h"], [[text]]),
        Section(text, []),
    ]
    parser = MarkdownIt().enable(["table", "strikethrough"])
    inlines = [
        t.children for t in parser.parse(markdown.render(Document(text, blocks))) if t.children
    ]
    assert {child.type for children in inlines for child in children} == {"text"}
    plain = one_line(text)
    shown = ["".join(child.content for child in children) for children in inlines]
    assert shown == [plain, plain, plain, f"a: {plain}", "h", plain, plain]
