import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loopledger
from loopledger.projections.layouts import claims as layout
from loopledger.projections.text import json_text, one_line
from loopledger.reducers.claims.recognise import LEDGER
from tests.claims.support import (
    HEADER,
    Research,
    claim,
    codes,
    end,
    imported,
    row,
    source,
    verdict,
    view_of,
)
from tests.support import FIXTURES, read_tree, write_tree

SAMPLE = FIXTURES / "claims/deep-research-skarvik-ferry"


def facts(view):
    return [(c.id, c.text, c.url, c.citations[0].lines, c.tags, c.verdict) for c in view.claims]


def test_the_sample_folder(ledger):
    (run,) = loopledger.import_paths(ledger, SAMPLE.parent)["runs"]
    view = view_of(ledger, run["run"])
    assert run["kind"] == "claims"
    assert list(view.verdicts.values()) == [2, 1, 1, 1, 2]
    assert (view.date, view.precision, view.loop_cap) == ("2025-11-18", "month", 1)
    assert [(one.state, one.claims) for one in view.dimensions] == [
        *(("saturated", 2), ("open", 3), ("open", 2), ("new", 0), ("dead-end", 0))
    ]
    assert [(flag.code, flag.sources[0].line) for flag in view.flags] == [
        *(("pointer_dangling", 8), ("claim_unreviewed", 9))
    ]
    assert view.claims[2].citations[0].lines[-1].endswith("396 sailed (88%).")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "# Findings\n\nA | B\n\n" + text.replace("\n", "\n\n"),
        lambda text: text.replace("raw-pointer", "**Raw Pointer**").replace(
            "Supported", "SUPPORTED"
        ),
        lambda text: text.replace("| raw/", "| `raw/").replace("-5 |", "-L5` |"),
        lambda text: text.replace("<", "[link](").replace(">", ")"),
        lambda text: text.replace("| | |", "| – | – |").replace("\n| f", "\nf"),
        lambda text: text.replace("| | |", "|"),
        lambda text: "\n".join("|".join(line.split("|")[::-1]) for line in text.split("\n")),
    ],
)
def test_a_ledger_reads_alike_however_it_is_saved(ledger, tmp_path, save):
    files = read_tree(SAMPLE)
    table = files.pop(LEDGER).decode()
    clean = imported(ledger, tmp_path / "clean", table, files)
    saved = imported(ledger, tmp_path / "saved", save(table), files)
    assert (facts(saved), codes(saved)) == (facts(clean), codes(clean))


def test_other_tools_files_are_not_taken_for_research(ledger, tmp_path):
    files = {f"notes/{LEDGER}": "| id | severity |\n", "deep-research-x/topic.md": "# x\n"}
    assert loopledger.import_paths(ledger, write_tree(tmp_path / "a", files))["runs"] == []


def test_no_damaged_row_is_lost_in_silence(ledger, tmp_path):
    rows = row(text="A | B") + row(text="Other") + row("f2", word="Probably") + "| f3 |\n"
    view = imported(ledger, tmp_path / "d", HEADER + rows + "f4 says raw/a-1.md#L1-2\n")
    assert [(c.id, c.text, c.verdict) for c in view.claims] == [
        *(("f1", "A | B", None), ("f1~2", "Other", None), ("f2", "It runs", "Uncertain"))
    ]
    assert sorted(codes(view)) == ["id_reused", *["malformed_line"] * 3, "verdict_off_scale"]
    assert (view.complete, view.next.action) == (False, "blocked")


def test_a_repeated_row_is_a_later_verdict(ledger, tmp_path):
    rows = row(word="Unsupported") + row(word="Supported") + row()
    view = imported(ledger, tmp_path / "d", HEADER + rows)
    assert [(one.verdict, len(one.reviews)) for one in view.claims] == [("Supported", 2)]
    assert (codes(view), view.sources[0].kind) == (["verdict_softened"], "primary")


def test_utf16_is_flagged(ledger, tmp_path):
    view = imported(ledger, tmp_path / "deep-research-x", (HEADER + row()).encode("utf-16"))
    assert (codes(view), view.complete) == (["file_unreadable"], False)


def test_review_may_fill_in_a_verdict_and_nothing_else(ledger, tmp_path):
    folder = tmp_path / "d"
    imported(ledger, folder, HEADER + row() + row("f2"))
    view = imported(ledger, folder, HEADER + row(word="Unsupported") + row("f2"))
    assert (codes(view), view.claims[0].verdict) == ([], "Unsupported")
    view = imported(ledger, folder, HEADER + row(word="Supported"), {"raw/a-1.md": "New\ntext\n"})
    assert codes(view) == ["source_rewritten"] * 3
    assert sorted(one.id for one in view.claims) == ["f1", "f2"]


@pytest.mark.parametrize(("loop", "flags"), [(1, []), (2, ["over_budget"])])
def test_an_imported_run_past_its_cap_is_flagged(ledger, tmp_path, loop, flags):
    topic_map = (
        f"#\u00a0Q\n\n**Date:** 3 May 2025 | **Loop cap:** 1 | **Loop:** {loop}\n\n- Cost [open]\n"
    )
    view = imported(ledger, tmp_path / "d", HEADER + row(), {"topic-map.md": topic_map})
    assert (codes(view), view.next.reason, view.date) == (flags, "loop_cap", "3 May 2025")
    assert (view.question, view.dimensions[0].name) == ("Q", "Cost")


