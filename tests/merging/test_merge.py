import itertools
import json
import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loopledger
from loopledger import BadInput, Refused
from loopledger.reading.findings import findings
from loopledger.recording.merges import merge
from tests.merging.builders import (
    COOKIE,
    QUERY,
    RETRY,
    events,
    item,
    iteration,
    only,
    review,
    status,
)
from tests.support import FIXTURES, jsonl, read_tree, write_tree

TITLES = [
    QUERY,
    "The query is built using string concatenation",
    "String concatenation builds the order query",
    COOKIE,
    "Session cookie lacks the HttpOnly flag",
    RETRY,
]
items = st.builds(
    item,
    st.sampled_from(TITLES),
    st.sampled_from(["P0", "P1", "P2"]),
    st.sampled_from(["db.py:10", "db.py:12", "web.py:4"]),
    st.sampled_from(["F1", "F2", "F3"]),
)
lineage = st.lists(items, max_size=3, unique_by=lambda one: one["id"])


@settings(max_examples=25)
@given(st.tuples(lineage, lineage, lineage), st.permutations("abc"))
def test_merging_is_commutative_associative_and_idempotent(tmp_path_factory, contents, order):
    with loopledger.Ledger(tmp_path_factory.mktemp("laws") / "ledger") as ledger:
        for name, listed in zip("abc", contents, strict=True):
            review(ledger, name, *listed)
        names = (f"m{number}" for number in itertools.count())

        def merged(*runs):
            return merge(ledger, *runs, into=next(names)).name

        def outcome(run):
            entries = [entry | {"run": ""} for entry in findings(ledger, run)]
            return entries, status(ledger, run) | {"run": ""}

        x, y, z = order
        whole = merged("a", "b", "c")
        expected = outcome(whole)
        assert outcome(merged(x, y, z)) == expected
        assert outcome(merged(merged(x, y), z)) == expected
        assert outcome(merged(x, merged(y, z))) == expected
        assert outcome(merged(whole, whole, x)) == expected

        reported = [(r["lineages"][0], r["id"]) for f in expected[0] for r in f["reports"]]
        assert sorted(reported) == sorted((r, f["id"]) for r in "abc" for f in findings(ledger, r))
        for defect in expected[0]:
            assert defect["severity"] == min(report["severity"] for report in defect["reports"])
            assert len(defect["lineages"]) == len(defect["reports"])


def test_a_duplicate_credits_both_lineages_and_colliding_ids_stay_apart(ledger):
    review(ledger, "a", item(QUERY, "P2"), item(RETRY, "P2", "net.py:7", "F2"))
    review(ledger, "b", item(QUERY, "P0", alias="F9"), item(COOKIE, "P1", "web.py:4", "F2"))
    merged = merge(ledger, "a", "b", into="m").status()

    assert (merged["verdict"], merged["active"]) == ("FAIL", {"P0": 1, "P1": 1, "P2": 1})
    blocker = only(ledger, "m", severity="P0")
    assert blocker["lineages"] == ["a", "b"]
    assert blocker["joined"][0]["why"] == "same line; same title"
    assert merged["disagreements"] == [blocker["id"]]
    assert merged["agreement"] == {"a": {"a": 2, "b": 1}, "b": {"a": 1, "b": 2}}
    assert [(one["verdict"], one["unique"], one["shared"]) for one in merged["lineages"]] == [
        ("PASS", 1, 1),
        ("FAIL", 1, 1),
    ]


def test_active_beats_resolved(ledger):
    review(ledger, "a", item(QUERY, "P0"))
    loopledger.append(ledger, "a", iteration(2, resolvedFindings=["F1"]))
    review(ledger, "b", item(QUERY, "P1"))
    assert merge(ledger, "a", into="alone").status()["verdict"] == "PASS"
    assert merge(ledger, "a", "b", into="m").status()["active"] == {"P0": 1, "P1": 0, "P2": 0}


def test_a_merge_replays_as_pinned_until_it_catches_up(ledger):
    review(ledger, "a", item(QUERY, "P2"))
    review(ledger, "b")
    merge(ledger, "a", "b", into="m")
    before = only(ledger, "m")["id"]
    loopledger.append(ledger, "b", iteration(2, item(QUERY, "P0")))

    assert (status(ledger, "m")["verdict"], status(ledger, "m")["moved_on"]) == ("PASS", ["b"])
    assert merge(ledger, "m", into="copy").status()["verdict"] == "PASS"
    assert merge(ledger, "m", "b", into="newest").status()["verdict"] == "FAIL"
    caught_up = merge(ledger, "m", into="m", catch_up=True).status()
    assert (caught_up["verdict"], caught_up["moved_on"]) == ("FAIL", [])
    assert only(ledger, "m")["id"] == before
    assert merge(ledger, "copy", into="m").status()["verdict"] == "FAIL"


