import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import loopledger
from loopledger.projections import markdown
from loopledger.projections.text import json_text
from loopledger.reading.replay import read_leaf
from loopledger.reducers.history import History
from loopledger.reducers.lifecycle import Life
from tests.packets.support import CLOSING, RESEARCH_LOG, REVIEW_LOG, finding, packet_of, row
from tests.support import jsonl, write_tree

KEYS = """type event stem scope data record payload iteration run status focus dimensions timestamp
newInfoRatio findingsCount findings keyFindings keyQuestions answeredQuestions ruledOut graphEvents
sources text id kind maxIterations extend generation sessionId lineage totalIterations metrics
openQuestions resolvedQuestions resolvedAtIteration searchLedger searchCoverage filesReviewed
blockedBy findingDetails severity title file""".split()  # noqa: SIM905
WORDS = st.sampled_from(
    [
        *("iteration", "config", "finding", "ruled_out", "resumed", "synthesis_complete", "error"),
        *("blocked_stop", "FINDING", "Q1", "P0", "a.py:3", "2026-01-01", "0001-01-01T00:00+23:00"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
    ),
    max_leaves=5,
)
OBJECTS = st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=6)
ROWS = st.lists(
    OBJECTS | st.builds(lambda n, more: row(n) | more, st.integers(0, 3), OBJECTS), max_size=4
)
LINES = st.sampled_from(
    [
        *("## Findings", "## Ruled Out", "### F1: x", "### P1", "#### a", "## Conclusion", "```"),
        *(
            "## Key Questions",
            "- [x] Q1",
            "- ",
            "1. a: b",
            "| a | b |",
            "|---|",
            "  x",
            "**F1**: y",
        ),
    ]
)
PROSE = st.lists(LINES | st.text(max_size=8), max_size=12).map("\n".join)
JUNK = st.binary(max_size=30)
FILES = st.fixed_dictionaries(
    {},
    optional={
        "deep-research-config.json": OBJECTS | JUNK,
        "findings-registry.json": OBJECTS | JUNK,
        "deltas/iter-001.jsonl": ROWS | JUNK,
        "iterations/iteration-001.md": PROSE | JUNK,
        "deep-research-strategy.md": PROSE | JUNK,
    },
)


@settings(max_examples=150)
@given(st.sampled_from([REVIEW_LOG, RESEARCH_LOG, ""]), ROWS | JUNK, FILES)
def test_no_packet_crashes_a_reader_or_a_layout(log, rows, files):
    reading = read_leaf(History("r", Life("imported"), [], [], [packet_of(rows, files, log)], None))
    view, layout = reading.view, reading.layout()
    assert json_text(view.status())
    assert markdown.render(layout.summary(view)).encode()
    assert all(text.encode() for text in layout.files(view).values())


FINDINGS = [finding("F1", "P0", "Refund skips a check"), finding("F2", "P1", "Café totals drift")]
STEPS = st.lists(
    st.just(CLOSING)
    | st.builds(
        row,
        st.integers(1, 4),
        status=st.sampled_from(["complete", "error"]),
        findingDetails=st.lists(st.sampled_from(FINDINGS), max_size=2),
        resolvedFindings=st.lists(st.sampled_from(["F1", "F2"]), max_size=1),
        keyQuestions=st.just(["Q1", "Q2"]),
        answeredQuestions=st.lists(st.sampled_from(["Q1", "Q2"]), max_size=1),
    ),
    min_size=1,
    max_size=5,
)


@settings(max_examples=25)
@given(
    st.sampled_from([REVIEW_LOG, RESEARCH_LOG]), STEPS, st.lists(st.integers(0, 900), max_size=3)
)
def test_a_log_imported_in_steps_reads_as_when_imported_at_once(log, rows, cuts):
    whole = jsonl(*rows).encode()

    def read(ends):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            with loopledger.Ledger(folder / ".loopledger") as ledger:
                for end in ends:
                    loopledger.import_paths(ledger, write_tree(folder / "r", {log: whole[:end]}))
                flags = [
                    (entry["code"], entry["message"], [s["line"] for s in entry["sources"]])
                    for entry in loopledger.audit(ledger)
                ]
                return loopledger.read(ledger, "r").status() | {"version": None}, flags

    assert read([*sorted(cuts), len(whole)]) == read([len(whole)])
