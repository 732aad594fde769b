"""Checkpoints: read, flagged, written and read back."""

import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loopledger
from loopledger.reducers.formats import Probe
from loopledger.reducers.task.recognise import recognise
from tests.support import FIXTURES
from tests.tasks import support as make
from tests.tasks.support import Task

EXPORT = (FIXTURES / "tasks/order-export.md").read_text(encoding="utf-8")
TYPOS = (FIXTURES / "tasks/search-typos.md").read_text(encoding="utf-8")
WHOLE = (
    EXPORT.replace('"stopped"', '"completed"')
    .replace("❌ failed", "✅ done")
    .replace("⏳ pending", "✅ done")
    .replace("| ❌", "| ✅\n- [N5] Filters | request test | ✅")
)


def load(ledger, folder, text):
    path = Path(folder, "state.md")
    path.write_bytes(text.encode())
    (found,) = loopledger.import_paths(ledger, path)["runs"]
    assert found["kind"] == "task"
    codes = {flag["code"] for flag in loopledger.audit(ledger, found["run"])}
    return loopledger.read(ledger, found["run"]).status(), codes


def shape(status):
    """The tree, without where it was read. Markdown keeps words, not the space between them."""
    keys = "id parent goal input constraints output verification priority high_risk status retries"
    return [
        [" ".join(str(node[key]).split()) for key in keys.split()]
        + [node["conclusion"] and node["conclusion"]["outcome"]]
        for node in status["nodes"]
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n| N5", "\n|---|---|\n| N5"),
        lambda text: "\ufeff\n" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: text.replace("## Node c", "5 nodes.\n- ⚠ N4 cites the scope.\n## Node c"),
        lambda text: text.replace("[N2]", "N2:"),
        lambda text: text.replace("## Task tree", "## 2. TASK TREE").replace("→", "->"),
        lambda text: text.replace("| N1 | —", "| **N1** | none").replace("✅ done", "Done"),
        lambda text: text.replace("\n| ", "\n").replace(" |\n", "\n"),
    ],
)
def test_a_stopped_checkpoint(ledger, tmp_path, saved):
    status, codes = load(ledger, tmp_path, saved(EXPORT))
    assert [(n["id"], n["parent"], n["status"], n["high_risk"]) for n in status["nodes"]] == [
        ("N1", None, "done", False),
        ("N2", "N1", "done", False),
        ("N3", "N1", "done", False),
        ("N4", None, "failed", True),
        ("N5", None, "pending", False),
    ]
    assert (status["verdict"], status["next_node"], codes) == ("Stopped (condition b)", "N5", set())
    assert status["recovery"]["required_inputs"] == ["the table of past tax rates"]
    assert status["brakes"]["retries"] == {"N4": {"spent": 2, "limit": 2}}
    assert status["brakes"]["tokens"] == {"spent": None, "limit": 80_000}


def test_completed_is_a_claim(ledger, tmp_path):
    status, codes = load(ledger, tmp_path, TYPOS)
    assert [node["parent"] for node in status["nodes"]] == [None, "N1", "N1", None, None]
    assert (status["verdict"], status["unfinished"]) == ("Partially Completed", ["N2", "N3"])
    assert "done, unverified" in str(loopledger.read(ledger, status["run"]))
    assert codes == {"done_unverified", "status_contradicts_tree", "replans_spent", "retries_spent"}


@pytest.mark.parametrize(
    ("old", "new", "codes"),
    [
        ("probes: 1/2", "probes: 2/2", set()),
        ("probes: 1/2", "probes: 3/9", {"probes_spent"}),
        ("replan: 0/2", "replan: 2/2", set()),
        ("replan: 0/2", "replan: 3/2", {"replans_spent"}),
        ("N4 → 2", "N4 → 3", {"retries_spent"}),
        ("N4 → 2", "N4 → 1", {"counter_disagrees"}),
        ("parse stored invoices", "Today's rates", {"method_repeated"}),
        ("- Anti-goals: no report builder.\n", "", {"mining_incomplete"}),
        ("unit tests | main | ✅ done", "unit tests | main | ⏳", {"parent_gate"}),
        (
            "❌ failed\x20|\n| N5",
            "⏳ |\n| N6 | | G | | | | | enhance | ▶ |\n| N5",
            {"priority_order"},
        ),
        ("budget: 80000", "budget: 900000", {"budget_off_scale"}),
        ("2026-03-09", "2999-03-09", {"time_suspect"}),
        ("a spreadsheet. Can", 'a "spreadsheet". Can', {"malformed_line"}),
    ],
)
def test_the_live_rules_flag_a_checkpoint(ledger, tmp_path, old, new, codes):
    assert old in EXPORT
    assert load(ledger, tmp_path, EXPORT.replace(old, new))[1] == codes


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("Filters | request test | ✅", "Filters | request test | ❌", "done_unverified"),
        ("Filters | request test | ✅", "Filters | request test", "done_unverified"),
        ("enhance | ✅ done", "enhance | ✅ failed", "status_unreadable"),
        ("| N5 | — |", "| N5 | N9 |", "node_unrooted"),
        ("| N5 | — |", "| N4 | — |", "id_reused"),
        ("| N5 | — |", "| ? | — |", "malformed_line"),
        ("- [N5]", "- [N6] Lost | test | ❌\n- [N5]", "unknown_node"),
        ("## Task tree", "## Work", "status_contradicts_tree"),
    ],
)
def test_doubt_is_never_completed(ledger, tmp_path, old, new, code):
    status, codes = load(ledger, tmp_path, WHOLE)
    assert (status["verdict"], codes) == ("Completed", set())
    status, codes = load(ledger, tmp_path, WHOLE.replace(old, new))
    assert status["verdict"] == "Partially Completed"
    assert code in codes


