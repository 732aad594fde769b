import pytest

import loopledger
from loopledger import BadInput, Refused
from loopledger.reading.findings import findings
from loopledger.recording.live import entry_of, write
from loopledger.recording.merges import merge
from loopledger.recording.rulings import dismiss, link, rerate, resolve, unlink
from tests.merging.builders import (
    COOKIE,
    QUERY,
    RETRY,
    events,
    item,
    iteration,
    only,
    review,
    scan,
    status,
)


def credits(ledger, run):
    return sorted(finding["lineages"] for finding in findings(ledger, run))


def test_a_ruling_cites_the_source_and_not_the_id(ledger):
    review(ledger, "a", item(QUERY, "P0"))
    finding = only(ledger, "a")
    resolve(ledger, "a", finding["id"], reason="now a bound parameter")

    *_, raised, ruling = loopledger.log(ledger, "a")
    ((cited,),) = ruling["payload"]["findings"]
    assert (cited["event"], cited["title"]) == (raised["hash"], QUERY)
    assert finding["id"] not in cited.values()
    assert status(ledger, "a")["verdict"] == "PASS"
    step = only(ledger, "a", status="resolved")["transitions"][-1]
    assert step["reason"] == "tester: now a bound parameter"


def test_a_resolved_finding_that_is_raised_again_reopens(ledger):
    review(ledger, "a", item(QUERY, "P0"))
    resolve(ledger, "a", "F1", reason="fixed")
    loopledger.append(ledger, "a", iteration(2))
    assert findings(ledger, "a") == []
    loopledger.append(ledger, "a", iteration(3, item(QUERY, "P0")))
    assert only(ledger, "a")["transitions"][-1]["change"] == "reopened"
    resolve(ledger, "a", "F1", reason="fixed for good")
    assert findings(ledger, "a") == []


def test_a_dismissal_outlasts_repetition_but_not_a_worse_rating(ledger):
    review(ledger, "a", item(QUERY, "P1"))
    dismiss(ledger, "a", "F1", reason="the input is a constant")
    loopledger.append(ledger, "a", iteration(2, item(QUERY, "P1")))
    assert findings(ledger, "a") == []
    loopledger.append(ledger, "a", iteration(3, item(QUERY, "P0")))
    assert only(ledger, "a")["severity"] == "P0"


def test_a_rerating_stands_until_the_run_rates_it_worse_than_before(ledger):
    review(ledger, "a", item(QUERY, "P1"))
    rerate(ledger, "a", "F1", severity="P2", reason="admins only")
    loopledger.append(ledger, "a", iteration(2, item(QUERY, "P1")))
    assert only(ledger, "a")["severity"] == "P2"
    dismiss(ledger, "a", "F1", reason="accepted")
    assert findings(ledger, "a") == []
    loopledger.append(ledger, "a", iteration(3, item(QUERY, "P0")))
    assert only(ledger, "a")["severity"] == "P0"


def test_a_ruling_can_be_undone_on_a_closed_run(ledger):
    review(ledger, "a", item(QUERY))
    loopledger.close(ledger, "a")
    dismiss(ledger, "a", "F1", reason="harmless")
    dismiss(ledger, "a", "F1", reason="it was not", undo=True)
    assert only(ledger, "a")["title"] == QUERY


def test_a_ruling_leaves_the_neighbours_alone(ledger, tmp_path):
    review(ledger, "a", item(QUERY), item(QUERY, file="db.py:90", alias="F2"))
    resolve(ledger, "a", "F2", reason="fixed")
    assert only(ledger, "a")["line"] == 10

    run = scan(ledger, tmp_path / "lint.sarif", *[("Use of eval", 3, "eval(a)")] * 2)
    with pytest.raises(BadInput, match="fits 2 findings"):
        dismiss(ledger, run, "R1", reason="safe")
    first, second = findings(ledger, run)
    dismiss(ledger, run, second["id"], reason="safe")
    assert only(ledger, run)["id"] == first["id"]