def test_repeating_a_merge_records_nothing(ledger):
    merge(ledger, review(ledger, "a"), review(ledger, "b"), into="m")
    before = events(ledger)
    merge(ledger, "b", "a", into="m")
    merge(ledger, "m", into="m")
    assert events(ledger) == before


def test_what_cannot_be_merged_is_named_and_nothing_is_recorded(ledger):
    for name in ("a", "b", "gone"):
        review(ledger, name)
    loopledger.start(ledger, "research", "study", {"topic": "caches"})
    loopledger.start(ledger, "task", "chore", {"requirement": "tidy up"})
    merge(ledger, "a", "b", into="m")
    merge(ledger, "gone", into="inner")
    loopledger.retract(ledger, "gone", reason="a copy")
    before = events(ledger)
    for runs, into, message in [
        (["a"], "m", "would drop b from"),
        (["a", "study"], "n", "'study' is of kind research"),
        (["chore"], "n", "task run, and those cannot be merged"),
        (["a", "gone"], "n", "'gone' is retracted"),
        (["a", "inner"], "n", "'gone' is retracted"),
        (["a"], "b", "'b' is a run already"),
        (["nowhere"], "n", "no run 'nowhere'"),
        ([], "n", "at least one run"),
    ]:
        with pytest.raises(BadInput, match=message):
            merge(ledger, *runs, into=into)
    assert events(ledger) == before


def test_the_advice_for_a_retracted_lineage_works(ledger, sh):
    merge(ledger, review(ledger, "a"), review(ledger, "b", item(QUERY)), into="m")
    loopledger.retract(ledger, "b", reason="a copy")
    advised = re.findall(r"`loopledger (.*?)`", str(loopledger.read(ledger, "m")))
    assert [command.split()[0] for command in advised] == ["merge", "retract"]
    for command in advised:
        sh.run(*command.split())


LOG = "deep-review-state.jsonl"
CLEAN = jsonl({"type": "config", "mode": "review"}, iteration(1))
BROKEN = {
    "no log": {"notes.txt": "died"},
    "no iteration": {LOG: jsonl({"type": "config", "mode": "review"})},
    "unreadable row": {LOG: CLEAN + '{"type": "iteration", "findingDet\n'},
    "unitemised": {LOG: jsonl(iteration(1, findingsSummary={"P0": 0, "P1": 0, "P2": 2}))},
    "research": {"deep-research-state.jsonl": jsonl({"type": "iteration", "iteration": 1})},
}


def fanout(folder, other):
    files = {f"lineages/other/{name}": text for name, text in other.items()}
    return write_tree(folder / "fan", {f"lineages/clean/{LOG}": CLEAN} | files)


def test_clean_lineages_pass(ledger, tmp_path):
    loopledger.import_paths(ledger, fanout(tmp_path, {LOG: CLEAN}))
    assert status(ledger, "fan")["verdict"] == "PASS"


def test_an_executor_is_named_by_its_config_or_by_the_fanouts_registry(ledger, tmp_path):
    config = {"type": "config", "mode": "review", "executor": {"kind": "cli", "model": "small"}}
    folder = fanout(tmp_path, {LOG: jsonl(config, iteration(1))})
    registry = {"lineageExecutors": {"clean": {"kind": "native", "model": "large"}}}
    write_tree(folder, {"deep-review-findings-registry.json": json.dumps(registry)})
    loopledger.import_paths(ledger, folder)
    named = [one["executor"] for one in status(ledger, "fan")["lineages"]]
    assert named == ["native large", "cli small"]


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_lineage_is_no_pass_however_deep_it_lies(ledger, tmp_path, fault):
    loopledger.import_paths(ledger, fanout(tmp_path, BROKEN[fault]))
    merge(ledger, "fan", review(ledger, "more"), into="outer")
    for run in ("fan", "outer"):
        found = status(ledger, run)
        assert (found["verdict"], found["complete"]) == ("UNKNOWN", False)
        assert all(doubt.startswith("other: ") for doubt in found["doubts"])


def test_a_missing_lineage_is_carried_until_it_is_recorded(ledger, tmp_path):
    folder = fanout(tmp_path, {LOG: CLEAN})
    too_big = folder / "lineages/other/dump.md"
    with too_big.open("wb") as file:
        file.truncate((64 << 20) + 1)
    loopledger.import_paths(ledger, folder)
    assert [entry["code"] for entry in loopledger.audit(ledger, "fan")] == ["lineage_missing"]
    outer = merge(ledger, "fan", review(ledger, "more"), into="outer").status()
    assert (outer["verdict"], outer["missing"]) == ("UNKNOWN", ["fan/lineages/other"])
    assert merge(ledger, "clean", "more", into="outer").status()["verdict"] == "UNKNOWN"
    assert merge(ledger, "clean", into="fan").status()["missing"] == ["other"]

    too_big.unlink()
    loopledger.import_paths(ledger, folder)
    assert merge(ledger, "fan", "more", into="outer").status()["verdict"] == "PASS"


