import json
import shutil
from pathlib import Path

import pytest

import loopledger
from loopledger.compat.fanout import fanout_merge
from loopledger.compat.reducing import reduce_state
from loopledger.projections.layouts.deeploop import REGISTRIES
from tests.compat.builders import BLOCKER, CONFIG, MAJOR, Packet, iteration
from tests.support import FIXTURES, jsonl, write_tree

LOGS = [
    *sorted(FIXTURES.glob("reviews/**/deep-review-state.jsonl")),
    FIXTURES / "research/image-cache/research/deep-research-state.jsonl",
]


def without_seq(fields):
    """`seq` says where in its own chain a row stands."""
    return {key: value for key, value in fields.items() if key != "seq"}


def registry(path):
    return json.loads(Path(path).read_text(), object_hook=without_seq)


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.parent.name)
def test_row_by_row_ends_in_the_registry_of_the_import(ledger, tmp_path, log):
    kind = log.name.split("-")[1]
    with loopledger.Ledger(tmp_path / "other") as other:
        loopledger.import_paths(other, log)
        written = loopledger.rebuild(other, out=tmp_path / "out")
    expected = registry(next(path for path in written if path.name == REGISTRIES[kind]))
    packet = Packet(ledger, tmp_path, kind)
    shutil.copytree(log.parent, packet.folder, ignore=shutil.ignore_patterns(log.name))
    for line in log.read_bytes().splitlines():
        assert packet.send(line)["ok"]
        answer = packet.reduce(lenient=True)
    assert registry(answer["registryPath"]) == expected
    assert packet.log.read_bytes() == log.read_bytes()


def test_projections_are_neither_recorded_nor_taken_for_claims(packet, ledger):
    packet.write({REGISTRIES["review"]: '{"openFindings": []}'})
    packet.send(CONFIG, iteration(1))
    assert packet.reduce(resource_map=True)["verdict"] == "PASS"
    before = packet.events()
    packet.reduce(resource_map=True)
    assert loopledger.import_paths(ledger, packet.folder)["appended"] == 0
    packet.send(iteration(2, BLOCKER))
    assert packet.events() == before + 2
    assert not packet.codes() & {"registry_disagrees", "verdict_contradicts_findings"}
    assert packet.reduce()["openFindingsCount"] == 1


def test_an_edited_projection_is_a_claim_again(packet, ledger):
    packet.send(CONFIG, iteration(1, BLOCKER))
    path = Path(packet.reduce()["registryPath"])
    path.write_text(path.read_text().replace('"FAIL"', '"PASS"'))
    loopledger.import_paths(ledger, packet.folder)
    assert "verdict_contradicts_findings" in packet.codes()


def test_what_only_a_research_registry_holds_outlives_it(research):
    research.write({"findings-registry.json": '{"keyFindings": [{"text": "Tax is per line"}]}'})
    research.send(CONFIG | {"mode": "research"}, iteration(1, kind="research"))
    for _ in range(2):
        found = registry(research.reduce()["registryPath"])["keyFindings"]
        assert [finding["text"] for finding in found] == ["Tax is per line"]


@pytest.mark.parametrize("own", [{"openFindings": [BLOCKER]}, {"findingsBySeverity": {"P0": 1}}])
def test_replacing_a_registry_clears_no_blocker(packet, own):
    packet.write({REGISTRIES["review"]: json.dumps(own)})
    packet.send(CONFIG, iteration(1))
    assert [packet.reduce()["verdict"] for _ in range(2)] == ["FAIL", "FAIL"]


def test_a_persons_strategy_and_resource_map_stay(packet):
    packet.write({"deep-review-strategy.md": "# Mine\n\nKeep this.\n", "resource-map.md": "Mine"})
    packet.send(CONFIG, iteration(1, MAJOR))
    answer = packet.reduce(resource_map=True)
    strategy = Path(answer["strategyPath"]).read_text()
    assert strategy.startswith("# Mine\n\nKeep this.\n")
    assert "ANCHOR:next-focus" in strategy
    assert (packet.folder / "resource-map.md").read_text() == "Mine"
    assert Path(answer["resourceMapPath"]).is_file()


