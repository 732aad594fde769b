"""No input crashes the reader, and nothing that follows a blocker hides it by accident."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reading.support import active, read, row
from tests.support import jsonl

PIECES = [
    *("\n", "\n", "\n", "\n\n", "\n  ", "\n- ", "\n1. ", "\n## ", "\n### ", "\n```", "json\n"),
    *("\n|", "|-|", " | ", "**", "`", "[", "]", "(", ")", ": ", " — ", " -> ", " ", "{", "}"),
    *("P0", "P1", "P9", "F1", "R1-P1-2", "Findings", "Severity", "ID", "Title", "File", "Status"),
    *("Duplicate of", "None.", "fixed", "downgraded to ", "a.py:3", "high", "guard is gone", "٣"),
]
narratives = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=60).map("".join)
keys = st.sampled_from(
    [
        *("type", "id", "severity", "title", "file", "line", "findingDetails", "findings", "p0"),
        *("findingsNew", "findingsSummary", "P1", "refines", "resolvedFindings", "adjudications"),
        *("finalSeverity", "keptId", "status", "evidence", "searchLedger", "gateResults", "event"),
    ]
)
words = st.sampled_from([*PIECES, "finding", "terminal_gates", "synthesis_complete", "none"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats(0, 3) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=5),
    max_leaves=12,
)
objects = st.lists(st.dictionaries(keys, values, max_size=6), max_size=4)


@settings(max_examples=200)
@given(st.lists(narratives | st.binary(max_size=40), max_size=3), objects, objects)
def test_any_packet_is_read(texts, rows, deltas):
    others = {
        "deltas/iter-002.jsonl": jsonl(*deltas),
        "findings-registry.json": jsonl(*deltas),
        "review-report.md": texts[0] if texts else "",
    }
    rows = [row(number) | fields for number, fields in enumerate(rows, 1)]
    reading = read(*texts, rows=rows, **others)
    assert len({finding.id for finding in reading.findings}) == len(reading.findings)
    assert min(reading.unitemised.values()) >= 0
    for finding in reading.findings:
        assert finding.title
        assert finding.sources[0].line
        assert finding.transitions[0].change == "raised"
        assert finding.transitions[-1].severity == finding.severity


@given(narratives, narratives)
def test_text_that_does_not_name_a_blocker_leaves_it_active(before, after):
    blocker = "## Findings\n- [P0] Z77: Anyone can refund any order - shop/refund.py:88"
    assert active(read(before, blocker, after))[0] >= 1