def test_a_note_does_not_replace_a_missing_lineage(ledger, tmp_path):
    folder = fanout(tmp_path, {LOG: CLEAN})
    loopledger.import_paths(ledger, folder)
    with (folder / "lineages/other/dump.md").open("wb") as file:
        file.truncate((64 << 20) + 1)
    loopledger.import_paths(ledger, folder)
    loopledger.append(ledger, "fan/lineages/other", {"type": "note", "text": "too big"})
    found = merge(ledger, "fan", into="fan", catch_up=True).status()
    assert (found["verdict"], found["doubts"]) == ("UNKNOWN", ["other: is missing or unfinished"])


def test_a_lineage_whose_folder_is_gone_is_missing(ledger, tmp_path):
    registry = json.dumps({"mergedFrom": ["clean", "other", "gone"], "mergedVerdict": "FAIL"})
    folder = write_tree(fanout(tmp_path, {LOG: CLEAN}), {"findings-registry.json": registry})
    loopledger.import_paths(ledger, folder)
    assert (status(ledger, "fan")["verdict"], status(ledger, "fan")["missing"]) == (
        "UNKNOWN",
        ["gone"],
    )
    assert merge(ledger, "fan", into="outer").status()["missing"] == ["fan/lineages/gone"]


@pytest.mark.parametrize(
    "stray",
    [
        {"findings-registry.json": json.dumps({"openFindings": [item(QUERY, "P0")]})},
        {"iterations/iteration-001.md": f"## Findings\n\n### P0\n\n- **F001**: {QUERY}\n"},
    ],
)
def test_results_that_no_lineage_accounts_for_are_no_pass(ledger, tmp_path, stray):
    loopledger.import_paths(ledger, write_tree(fanout(tmp_path, {LOG: CLEAN}), stray))
    merge(ledger, "fan", into="outer")
    assert [status(ledger, run)["verdict"] for run in ("fan", "outer")] == ["UNKNOWN"] * 2


def test_a_lineage_under_another_name_is_not_missing(ledger, tmp_path):
    registry = json.dumps({"mergedFrom": ["clean", "other"]})
    folder = write_tree(fanout(tmp_path, {LOG: CLEAN}), {"findings-registry.json": registry})
    loopledger.import_paths(ledger, folder / "lineages/other", name="second")
    loopledger.import_paths(ledger, folder)
    assert status(ledger, "fan")["verdict"] == "PASS"


def test_a_refused_merge_is_recorded_where_the_merge_exists(ledger):
    for metric in ("ms", "mb"):
        loopledger.start(ledger, "experiment", metric, {"metric": metric, "direction": "minimize"})
    merge(ledger, "ms", into="board")
    before = events(ledger)
    for into in ("new", "board"):
        with pytest.raises(Refused):
            merge(ledger, "ms", "mb", into=into)
    (refusal,) = list(loopledger.log(ledger))[before:]
    assert (refusal["run"], refusal["type"]) == ("board", "refusal")


def test_failed_gates_carry_over_unless_the_lineage_did_nothing(ledger):
    review(ledger, "clean")
    review(ledger, "vague", {"id": "F1", "severity": "P1", "title": "Something is off"})
    loopledger.start(ledger, "review", "died", {"target": "shop"})
    for run in ("vague", "died"):
        loopledger.close(ledger, run)
    merged = merge(ledger, "clean", "vague", into="m").status()
    assert (merged["verdict"], merged["failed_gates"]) == (
        "FAIL",
        sorted(status(ledger, "vague")["failed_gates"]),
    )
    assert merge(ledger, "clean", "died", into="n").status()["verdict"] == "UNKNOWN"


def test_a_fanout_whose_report_hides_a_blocker(sh, tmp_path):
    shutil.copytree(FIXTURES / "reviews/checkout-fanout", tmp_path / "checkout")
    sh.run("import", "checkout")
    found = sh.json("status", "checkout", "--fail-on", "P0", code=1)
    assert (found["verdict"], found["claimed_verdict"]) == ("FAIL", "CONDITIONAL")
    assert found["active"] == {"P0": 1, "P1": 2, "P2": 3}
    assert [one["executor"] for one in found["lineages"]] == [
        f"cli model-{letter} (high)" for letter in "abc"
    ]
    codes = {entry["code"] for entry in sh.json("audit", "checkout")}
    assert codes == {"verdict_contradicts_findings", "registry_disagrees"}
    assert "Lineages" in sh.run("merge", "checkout", "--into", "again").stdout
    assert "Agreement" in sh.run("status", "again", "--details").stdout

    sh.run("rebuild", "checkout", "--out", "out")
    written = read_tree(tmp_path / "out/checkout")
    for defect in json.loads(written["findings-registry.json"])["findings"]:
        assert defect["id"].encode() in written["findings.md"]
    assert all(label in written["attribution.md"] for label in (b"atlas", b"birch", b"cedar"))