PIECES = st.sampled_from(
    [
        *"|\n\\`*_<>[]()-:,# \r\0é",
        *(HEADER, row(), "| --- |", "raw/a-1.md#L", "1", "9" * 30, "claim", "Supported", "date "),
        *("\n- [new] ", "\n# ", "loop cap ", "rounds ", "//[", "&amp;", "\n## Open questions\n"),
    ]
)
NOISE = st.lists(PIECES | st.text(max_size=3), max_size=25).map("".join)


@given(table=NOISE | st.binary(), topic_map=NOISE)
def test_no_folder_crashes_the_reader(tmp_path_factory, table, topic_map):
    root = tmp_path_factory.mktemp("noise")
    with loopledger.Ledger(root / "ledger") as ledger:
        view = imported(ledger, root / "deep-research-x", table, {"topic-map.md": topic_map})
    assert '"kind": "claims"' in json_text(view.status())
    assert layout.files(view)[LEDGER].count("\n") == 2 + len(view.claims)


CLAIMS = st.tuples(
    NOISE.filter(str.strip),
    st.sampled_from([None, "Supported", "Partial", "Unsupported", "Uncertain"]),
    st.booleans(),
    st.lists(st.sampled_from(["raw/b_1.md#L1-1", "raw/a-1.md#L3-4"]), unique=True),
)


@settings(max_examples=40)
@given(st.lists(CLAIMS, max_size=4), st.sampled_from(["https://x.example/a_(b)?c=1", "a|b", ""]))
def test_what_rebuild_writes_imports_back(tmp_path_factory, drawn, url):
    root = tmp_path_factory.mktemp("trip")
    with loopledger.Ledger(root / "ledger") as ledger:
        research = Research(ledger, dimensions=["Cost (net)", "B"], question="Is *it* so?")
        research.add(source("b_1", url=url, text="One\r\nTwo"))
        for n, (text, word, key, also) in enumerate(drawn):
            pointer = "raw/b_1.md#L2"
            research.add(claim(f"f{n}_", claim=text, pointer=pointer, load_bearing=key, also=also))
            if word:
                research.add(verdict(f"f{n}_", word, confidence="low"))
        research.add(end(1) | {"open_questions": ["1. Why [new]?"]})
        loopledger.rebuild(ledger, out=root / "out")
        (run,) = loopledger.import_paths(ledger, root / "out")["runs"]
        live, back = research.view, view_of(ledger, run["run"])

    def kept(view):
        claims = [
            (c.id, one_line(c.text), c.url, c.verdict, c.confidence, c.load_bearing)
            for c in view.claims
        ]
        cited = [(one.pointer, one.lines) for c in view.claims for one in c.citations]
        topic_map = view.question, view.date, view.loop_cap, view.dimensions, view.open_questions
        return claims, cited, topic_map, view.iterations, view.complete

    assert kept(back) == kept(live)
    assert {one.id for one in back.queue} >= {one.id for one in live.queue}


def test_one_origin_does_not_become_two_through_rebuild(ledger, tmp_path):
    research = Research(ledger)
    research.add(source("b-1", url="https://a-1.example/b"), claim(also=["raw/b-1.md#L1"]))
    loopledger.rebuild(ledger, out=tmp_path / "out")
    loopledger.import_paths(ledger, tmp_path / "out", name="back")
    assert view_of(ledger, "back").claims[0].corroboration == "single-origin"


def test_an_edit_that_changes_no_meaning_is_no_rewrite(ledger, tmp_path):
    before = HEADER + row(word="Partial") + row("f2", word="TBD")
    imported(ledger, tmp_path / "d", before, {"raw/a-1.md": "One\ntwo\n"})
    after = HEADER + row(word="Partially supported") + row("f2", word="Supported")
    bare = after.replace("<", "").replace(">", "")
    assert not codes(imported(ledger, tmp_path / "d", bare, {"raw/a-1.md": "One\r\ntwo\r\n"}))


def test_a_pointer_into_an_unread_source_accuses_nobody(ledger, tmp_path):
    table, text = HEADER + row(word="Supported"), "One\ntwo\n"
    view = imported(ledger, tmp_path / "d", table, {"raw/a-1.md": text.encode("utf-16")})
    assert ({flag.level for flag in view.flags}, view.claims[0].verdict) == (
        {"warning"},
        "Uncertain",
    )
    view = imported(ledger, tmp_path / "d", table, {"raw/a-1.md": text})
    assert [(flag.code, flag.level) for flag in view.flags] == [("source_rewritten", "warning")]


def test_a_second_range_is_in_the_same_source(ledger, tmp_path):
    view = imported(ledger, tmp_path / "d", HEADER + row(pointer="raw/a-1.md#L1, L2"))
    assert [one.pointer for one in view.claims[0].citations] == [
        "raw/a-1.md#L1-1",
        "raw/a-1.md#L2-2",
    ]


@pytest.mark.parametrize(
    ("line", "is_whole"),
    [
        ("- [in progress] fares", False),
        ("  - a note", True),
        ("- loop cap: 2", True),
        ("Notes:\n- thin", True),
    ],
)
def test_a_dimension_of_no_known_state_is_not_saturated(ledger, tmp_path, line, is_whole):
    files = {"topic-map.md": f"# Ferry\n## Dimensions\n- [saturated] a\n{line}\n"}
    view = imported(ledger, tmp_path / "d", HEADER + row(word="Supported"), files)
    assert (view.complete, view.next.reason == "saturation") == (is_whole, is_whole)
