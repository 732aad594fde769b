import pytest

import loopledger
from tests.claims.support import TEXT, Research, claim, codes, end, source, verdict

ALSO = {"also": ["raw/b-1.md#L1-2"]}
CONFLICT = {"type": "conflict", "id": "c1", "claims": ["f1", "f2"], "difference": "date"}
RESOLUTION = {"type": "resolution", "conflict": "c1", "stronger": "f1", "reason": "It is newer"}


def test_the_queue_leaves_out_well_attested_background(ledger):
    research = Research(ledger)
    research.add(
        source("b-1"),
        claim("background", **ALSO),
        claim("alone"),
        claim("odd", surprising=True, **ALSO),
        claim("disputed", tags=["contested-on-its-face"], **ALSO),
        claim("key", **ALSO),
        {"type": "mark", "claim": "key", "load_bearing": True},
    )
    assert [(one.id, *one.review_for) for one in research.view.queue] == [
        ("key", "load-bearing"),
        ("alone", "single-source"),
        ("odd", "surprising"),
        ("disputed", "contested"),
    ]
    research.add(verdict("key", "Partial"), verdict("odd", "Uncertain"))
    assert research.claim("key").verdict == "Partially supported"
    assert loopledger.close(ledger, "r")["unreviewed"] == ["alone", "disputed"]
    assert codes(research.view) == ["claim_unreviewed"] * 2


@pytest.mark.parametrize(
    ("one", "other", "independent"),
    [
        ({}, {}, True),
        ({"url": "https://www.x.example/1"}, {"url": "http://X.example/2"}, False),
        ({"origin": "Harbour Board"}, {"origin": "harbour  board"}, False),
        ({"text": TEXT}, {"text": TEXT}, False),
        ({"url": ""}, {"url": ""}, False),
        ({"url": "//x.example/1", "origin": "A"}, {"url": "//x.example/2"}, False),
        ({"url": "//x.example/1", "origin": "A"}, {"url": "//x.example/2", "origin": "B"}, True),
        ({"url": "//x.example/1", "origin": "A"}, {"url": "//x.example/1", "origin": "B"}, False),
    ],
)
def test_sources_of_one_origin_do_not_corroborate(ledger, one, other, independent):
    research = Research(ledger)
    research.add(source("b-1", **one), source("c-1", **other))
    research.add(claim(pointer="raw/c-1.md#L1", **ALSO), verdict())
    found = research.claim("f1")
    expected = ("corroborated", "established") if independent else ("single-origin", "speculation")
    assert (found.corroboration, found.grade) == expected
    assert ("single_origin" in codes(research.view)) != independent


def test_a_conflict_is_uncertain_until_review_upholds_its_resolution(ledger):
    research = Research(ledger, depth="exhaustive")
    research.add(claim(), claim("f2"), verdict("f2"), CONFLICT, end(1), RESOLUTION)
    assert [one.verdict for one in research.view.claims] == ["Uncertain", "Uncertain"]
    assert codes(research.view) == ["resolution_unfounded"]
    research.add(verdict(), end(2))
    first, second = research.view.rounds
    assert (first.contested, second.resolved, second.contested) == (("f1", "f2"),) * 2 + ((),)
    assert (research.claim("f1").verdict, codes(research.view)) == ("Supported", [])
    assert research.claim("f2").grade == "active debate"


@pytest.mark.parametrize("again", [{}, {"pointer": "raw/a-1.md#L2"}])
def test_a_softer_verdict_on_the_same_lines_is_audited(ledger, again):
    research = Research(ledger)
    research.add(claim(), verdict(word="Unsupported"), verdict() | again)
    assert codes(research.view) == ["verdict_softened"]
    assert len(research.claim("f1").reviews) == 2


@pytest.mark.parametrize(
    ("second_round", "blocked_by"),
    [
        ([], ()),
        ([claim("f2"), verdict("f2")], ()),
        ([claim("f2", load_bearing=True), verdict("f2")], ("new_ground",)),
        ([{"type": "mark", "claim": "f1", "load_bearing": True}], ("new_ground",)),
        ([claim("f2", dimension="Cost"), verdict("f2")], ("new_ground",)),
        ([{"type": "dimension", "name": "Cost"}], ("new_ground", "unexplored_dimension")),
        ([claim("f2"), verdict("f2"), CONFLICT], ("contested_claim",)),
        (
            [claim("f2", tags=["contested-on-its-face"]), verdict("f2", "Uncertain")],
            ("contested_claim",),
        ),
    ],
)
def test_saturation_ends_the_run_before_the_cap(ledger, second_round, blocked_by):
    research = Research(ledger, depth="exhaustive")
    research.add(claim(), verdict(), end(1), *second_round, end(2))
    assert research.view.next.blocked_by == blocked_by
    assert research.step == (("continue", "expand") if blocked_by else ("stop", "saturation"))


