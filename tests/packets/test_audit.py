import pytest

import loopledger
from tests.packets.support import CLOSING, REVIEW_LOG, codes, flags_of, imported, row
from tests.support import jsonl, write_tree

RESUMED = {"type": "event", "event": "resumed"}
BUDGET = {"type": "config", "maxIterations": 2}
TOLD = {"iterations/iteration-001.md": "# One"}


def timed(*times):
    return [row(n, timestamp=f"2026-03-01{time}") for n, time in enumerate(times, 1)]


@pytest.mark.parametrize(
    ("code", "rows", "files", "said", "lines"),
    [
        ("malformed_line", '{"a":1}\n{nope\n', {}, "1 line could not be read", [2]),
        ("malformed_line", '{"a":1}{"a":2}', {}, "two JSON values share one line", [1]),
        ("iteration_gap", [row(2), row(6)], {}, "no row for iterations 1, 3-5", [1, 2]),
        ("iteration_gap", [row(999_999_999)], {}, "iterations 1-999999998", [1]),
        ("iteration_duplicate", [row(1), row(2), row(1)], {}, "iteration 1 more than", [1, 3]),
        ("narrative_missing", [row(1), row(2), row(3)], TOLD, "iterations 2-3", [2, 3]),
        ("narrative_missing", [row(1)], {"iteration-1.md": " \n"}, "missing or blank", [1]),
        ("row_missing", [], TOLD, "files for iteration 1,", [1]),
        ("row_missing", [], {"deltas/iter-002.jsonl": [{}]}, "files for iteration 2,", [1]),
        ("row_missing", [row(1), CLOSING | {"totalIterations": 3}], {}, "claims 3 iter", [2]),
        (
            "over_budget",
            [BUDGET, *map(row, (1, 2, 3))],
            {},
            "is 2 iterations, but the log has 3",
            [4, 1],
        ),
        ("time_backwards", timed("T10:00:01Z", "T11:00:00+02:00"), {}, "11:00:00+02:00", [2, 1]),
        ("time_suspect", timed(*["T10:00:07Z"] * 3), {}, "are 2026-03-01T10:00:07Z", [1, 2, 3]),
        ("time_suspect", timed("T10:00Z", "T10:05Z", "T10:10Z"), {}, "300 s apart", [1, 2, 3]),
        ("time_suspect", timed("T10:00Z", "T10:05Z", "T10:07Z"), {}, "whole minute", [1, 2, 3]),
        ("time_suspect", [row(1, at="NOW")], {}, "'NOW'", [1]),
        ("after_close", [row(1), CLOSING, row(2)], {}, "went on to iteration 2", [2, 3]),
        ("never_closed", [row(1)], {}, "cut off", [1]),
        ("never_closed", [CLOSING, RESUMED], {"review-report.md": "x"}, "as finished", [2, None]),
    ],
)
def test_a_fault_is_one_entry_that_says_what_and_where(code, rows, files, said, lines):
    (flag,) = flags_of(code, rows, files)
    assert said in flag.message
    assert [source.line for source in flag.sources] == lines


@pytest.mark.parametrize(
    ("code", "rows", "files"),
    [
        ("iteration_gap", [row(2), row(1)], {}),
        ("iteration_gap", [{"type": "config", "continuedFromRun": 4}, row(5)], {}),
        ("iteration_duplicate", [row(1, status="timeout"), row(1)], {}),
        ("iteration_duplicate", [row(1), {"event": "iteration_completed", "iteration": 1}], {}),
        ("iteration_duplicate", [row(1), {"type": "restarted"}, row(1)], {}),
        ("narrative_missing", [row(1), row(2, status="error")], TOLD),
        ("over_budget", [BUDGET, row(1), row(2), row(2)], {}),
        ("over_budget", [BUDGET, RESUMED | {"extend": 1}, *map(row, (1, 2, 3))], {}),
        (
            "over_budget",
            [BUDGET, {"event": "extended", "newMaxIterations": 3}, *map(row, (1, 2, 3))],
            {},
        ),
        (
            "over_budget",
            [BUDGET, *map(row, (1, 2, 3))],
            {"deep-review-config.json": {"max_iterations": 3}},
        ),
        ("time_backwards", timed("T11:00:00+02:00", "T10:00:00Z"), {}),
        ("time_backwards", timed("T11:00:00Z", ""), {}),
        ("time_backwards", timed("T11:00:00Z", "T09:00:00"), {}),
        ("time_suspect", timed("T10:00:07Z", "T10:04:41Z", "T10:11:02Z"), {}),
        ("time_suspect", timed("", "", ""), {}),
        ("after_close", [row(1), CLOSING, RESUMED, row(2)], {}),
        ("after_close", [row(1), {"event": "wave_complete"}, row(2)], {}),
        ("after_close", [CLOSING | {"generation": 1}, row(2, generation=2)], {}),
        ("never_closed", [row(1), {"event": "loop_complete"}, {"event": "lock_released"}], {}),
        ("never_closed", [row(1), {"event": "userPaused"}], {}),
    ],
)
def test_what_only_looks_like_a_fault_is_not_flagged(code, rows, files):
    assert flags_of(code, rows, files) == []


def test_many_bad_lines_make_one_short_entry():
    (flag,) = flags_of("malformed_line", "nope\n" * 5000)
    assert flag.message.startswith("5000 lines")
    assert len(flag.message) < 400
    assert len(flag.sources) == 50


def test_a_time_after_the_import_is_in_the_future(ledger, tmp_path):
    write_tree(tmp_path / "r", {REVIEW_LOG: jsonl(row(1, timestamp="2999-01-01T00:00:07Z"))})
    imported(ledger, tmp_path / "r")
    (entry,) = (e for e in loopledger.audit(ledger) if e["code"] == "time_suspect")
    assert "in the future" in entry["message"]


def test_a_live_retry_and_extension_are_no_faults(ledger):
    loopledger.start(ledger, "review", "r", {"target": "shop", "max_iterations": 1})
    loopledger.append(ledger, "r", row(1, status="error"))
    loopledger.append(ledger, "r", row(1), narrative="One")
    loopledger.close(ledger, "r")
    loopledger.resume(ledger, "r", extend=1)
    loopledger.append(ledger, "r", row(2, event="synthesis_complete"), narrative="Two")
    assert codes(ledger, "r") == set()
