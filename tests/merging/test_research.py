import json

import pytest

import loopledger
from loopledger.reading.findings import export_findings, findings
from loopledger.recording.merges import merge
from tests.support import read_tree

COST, SPEED = "What does a CDN cost?", "Why are images slow?"


def research(ledger, name, questions, answered, found, ruled_out=()):
    loopledger.start(ledger, "research", name, {"topic": "images", "questions": questions})
    record = {
        "type": "iteration",
        "iteration": 1,
        "status": "complete",
        "focus": "images",
        "newInfoRatio": 0.8,
        "answeredQuestions": answered,
        "keyFindings": found,
        "ruledOut": [{"approach": approach, "reason": reason} for approach, reason in ruled_out],
    }
    loopledger.append(ledger, name, record)


def test_key_findings_are_listed(ledger, sh):
    resized = "Thumbnails are resized on every request"
    research(ledger, "a", [COST], [], [resized, "The proxy caches product images"])
    research(ledger, "b", [COST], [], [resized])
    merge(ledger, "a", "b", into="m")
    assert [(f["title"], f["severity"]) for f in findings(ledger, "b")] == [(resized, None)]
    assert [f["lineages"] for f in findings(ledger, "m", text="thumbnails")] == [["a", "b"]]
    assert "The proxy caches" in sh.run("findings", "m").stdout
    with pytest.raises(loopledger.BadInput, match="no severity"):
        findings(ledger, "a", severity="P0")
    with pytest.raises(loopledger.BadInput, match="not rated"):
        export_findings(ledger, "a", format="sarif")


def test_an_answer_does_not_close_another_question_on_its_topic(ledger):
    evicted = "When does the image proxy evict a resized thumbnail from its disk cache?"
    keyed = "Which request headers form the cache key for a thumbnail in the image proxy?"
    research(ledger, "a", [evicted], [evicted], [])
    research(ledger, "b", [keyed], [], [])
    assert merge(ledger, "a", "b", into="m").status()["questions"]["open"] == [keyed]


def test_a_reversed_claim_is_a_conflict_and_a_bare_id_is_no_question(ledger):
    research(ledger, "a", ["Q1"], ["Q1"], ["WebP is smaller than AVIF"])
    research(ledger, "b", ["Q1"], [], ["AVIF is smaller than WebP"])
    status = merge(ledger, "a", "b", into="m").status()
    assert [one["why"] for one in status["conflicts"]] == ["one says the reverse of the other"]
    assert status["questions"] == {"total": 2, "answered": 1, "open": ["Q1"]}


def test_research_is_merged_and_conflicts_stand_side_by_side(ledger, tmp_path):
    research(
        ledger,
        "a",
        [COST, SPEED],
        [SPEED],
        [
            "Thumbnails are resized on every request",
            "The proxy caches product images",
            "The median product image weighs 840 KB on the home page",
        ],
        [("Lazy loading", "most images are above the fold"), ("A second origin", "too costly")],
    )
    research(
        ledger,
        "b",
        [SPEED.lower(), "Is WebP safe to use?"],
        [],
        [
            "On every request the thumbnails are resized.",
            "The proxy does not cache product images",
            "The median product image weighs 210 KB on the home page",
            "Lazy loading halves the bytes of a category page",
        ],
        [("a second origin", "needs a new certificate")],
    )
    loopledger.start(ledger, "research", "died", {"topic": "images"})
    run = merge(ledger, "b", "died", "a", into="m")
    status = run.status()

    assert status["questions"] == {
        "total": 3,
        "answered": 1,
        "open": [COST, "Is WebP safe to use?"],
    }
    assert (status["key_findings"], status["ruled_out"]) == (6, 2)
    assert [(one["unique"], one["shared"]) for one in status["lineages"]] == [
        (2, 1),
        (3, 1),
        (0, 0),
    ]
    assert status["doubts"] == ["died: no completed iteration"]
    assert {c["why"]: [side["text"][:12] for side in c["sides"]] for c in status["conflicts"]} == {
        "one denies what the other says": ["The proxy ca", "The proxy do"],
        "the figures differ": ["The median p", "The median p"],
        "one ruled out what the other has a finding on": ["Lazy loading", "Lazy loading"],
    }
    assert "| a: The proxy caches product images | b: The proxy does not cache" in str(run)

    merge(ledger, merge(ledger, "a", "died", into="inner").name, "b", "a", into="nested")
    loopledger.rebuild(ledger, "m", "nested", out=tmp_path / "out")
    written = read_tree(tmp_path / "out")
    flat, nested = (json.loads(written[f"{n}/findings-registry.json"]) for n in ("m", "nested"))
    assert flat | {"run": "nested"} == nested
    assert b"a: too costly; b: needs a new certificate" in written["m/dashboard.md"]
