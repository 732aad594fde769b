import jsonschema
import pytest

import loopledger
from loopledger.projections.snapshots import SNAPSHOT_EVERY
from tests.claims.support import Research, claim, codes, end, imported, row, source, verdict
from tests.support import jsonl


def refused(research, record):
    with pytest.raises(loopledger.Refused) as caught:
        research.add(record)
    assert list(loopledger.log(research.ledger, research.name))[-1]["type"] == "refusal"
    return caught.value.rule


@pytest.mark.parametrize("lines", ["L1-4", "L4-4", "L4", "L1-L2"])
def test_lines_up_to_the_last_can_be_cited(ledger, lines):
    research = Research(ledger)
    research.add(claim(pointer=f"raw/a-1.md#{lines}"))
    assert research.claim("f1").citations[0].lines[-1] in ("Page a-1", "It runs all")


@pytest.mark.parametrize(
    "pointer", ["raw/a-1.md#L1-5", "raw/a-1.md#L0-1", "raw/a-1.md#L3-2", "raw/b-1.md#L1-1"]
)
def test_one_rule_refuses_a_record_and_flags_a_row(ledger, tmp_path, pointer):
    research = Research(ledger)
    research.add(claim())
    mark = {"type": "mark", "claim": "f1", "also": [pointer]}
    for record in claim("f2", pointer=pointer), verdict(pointer=pointer), mark:
        assert refused(research, record) == "pointer_dangling"
    assert [one.id for one in research.view.claims] == ["f1"]

    view = imported(ledger, tmp_path / "deep-research-x", row(pointer=pointer, word="Supported"))
    assert "pointer_dangling" in codes(view)
    assert view.claims[0].verdict == "Uncertain"


def test_a_quote_must_occur_in_the_cited_lines(ledger):
    research = Research(ledger)
    research.add(claim(pointer="raw/a-1.md#L2-3", quote='all year, "weather permitting"'))
    assert refused(research, claim("f2", quote="all year")) == "quote_not_found"
    assert refused(research, claim("f2", quote="it never runs")) == "quote_not_found"
    assert refused(research, verdict(quote="Ferry")) == "quote_not_found"


def test_what_was_refused_is_audited_until_it_is_accepted(ledger):
    research = Research(ledger)
    refused(research, claim(quote="invented"))
    assert codes(research.view) == ["claim_refused"]
    research.add(claim(), verdict())
    refused(research, verdict(word="Unsupported", quote="invented"))
    assert codes(research.view) == ["claim_refused"]
    research.add(verdict(word="Unsupported"))
    assert codes(research.view) == []


@pytest.mark.parametrize(
    ("record", "change"),
    [(claim(), {"claim": "Other"}), (source("b-1"), {"text": "x"}), (end(1), {"why": "x"})],
)
def test_a_retry_replays_and_other_content_is_refused(ledger, record, change):
    research = Research(ledger)
    first = research.add(record)
    assert research.add(record) == first | {"replayed": True}
    assert refused(research, record | change) == "conflicting_retry"


@pytest.mark.parametrize(("depth", "cap"), [("quick", 0), ("standard", 1), ("exhaustive", 3)])
def test_the_loop_cap_at_and_just_past_its_edge(ledger, depth, cap):
    research = Research(ledger, depth=depth)
    for number in range(1, cap + 2):
        assert research.step[0] == "continue"
        research.add(claim(f"f{number}", load_bearing=True), verdict(f"f{number}"), end(number))
    assert research.step == ("stop", "loop_cap")
    for record in end(cap + 2), source("b-1"), claim("g"), {"type": "dimension", "name": "x"}:
        assert refused(research, record) == "over_budget"
    research.add(verdict(word="Uncertain"))

    loopledger.resume(ledger, "r", extend=1)
    assert research.step == ("continue", "expand")
    research.add(source("b-1"), end(cap + 2))
    assert refused(research, end(cap + 3)) == "over_budget"


def test_records_must_name_what_exists(ledger):
    research = Research(ledger)
    research.add(claim(), claim("f2"), claim("f3"))
    conflict = {"type": "conflict", "id": "c1", "claims": ["f1", "f2"]}
    resolution = {"type": "resolution", "conflict": "c1", "reason": "newer"}
    assert refused(research, verdict("f9")) == "unknown_claim"
    assert refused(research, conflict | {"claims": ["f1", "f9"]}) == "unknown_claim"
    assert refused(research, resolution) == "unknown_conflict"
    research.add(conflict)
    assert refused(research, resolution | {"stronger": "f3"}) == "unknown_claim"


@pytest.mark.parametrize(
    "record",
    [
        claim(pointer="raw/a-1.md"),
        claim(id="f1\n"),
        claim(quote=" "),
        verdict(word="True"),
        source(text=""),
        source(text="a\0b"),
        source() | {"name": "raw/../x.md"},
        source() | {"name": "report.md"},
        source() | {"name": "raw/" + "a" * 197},
        {"type": "conflict", "id": "c", "claims": ["f1", "f1"]},
        end(2),
    ],
)
def test_bad_input_records_nothing(ledger, record):
    research = Research(ledger)
    with pytest.raises(loopledger.BadInput):
        research.add(record)
    assert len(list(loopledger.log(ledger, "r"))) == 2


def test_a_long_source_comes_as_a_narrative(ledger):
    research = Research(ledger)
    record = {"type": "source", "name": "raw/long-1.md"}
    for bad, body in (record, b"\xff\xfe"), (record | {"text": "twice"}, b"twice"):
        with pytest.raises(loopledger.BadInput):
            research.add(bad, narrative=body)
    research.add(record, narrative="filler line\r\n" * 100_000 + "the end")
    research.add(claim(pointer="raw/long-1.md#L1-100001", quote="line the end"))
    assert refused(research, claim("f2", pointer="raw/long-1.md#L100002")) == "pointer_dangling"
    assert research.claim("f1").citations[0].truncated


def test_a_restart_forgets_sources_and_rounds(ledger):
    research = Research(ledger, depth="quick")
    research.add(claim(), end(1))
    loopledger.restart(ledger, "r")
    assert refused(research, claim()) == "pointer_dangling"
    assert (research.view.iterations, research.view.claims) == (0, ())


def test_the_schema_agrees_with_the_rules():
    validator = jsonschema.Draft202012Validator(loopledger.schema("claims"))
    assert all(map(validator.is_valid, [source(), claim(), verdict(), end(1)]))
    assert not validator.is_valid(verdict(word="True"))


def test_the_command_checks_quotes_from_a_snapshot(sh):
    sh.run("start", "claims", "c", "--question", "Q?", "--depth", "Quick", "--dimension", "a")
    claims = (claim(f"f{n}") for n in range(SNAPSHOT_EVERY))
    sh.run("append", "c", stdin=jsonl(source(), *claims))
    sh.run("append", "c", stdin=jsonl(claim("g", quote="runs all")))
    done = sh.run("append", "c", stdin=jsonl(claim("h", quote="never")), code=3)
    assert "raw/a-1.md#L1-2" in done.stderr
    status = sh.json("status", "c")
    assert (status["loop_cap"], status["claims"]) == (0, SNAPSHOT_EVERY + 1)
    assert status["dimensions"] == [{"name": "a", "state": "open", "claims": SNAPSHOT_EVERY + 1}]