def test_a_dismissal_follows_its_code_into_the_next_scan(ledger, tmp_path):
    log = tmp_path / "lint.sarif"
    run = scan(ledger, log, ("Use of eval", 3, "eval(CONSTANT)"), ("Use of eval", 9, "eval(form)"))
    dismiss(ledger, run, findings(ledger, run)[0]["id"], reason="a constant")
    scan(ledger, log, ("Use of eval", 9, "eval(CONSTANT)"), ("Use of eval", 15, "eval(form)"))
    assert only(ledger, run)["snippet"] == "eval(form)"


@pytest.mark.parametrize(
    "neighbour", [("Use of eval", 9, "eval(b)"), ("Use of exec", 3, "eval(a)")]
)
def test_a_dismissal_never_passes_to_a_neighbour_left_behind(ledger, tmp_path, neighbour):
    log, ruled = tmp_path / "lint.sarif", ("Use of eval", 3, "eval(a)")
    run = scan(ledger, log, ruled, neighbour, indent=None)
    ids = {(f["title"], f["line"], f["snippet"]): f["id"] for f in findings(ledger, run)}
    dismiss(ledger, run, ids[ruled], reason="a constant")
    scan(ledger, log, ruled, indent=None)
    assert only(ledger, run)["id"] == ids[neighbour]


def test_a_ruling_that_fits_no_finding_is_flagged_and_changes_nothing(ledger):
    review(ledger, "a", item(QUERY, "P0"))
    event = only(ledger, "a")["sources"][0]["event"]
    cited = {"run": "a", "event": event, "title": "Read by an older reader", "severity": "P0"}
    ruling = {"action": "dismiss", "reason": "wrong", "findings": [[cited]]}
    write(ledger, "a", [entry_of("ruling", ruling)])
    assert status(ledger, "a")["verdict"] == "FAIL"
    assert "ruling_orphaned" in [entry["code"] for entry in loopledger.audit(ledger, "a")]


def test_a_refused_blocker_can_be_dismissed(ledger):
    review(ledger, "a")
    loopledger.pause(ledger, "a")
    with pytest.raises(Refused):
        loopledger.append(ledger, "a", iteration(2, item(QUERY, "P0")))
    assert merge(ledger, "a", into="m").status()["verdict"] == "UNKNOWN"
    dismiss(ledger, "a", "F1", reason="a stale worker's guess")
    assert status(ledger, "a")["verdict"] == "PASS"
    assert merge(ledger, "a", into="m").status()["verdict"] == "PASS"


def test_rulings_on_a_merge_cover_the_reports_seen_and_go_into_outer_merges(ledger):
    review(ledger, "a", item(QUERY, "P0"))
    review(ledger, "b", item(QUERY))
    review(ledger, "clean")
    merge(ledger, "a", "b", into="m")
    dismiss(ledger, "m", only(ledger, "m")["id"], reason="a test helper")
    assert (status(ledger, "m")["verdict"], status(ledger, "a")["verdict"]) == ("PASS", "FAIL")

    merge(ledger, "m", "clean", into="outer")
    assert merge(ledger, "outer", into="outermost").status()["verdict"] == "PASS"
    before = events(ledger)
    merge(ledger, "m", "outer", into="outermost")
    assert events(ledger) == before

    merge(ledger, "m", review(ledger, "c", item(QUERY, "P2")), into="wider")
    assert only(ledger, "wider")["severity"] == "P2"


def test_a_ruling_on_a_merge_shows_once_and_leaves_what_each_lineage_said(ledger, sh):
    merge(ledger, review(ledger, "a", item(QUERY)), review(ledger, "b", item(QUERY)), into="m")
    rerate(ledger, "m", "a:F1", severity="P0", reason="it is public")
    resolve(ledger, "m", "F1", reason="now a bound parameter")
    defect = only(ledger, "m", status="resolved")
    assert (defect["severity"], status(ledger, "m")["disagreements"]) == ("P0", [])
    assert [(r["severity"], r["status"]) for r in defect["reports"]] == [("P1", "active")] * 2
    assert [step["reason"] for step in defect["rulings"]] == [
        f"tester: it is public (of a:{defect['reports'][0]['id']})",
        "tester: now a bound parameter",
    ]
    assert sh.run("findings", "m", "--all", "--details").stdout.count("bound parameter") == 1


