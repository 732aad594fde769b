import pytest

from loopledger.projections.trail import summarise

ROW = {"type": "iteration", "iteration": 2, "status": "complete"}
OPENING = {"source": "specs/cart", "log": "state.jsonl"}
RULING = {"action": "rerate", "severity": "P2", "reason": "admins only"}


@pytest.mark.parametrize(
    ("type", "payload", "line"),
    [
        ("start", {"kind": "review", "settings": {"target": "shop"}}, "review: shop"),
        ("record", ROW, "iteration 2, complete"),
        (
            "record",
            ROW | {"findingDetails": [{}, {}], "resolvedFindings": ["F1"], "focus": "refunds"},
            "iteration 2, complete: 2 found; 1 resolved; refunds",
        ),
        ("record", {"type": "note", "text": "two\nlines"}, "note: two lines"),
        ("record", {"type": "experiment", "metric": 0.5}, "experiment: metric=0.5"),
        ("pause", {"reason": "lunch"}, "lunch"),
        ("resume", {"extend": 2, "reason": "more"}, "extended by 2: more"),
        ("import", OPENING | {"removed": ["a"]}, "from specs/cart; files removed: 1"),
        ("import", OPENING | {"gateway": {"event_type": "e"}}, "e sent to state.jsonl"),
        ("import", OPENING | {"written": {"a.md": "00", "b.md": "11"}}, "wrote a.md, b.md"),
        ("merge", {"lineages": [{"run": "a", "version": 3}], "missing": ["b"]}, "a@3; missing: b"),
        ("ruling", RULING | {"findings": [[{"title": "T"}]]}, "rerate 'T' to P2: admins only"),
        ("measuring", {"description": "wider batch", "base": "00"}, "wider batch"),
        ("measured", {"status": "keep", "metric": 0, "reason": "better"}, "keep at 0: better"),
        ("drive", {"executor": {"label": "cli", "model": None}}, "executor cli"),
        ("drive", {"executor": {"label": None, "model": None}}, "executor"),
        ("drive", {"executor": {"label": None, "model": "large"}}, "executor, large"),
        ("attempt", {"outcome": "timeout", "seconds": 9.04}, "timeout after 9.0 s"),
        ("driven", {"ending": "done", "reason": "converged"}, "done: converged"),
        ("merge", {"lineages": 3}, "lineages=3"),
        ("later", {"a": 1, "b": [2]}, "a=1"),
    ],
)
def test_an_event_reads_as_one_line(type, payload, line):
    assert summarise(type, payload) == line