@pytest.mark.parametrize(
    ("written", "cause"),
    [("Export: CSV", "mapping values are not allowed"), ('"A "CSV" export"', "expected")],
)
def test_bad_yaml_is_named_and_the_rest_is_read(ledger, tmp_path, written, cause):
    text = WHOLE.replace("--retry=2", "--retry=3").replace("N4 → 2", "N4 → 3")
    good, _ = load(ledger, tmp_path, text)
    status, codes = load(ledger, tmp_path, text.replace(f'"{good["requirement"]}"', written))
    assert (status["verdict"], status["next"]["reason"]) == (None, "unreadable")
    assert (codes, shape(status)) == ({"malformed_line"}, shape(good))
    [flag] = loopledger.audit(ledger, status["run"])
    assert f"not valid YAML: {cause}" in flag["message"]
    assert flag["sources"][0]["line"] == 5
    status, codes = load(ledger, tmp_path, text)
    assert (status["verdict"], codes) == ("Completed", set())


def test_a_rewrite_may_not_lower_a_counter(ledger, tmp_path):
    load(ledger, tmp_path, EXPORT)
    assert load(ledger, tmp_path, EXPORT.replace("probes: 1", "probes: 2"))[1] == set()
    assert load(ledger, tmp_path, EXPORT)[1] == {"brakes_reset"}
    assert "checkpoint_overwritten" in load(ledger, tmp_path, TYPOS)[1]


def test_what_is_not_a_checkpoint():
    assert not recognise(Probe("iteration-001.md", "iterations", False, pytest.fail))
    assert not recognise(Probe("guide.md", "docs", True, lambda: f"# Guide\n{EXPORT}".encode()))
    assert recognise(Probe("bare.md", "docs", False, lambda: b"# Dev-Deep State\n"))
    with pytest.raises(loopledger.BadInput, match="UTF-8"):
        recognise(Probe("a.md", "dev-deep", False, lambda: EXPORT.encode("utf-16")))


LINES = st.sampled_from([*EXPORT.split("\n"), *TYPOS.split("\n")])
NOISE = st.text() | st.text("|-:#[]\\`*\"'&{ \n\0N1.→✅❌⚠▶")


@given(st.lists(st.tuples(st.integers(0, 60), LINES | NOISE)), st.sampled_from([EXPORT, TYPOS]))
def test_no_text_crashes_the_reader(edits, text):
    lines = text.split("\n")
    for at, line in edits:
        lines[at % len(lines)] = line
    text = "\n".join(['---\nslug: "s"\nrequirement: "r"\nbudget: 1', *lines[1:]])
    with tempfile.TemporaryDirectory() as folder, loopledger.Ledger(Path(folder, "l")) as ledger:
        status, _ = load(ledger, folder, text)
        assert loopledger.rebuild(ledger, out=Path(folder, "out"))
    assert status["verdict"] != "Completed"


WORDS = st.text(st.sampled_from("ab1.-#|\\`*_[]<>&:\"' \n—é✅❌⚠→"), min_size=1).filter(str.strip)
IDS = ("N1", "n_2", "3", "none", "a.b-", "Z_")


@st.composite
def nodes(draw):
    ids = IDS[: draw(st.integers(1, len(IDS)))]
    return [
        make.node(
            id,
            draw(st.sampled_from([None, *ids[:at]])),
            goal=draw(WORDS),
            constraints=draw(WORDS),
            priority=draw(st.sampled_from(["main", "boundary", "enhance"])),
            high_risk=draw(st.booleans()),
            cites="scope.2",
        )
        for at, id in enumerate(ids)
    ]


def moves(draw, id):
    words = draw(WORDS)
    return [
        [make.begin(id), make.verify(id, conclusion=words, evidence=words)],
        [make.begin(id), make.verify(id, False, evidence=words), make.retry(id, words)],
        [make.verify(id, False)],
        [make.verify(id, caveat=words)],
        [make.replan(make.node("R", id), change=words)],
        [{"type": "cut", "node": id, "constraint": words}],
        [{"type": "give_up", "node": id, "reason": words}],
        [make.stop("d", reason=words)],
    ]


@settings(max_examples=40)
@given(nodes(), st.text(min_size=1).filter(str.strip), st.data())
def test_a_written_checkpoint_imports_back(tree, requirement, data):
    with tempfile.TemporaryDirectory() as folder, loopledger.Ledger(Path(folder, "l")) as ledger:
        task = Task(ledger, requirement=requirement, retry=1).planned(*tree)
        for _ in range(data.draw(st.integers(0, 10))):
            id = task.status["next_node"]
            records = [make.deliver(data.draw(st.sampled_from([None, "Usable"])))]
            for record in data.draw(st.sampled_from(moves(data.draw, id))) if id else records:
                with suppress(loopledger.Refused, loopledger.BadInput):
                    task.add(record)
        loopledger.rebuild(ledger, out=Path(folder, "out"))
        (found,) = loopledger.import_paths(ledger, Path(folder, "out"))["runs"]
        live, back = task.status, loopledger.read(ledger, found["run"]).status()
        levels = {flag["level"] for flag in loopledger.audit(ledger, found["run"])}
    assert shape(back) == shape(live)
    assert "critical" not in levels
    for key in ("requirement", "settings", "verdict", "next_node", "unfinished"):
        assert back[key] == live[key]
    assert back["brakes"] | {"tokens": None} == live["brakes"] | {"tokens": None}


def test_a_node_below_the_table_is_no_remark(ledger, tmp_path):
    status, _ = load(ledger, tmp_path, WHOLE.replace("## Node c", "5.1 Escape commas\n## Node c"))
    assert status["verdict"] == "Partially Completed"
