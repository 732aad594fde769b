import csv
import io
import json

import pytest

import loopledger
from loopledger import BadInput
from loopledger.reading.changes import diff
from loopledger.reading.findings import export_findings, findings
from loopledger.recording.merges import merge
from loopledger.recording.rulings import dismiss, rerate, resolve
from tests.merging.builders import COOKIE, QUERY, RETRY, item, review, scan


@pytest.fixture
def shop(ledger):
    review(
        ledger,
        "a",
        item(QUERY, "P0", "src/db/orders.py:10"),
        item(RETRY, "P2", "src/net.py:7", "F2", description="It spins while the bank is down."),
    )
    review(ledger, "b", item(COOKIE, "P1", "web/db.py:4"), item(RETRY, "P2", "src/net.py:7", "F2"))
    resolve(ledger, "b", "F2", reason="fixed")
    review(ledger, "mistake", item(QUERY))
    loopledger.retract(ledger, "mistake", reason="a copy")
    merge(ledger, "a", "b", into="m")
    return ledger


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({}, [("a", QUERY), ("a", RETRY), ("b", COOKIE)]),
        ({"severity": ["P0", "P1"]}, [("a", QUERY), ("b", COOKIE)]),
        ({"status": "resolved"}, [("b", RETRY)]),
        ({"status": (), "file": "net.py"}, [("a", RETRY), ("b", RETRY)]),
        ({"file": "./src/db/"}, [("a", QUERY)]),
        ({"file": "web/*.py"}, [("b", COOKIE)]),
        ({"file": "et.py"}, []),
        ({"text": "BANK retry"}, [("a", RETRY)]),
    ],
)
def test_filters_over_the_whole_ledger(shop, wanted, expected):
    assert [(f["run"], f["title"]) for f in findings(shop, **wanted)] == expected


def test_an_unknown_filter_value_is_an_error(shop):
    with pytest.raises(BadInput, match="'open' is not one of active"):
        findings(shop, status="open")


def test_exports_hold_what_the_filter_admits(shop, sh):
    log = json.loads(export_findings(shop, "m", format="sarif", severity="P0"))
    assert [result["message"]["text"] for result in log["runs"][0]["results"]] == [QUERY]
    rows = csv.DictReader(io.StringIO(sh.run("findings", "m", "--format", "csv").stdout))
    assert [row["lineages"] for row in rows] == ["a", "b", "a, b"]
    assert "while the bank is down" in sh.run("findings", "m", "--details").stdout


def exported(ledger, run):
    return json.loads(export_findings(ledger, run, format="sarif"))["runs"][0]["results"]


def test_a_twin_keeps_its_fingerprint_when_the_other_is_dismissed(ledger, tmp_path):
    run = scan(
        ledger, tmp_path / "a.sarif", ("Use of eval", 3, "eval(x)"), ("Use of eval", 9, "eval(x)")
    )
    first, second = exported(ledger, run)
    dismiss(ledger, run, first["properties"]["id"], reason="a constant")
    assert exported(ledger, run) == [second]


def test_a_merged_finding_keeps_its_fingerprint_when_it_is_rerated(ledger):
    review(ledger, "a", item("Retry has no upper limit", "P2"))
    review(ledger, "b", item(RETRY, "P0"))
    merge(ledger, "a", "b", into="m")
    (before,) = exported(ledger, "m")
    rerate(ledger, "m", "F1", severity="P2", reason="the caller gives up")
    (after,) = exported(ledger, "m")
    assert (before["level"], after["level"]) == ("error", "warning")
    assert all(before[key] == after[key] for key in ("ruleId", "partialFingerprints"))


def test_a_doubtful_run_does_not_pass_by_way_of_sarif(ledger, tmp_path):
    loopledger.start(ledger, "review", "died", {"target": "shop"})
    for run, verdict in (("died", "UNKNOWN"), (review(ledger, "clean"), "PASS")):
        (tmp_path / f"{run}.sarif").write_text(export_findings(ledger, run, format="sarif"))
        loopledger.import_paths(ledger, tmp_path / f"{run}.sarif")
        assert loopledger.read(ledger, f"{run}.sarif").status()["verdict"] == verdict


def titles(changes):
    return {key: [f["title"] for f in changes[key]] for key in ("new", "fixed", "persisting")}


def test_a_diff_follows_moved_and_reworded_findings(ledger):
    reworded = "The retry loop has no upper bound on attempts"
    review(
        ledger,
        "old",
        item(QUERY, file="db.py:10"),
        item(RETRY, file="db.py:30", alias="F2"),
        item(COOKIE, file="web.py:4", alias="F3"),
    )
    review(
        ledger,
        "new",
        item(QUERY, "P0", "db.py:110", "F3"),
        item(reworded, file="db.py:130"),
        item("Session cookie lacks the HttpOnly flag", file="web.py:4", alias="F2"),
    )
    changes = diff(ledger, "old", "new")
    assert titles(changes) == {
        "new": ["Session cookie lacks the HttpOnly flag"],
        "fixed": [COOKIE],
        "persisting": [QUERY, reworded],
    }
    assert changes["persisting"][0]["was"]["line"] == 10


def test_a_diff_tells_equal_messages_apart_by_their_code(ledger, tmp_path):
    old = [("Use of eval", 3, "eval(rule)"), ("Use of eval", 9, "total = eval(request.body)")]
    new = [("Use of eval", 3, "print(eval(sys.argv[1]))"), ("Use of eval", 9, "eval(rule)")]
    runs = scan(ledger, tmp_path / "old.sarif", *old), scan(ledger, tmp_path / "new.sarif", *new)
    changes = diff(ledger, *runs)
    assert [[f["snippet"] for f in changes[key]] for key in ("new", "fixed", "persisting")] == [
        [new[0][2]],
        [old[1][2]],
        ["eval(rule)"],
    ]


def test_a_diff_picks_the_fixed_one_of_equal_findings_after_a_shift(ledger):
    def listed(*lines):
        return [item(QUERY, file=f"db.py:{line}", alias=f"F{line}") for line in lines]

    review(ledger, "old", item(RETRY, file="db.py:1"), *listed(100, 200, 300))
    review(ledger, "new", item(RETRY, file="db.py:101"), *listed(200, 400))
    changes = diff(ledger, "old", "new")
    assert ([f["line"] for f in changes["fixed"]], changes["new"]) == ([200], [])


def test_dismissed_is_not_fixed_and_a_dead_run_is_called_out(ledger, sh):
    review(ledger, "old", item(QUERY))
    review(ledger, "new", item(QUERY))
    dismiss(ledger, "new", "F1", reason="accepted")
    changes = diff(ledger, "old", "new")
    assert (changes["fixed"], len(changes["dismissed"])) == ([], 1)

    loopledger.start(ledger, "review", "died", {"target": "shop"})
    done = sh.run("diff", "old", "died")
    assert "Fixed: 1" in done.stdout
    assert "died may hold more than it lists (no completed iteration)" in done.stderr