@pytest.mark.parametrize(("kind", "writes"), [("review", True), ("research", False)])
@pytest.mark.parametrize(
    ("head", "code"), [("{torn\n", "STATE_CORRUPTION"), ("", "CONFIG_MISSING")]
)
def test_a_fault_fails_unless_lenient(ledger, tmp_path, kind, writes, head, code):
    packet = Packet(ledger, tmp_path, kind)
    packet.write({packet.log.name: head + jsonl(iteration(1, kind=kind))})
    assert packet.reduce()["code"] == code
    assert (packet.folder / REGISTRIES[kind]).exists() == writes
    answer = packet.reduce(lenient=True)
    assert (answer["status"], answer["corruptionCount"]) == ("ok", len(head.splitlines()))


def test_two_packets_under_a_spec_need_a_choice(packet, research, ledger, tmp_path):
    packet.send(CONFIG)
    research.send(CONFIG | {"mode": "research"})
    with pytest.raises(loopledger.BadInput, match="--mode"):
        reduce_state(ledger, tmp_path / "spec")
    assert reduce_state(ledger, tmp_path / "spec", kind="research")["run"] == "spec/research"


def test_the_sentinel_shows_as_paused(packet):
    packet.send(CONFIG, iteration(1))
    packet.write({".deep-review-pause": ""})
    assert registry(packet.reduce()["registryPath"])["status"] == "PAUSED"


@pytest.fixture
def fanout(tmp_path):
    return shutil.copytree(FIXTURES / "reviews/checkout-fanout", tmp_path / "review")


def test_a_lineage_without_a_registry_decides_the_merge(ledger, fanout):
    answer = fanout_merge(ledger, "review", fanout)
    assert (answer["merged_verdict"], answer["active_p0"]) == ("FAIL", 1)
    merged = registry(answer["merged_registry_path"])
    assert merged["mergedFrom"] == ["atlas", "birch", "cedar"]
    assert merged["openFindings"][0]["_lineages"] == ["cedar"]
    assert all(executor["model"] for executor in merged["lineageExecutors"].values())
    assert "cedar" in Path(answer["attribution_path"]).read_text()
    assert loopledger.import_paths(ledger, fanout)["appended"] == 0
    assert fanout_merge(ledger, "review", fanout) == answer
    assert loopledger.read(ledger, "review").status()["verdict"] == "FAIL"


def test_a_dead_lineage_is_no_pass(ledger, tmp_path):
    root = tmp_path / "review"
    Packet(ledger, tmp_path, folder=root / "lineages/a").send(iteration(1))
    assert fanout_merge(ledger, "review", root)["merged_verdict"] == "PASS"
    (root / "lineages/b").mkdir()
    assert fanout_merge(ledger, "review", root)["merged_verdict"] == "UNKNOWN"


def failing_beside_clean(ledger, root):
    Packet(ledger, root.parent, folder=root / "lineages/a").send(iteration(1))
    failing = Packet(ledger, root.parent, folder=root / "lineages/b")
    failing.write({"iterations/iteration-001.md": "Read the refund."})
    failing.send(iteration(1, BLOCKER))
    return failing


def test_a_merge_restores_a_lineages_log(ledger, tmp_path):
    failing_beside_clean(ledger, root := tmp_path / "review").log.unlink()
    answer = fanout_merge(ledger, "review", root)
    assert (answer["merged_verdict"], answer["merged_lineages"]) == ("FAIL", 2)


def test_a_removed_lineage_with_a_blocker_is_missed_until_it_is_retracted(ledger, tmp_path):
    shutil.rmtree(failing_beside_clean(ledger, root := tmp_path / "review").folder)
    assert fanout_merge(ledger, "review", root)["merged_verdict"] == "UNKNOWN"
    loopledger.retract(ledger, "review/lineages/b", reason="It was of an older review")
    assert fanout_merge(ledger, "review", root)["merged_verdict"] == "PASS"


def test_a_blocker_that_is_added_to_the_registrys_list_alone_counts(packet):
    packet.send(CONFIG, iteration(1))
    path = Path(packet.reduce()["registryPath"])
    path.write_text(json.dumps(registry(path) | {"openFindings": [BLOCKER]}))
    assert packet.reduce()["verdict"] == "FAIL"