def test_link_and_unlink_overrule_the_reducer_and_the_later_wins(ledger):
    review(ledger, "a", item(QUERY))
    review(ledger, "b", item(QUERY))
    review(ledger, "c", item("Anyone can read every order", "P0", "api.py:3", "X1"))
    merge(ledger, "a", "b", "c", into="m")

    link(ledger, "m", "F1", "X1", reason="one injection")
    linked = only(ledger, "m")
    assert (linked["severity"], linked["lineages"]) == ("P0", ["a", "b", "c"])
    assert linked["joined"][-1]["why"] == "linked by tester: one injection"
    assert [join["by"] for join in linked["joined"]] == ["person"] * 2
    merge(ledger, "m", review(ledger, "d", item(QUERY)), into="outer")
    assert credits(ledger, "outer") == [["a", "b", "c", "d"]]

    unlink(ledger, "m", "b:F1", reason="another query")
    assert credits(ledger, "m") == [["a", "c"], ["b"]]
    assert not any(finding["related"] for finding in findings(ledger, "m"))
    unlink(ledger, "m", "X1", reason="on second thought")
    assert credits(ledger, "m") == [["a"], ["b"], ["c"]]
    link(ledger, "m", "a:F1", "b:F1", reason="the same after all")
    assert credits(ledger, "m") == [["a", "b"], ["c"]]


def test_only_a_person_joins_two_findings_of_one_lineage(ledger):
    review(ledger, "a", item(RETRY), item("The retry has no upper limit at all", alias="F2"))
    merge(ledger, "a", into="m")
    assert len(findings(ledger, "m")) == 2
    link(ledger, "m", "F1", "F2", reason="said twice")
    assert len(only(ledger, "m")["reports"]) == 2


def test_bad_rulings_record_nothing(ledger):
    review(ledger, "a", item(QUERY), item(COOKIE, file="web.py:4", alias="F2"))
    loopledger.start(ledger, "research", "study", {"topic": "caches"})
    merge(ledger, "a", into="m")
    before = events(ledger)
    for rule, run, ids, reason, message in [
        (resolve, "a", ["F1"], " ", "needs a reason"),
        (resolve, "a", [], "why", "at least one finding"),
        (resolve, "a", ["F1", "F7"], "why", "no finding 'F7'"),
        (resolve, "b", ["F1"], "why", "no run 'b'"),
        (dismiss, "study", ["F1"], "why", "not a review"),
        (link, "a", ["F1", "F2"], "why", "not a merge"),
        (link, "m", ["F1"], "why", "two different findings"),
        (link, "m", ["F1", "a:F1"], "why", "two different findings"),
        (unlink, "m", ["F1"], "why", "two different findings"),
    ]:
        with pytest.raises(BadInput, match=message):
            rule(ledger, run, *ids, reason=reason)
    with pytest.raises(BadInput, match="severities are"):
        rerate(ledger, "a", "F1", severity="high", reason="why")
    assert events(ledger) == before


def test_the_commands(sh, ledger):
    review(ledger, "a", item(QUERY), item(COOKIE, file="web.py:4", alias="F2"))
    merge(ledger, "a", into="m")
    assert "linked" in sh.run("link", "m", "F1", "F2", "--reason", "one cause").stdout
    sh.run("unlink", "m", "F1", "--reason", "two causes")
    sh.run("rerate", "m", "F1", "--to", "P0", "--reason", "public")
    sh.run("resolve", "m", "F1", "--reason", "fixed")
    assert sh.json("dismiss", "m", "F2", "--reason", "internal")["run"] == "m"
    listed = sh.json("findings", "m", "--all")
    assert [(f["severity"], f["status"]) for f in listed] == [
        ("P0", "resolved"),
        ("P1", "dismissed"),
    ]