def test_finding_nothing_is_not_saturation(ledger):
    research = Research(ledger)
    research.add(end(1), end(2))
    assert research.step == ("stop", "loop_cap")


def test_following_next_reaches_stop(ledger):
    research = Research(ledger, depth="exhaustive", dimensions=["A side", "Cost"])
    assert research.step == ("continue", "explore")
    assert "Explore A side, Cost" in research.view.next.advice
    research.add(claim(load_bearing=True))
    assert research.step == ("continue", "review")
    assert "f1 (raw/a-1.md#L1-2)" in research.view.next.advice
    research.add(verdict(word="Uncertain"))
    assert research.step == ("continue", "end_round")
    research.add(end(1))
    assert "load-bearing f1" in research.view.next.advice
    assert '{"type":"round","round":2}' in research.view.next.advice
    loopledger.pause(ledger, "r")
    assert research.step == ("blocked", "paused")
    loopledger.resume(ledger, "r")
    research.add({"type": "dimension", "name": "cost", "dead_end": True}, end(2))
    assert research.step == ("stop", "saturation")
    assert [one.state for one in research.view.dimensions] == ["saturated", "dead-end"]


def test_the_cap_does_not_stop_a_run_that_awaits_review(ledger):
    research = Research(ledger, depth="quick")
    research.add(claim(), end(1))
    assert research.step == ("continue", "review")
    research.add(verdict())
    assert research.step == ("stop", "loop_cap")


def test_the_report_cites_what_stands_and_lists_the_rest_as_gaps(ledger, tmp_path):
    research = Research(ledger, depth="quick", dimensions=["Cost"])
    research.add(
        source("b-1", kind="primary", published="1999-04-01"),
        source("unused-1"),
        claim("good", pointer="raw/b-1.md#L1-2", load_bearing=True),
        verdict("good", pointer="raw/b-1.md#L2", confidence="high", basis="measured"),
        claim("bad", claim="<b>Bold</b> lie", load_bearing=True),
        verdict("bad", "Unsupported"),
        *(claim(), claim("f2"), verdict(), verdict("f2"), CONFLICT, end(1)),
        {"type": "note", "text": "progress chatter"},
    )
    loopledger.rebuild(ledger, out=tmp_path / "out")
    report = (tmp_path / "out/r/report.md").read_text()
    head, summary, themes, debates, gaps, sources = report.split("\n## ")
    assert head.startswith("# Does it run?\n")
    assert "Stop reason: loop cap 0" in head
    assert "Claim good [1] (good: Supported, confidence high, established, primary, meas" in summary
    assert "do not stand: bad." in summary
    assert "Claim f1" not in summary
    assert "lie" not in themes
    assert all(part in debates for part in ("Claim f1", "Claim f2", "differ by date"))
    for part in r"Unsupported: \<b>", "Open conflict c1", "Not explored: Cost", "stale", "loop cap":
        assert part in gaps
    assert "1. raw/b-1.md (1999-04-01, primary) <https://b-1.example/>" in sources
    assert "unused" not in report
    assert "chatter" not in report
    assert "   2  It runs all" in (tmp_path / "out/r/evidence.md").read_text()


def test_a_dimension_named_only_by_its_source_is_new_ground(ledger):
    research = Research(ledger, depth="exhaustive")
    research.add(claim(), verdict(), end(1), source("fares-1"))
    research.add(claim("f2", pointer="raw/fares-1.md#L1-2"), verdict("f2"), end(2))
    assert [one.name for one in research.view.dimensions] == ["a", "fares"]
    assert research.step == ("continue", "expand")
    research.add(end(3))
    assert research.step == ("stop", "saturation")


def test_a_claim_refused_for_a_taken_id_is_not_lost_unseen(ledger):
    research = Research(ledger)
    research.add(claim())
    with pytest.raises(loopledger.Refused):
        research.add(claim(claim="It is free"))
    assert codes(research.view) == ["claim_refused"]
    research.add(claim("f2", claim="It is free"))
    assert codes(research.view) == []


def test_tags_and_confidence_as_a_findings_ledger_has_them(ledger):
    research = Research(ledger)
    research.add(claim(tags=["load-bearing", "surprising"]), verdict(confidence=0.9), end(1))
    assert research.claim("f1").review_for[:2] == ("load-bearing", "surprising")
    assert research.claim("f1").confidence == "0.9"
    assert research.view.rounds[0].new_load_bearing == ("f1",)