def test_a_missing_log_is_restored_and_a_linked_one_refused(packet, tmp_path):
    packet.write({"iterations/iteration-001.md": "Read the refund."})
    packet.send(CONFIG, iteration(1, BLOCKER))
    packet.log.unlink()
    assert packet.reduce(kind="review")["verdict"] == "FAIL"
    packet.log.symlink_to(packet.log.rename(tmp_path / packet.log.name))
    with pytest.raises(loopledger.BadInput, match="symbolic link"):
        packet.reduce()


def test_a_linked_resource_map_stays(packet, tmp_path):
    packet.send(CONFIG, iteration(1))
    (link := packet.folder / "resource-map.md").symlink_to(tmp_path / "map.md")
    assert packet.reduce(resource_map=True)["resourceMapPath"].endswith("resource-map.ledger.md")
    assert link.is_symlink()


def test_a_blocker_that_only_the_roots_registry_holds_outlives_the_merge(ledger, tmp_path):
    root = tmp_path / "review"
    Packet(ledger, tmp_path, folder=root / "lineages/a").send(iteration(1))
    (root / "deep-review-findings-registry.json").write_text(json.dumps({"findings": [BLOCKER]}))
    for _ in range(2):
        assert fanout_merge(ledger, "review", root)["merged_verdict"] == "UNKNOWN"


def test_only_the_roots_last_row_can_be_a_retry(ledger, tmp_path):
    root = Packet(ledger, tmp_path, folder=tmp_path / "review")
    Packet(ledger, tmp_path, folder=root.folder / "lineages/a").send(iteration(1))
    for verdict in ("PASS", "FAIL", "PASS", "PASS"):
        root.send({"type": "event", "event": "synthesis_complete", "verdict": verdict})
    assert [row["verdict"] for row in root.rows()] == ["PASS", "FAIL", "PASS"]


def test_a_merge_refuses_links_and_the_wrong_loop(ledger, fanout, tmp_path):
    assert fanout_merge(ledger, "review", tmp_path)["merged"] == 0
    with pytest.raises(loopledger.BadInput, match="not research runs"):
        fanout_merge(ledger, "research", fanout)
    log = fanout / "lineages/cedar/deep-review-state.jsonl"
    log.symlink_to(log.rename(tmp_path / "moved"))
    with pytest.raises(loopledger.BadInput, match="symbolic link"):
        fanout_merge(ledger, "review", fanout)


def test_research_merges_under_both_names(ledger, tmp_path):
    for label in "ab":
        shutil.copytree(LOGS[-1].parent, tmp_path / "research/lineages" / label)
    answer = fanout_merge(ledger, "research", tmp_path / "research")
    merged = registry(answer["merged_registry_path"])
    assert merged == registry(answer["compatibility_registry_path"])
    assert {tuple(found["_lineages"]) for found in merged["keyFindings"]} == {("a", "b")}
    assert merged["metrics"]["iterationsCompleted"] == 6


def test_a_linked_delta_in_a_lineage_prevents_a_merged_pass(ledger, tmp_path):
    root = tmp_path / "review"
    lineage = Packet(ledger, tmp_path, folder=root / "lineages/a")
    lineage.send(CONFIG, iteration(1))
    assert fanout_merge(ledger, "review", root)["merged_verdict"] == "PASS"
    (lineage.folder / "deltas").symlink_to(tmp_path)
    assert fanout_merge(ledger, "review", root)["merged_verdict"] == "UNKNOWN"


@pytest.mark.parametrize(
    ("owners", "expected"),
    [
        ({"": "specs/p/x", "x-pt-01": "specs/p/x", "x-pt-02": "p/x/", "x-pt-03": "y"}, "x-pt-02"),
        ({"": None, "x-pt-01": "specs/p/y"}, ""),
        ({"": "specs/p/y"}, None),
    ],
)
def test_a_child_spec_reduces_the_packet_that_names_it(ledger, tmp_path, owners, expected):
    spec = write_tree(tmp_path / "specs/p", {"spec.md": ""}) / "x"
    for name, owner in owners.items():
        packet = Packet(ledger, tmp_path, folder=spec / "review" / name)
        packet.write({"deep-review-config.json": json.dumps({"specFolder": owner})})
        packet.send(CONFIG)
    if expected is None:
        with pytest.raises(loopledger.BadInput, match="no state log of its own"):
            reduce_state(ledger, spec)
    else:
        assert Path(reduce_state(ledger, spec)["registryPath"]).parent == spec / "review" / expected
