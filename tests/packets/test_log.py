import pytest

from loopledger.reducers.deeploop.files import narrative_number
from tests.packets.support import CLOSING, log_of, row
from tests.support import jsonl


def numbers(log):
    return [iteration.number for iteration in log.iterations]


@pytest.mark.parametrize(
    "written",
    [
        {"type": "iteration", "iteration": 4},
        {"type": "Iteration", "run": 4},
        {"type": "iteration", "iteration": "4"},
        {"type": "iteration", "iteration": 4.0},
        {"type": "iteration", "iteration": "4/10"},
        {"type": "iteration", "iteration": 4, "run": 2},
        {"type": "iteration", "iteration": 4, "run": "run-002"},
        {"type": "iteration", "run": "A4"},
        {"iteration": 4, "findings": {"p0": 1}},
        {"event": "iteration_complete", "iter": 4},
        {"type": "event", "event": "iterationCompleted", "iteration": 4},
        {"stem": "deep_review.iteration_recorded", "scope": {}, "data": {"record": row(4)}},
        {"payload": {"stem": "deep_research.iteration_completed", "scope": {"iteration": 4}}},
    ],
)
def test_every_dialect_of_an_iteration_row_counts(written):
    log = log_of([written])
    assert numbers(log) == [4]
    assert log.iterations[0].completed
    assert not log.damage


@pytest.mark.parametrize(
    "written",
    [
        {"type": "event", "event": "iteration_started", "iteration": 4},
        {"type": "iteration_delta", "iteration": 4},
        {"type": "finding", "iteration": 4},
        {"iteration": 4, "id": "F1", "severity": "P0"},
        {"iteration": 0, "status": "initialized"},
        {"type": "event", "event": "converged", "iteration": 4},
    ],
)
def test_a_row_that_only_names_an_iteration_is_kept_but_is_none(written):
    log = log_of([written])
    assert (numbers(log), len(log.rows)) == ([], 1)


def test_an_iteration_without_a_number_follows_the_highest():
    log = log_of([row(3), {"type": "iteration", "run": True}])
    assert numbers(log) == [3, 4]
    assert [(fault.source.line, fault.lost) for fault in log.damage] == [(2, False)]


@pytest.mark.parametrize(
    ("word", "status", "completed"),
    [
        ("OK", "complete", True),
        ("new-territory", "complete", True),
        ("Insight", "insight", True),
        ("stuck", "stuck", True),
        ("FAILED", "error", False),
        ("dispatch_failure", "error", False),
        ("error: out of memory", "error", False),
        ("timed out", "timeout", False),
        ("in-progress", "unfinished", False),
    ],
)
def test_statuses(word, status, completed):
    (iteration,) = log_of([row(1, status=word)]).iterations
    assert (iteration.status, iteration.completed) == (status, completed)


def test_the_last_attempt_decides_but_an_end_marker_heals_nothing():
    marker = {"type": "event", "event": "iteration_completed", "iteration": 1}
    assert log_of([row(1, status="error"), row(1)]).iterations[0].completed
    assert log_of([row(1), row(1, status="error")]).iterations[0].failed
    assert log_of([row(1, status="error"), marker]).iterations[0].failed


def test_a_delta_fills_a_thin_row_and_is_not_counted_twice():
    delta = [row(1, focus="old", newInfoRatio="40%", dimension="Security"), {"type": "edge"}]
    files = {"deltas/iter-1.jsonl": delta, "deltas/delta-002.json": {"findings": []}}
    log = log_of([row(1, focus="new")], files)
    (iteration,) = log.iterations
    assert (iteration.focus, iteration.ratio, iteration.dimensions) == ("new", 0.4, ("security",))
    assert [(r.number, r.source.line) for r in log.deltas] == [(1, 1), (1, 2), (2, 1)]


@pytest.mark.parametrize(
    ("path", "number"),
    [
        ("iterations/iteration-007.md", 7),
        ("iterations/iteration-07-gpt5.md", 7),
        ("iterations/wave-2/Iteration_7.MD", 7),
        ("iterations/007.md", 7),
        ("iterations/deep-review-iteration-7.md", 7),
        ("iteration-007.md", 7),
        ("prompts/iteration-007.md", None),
        ("iterations/iteration-007-prompt.md", None),
        ("iterations/README.md", None),
    ],
)
def test_narrative_names(path, number):
    assert narrative_number(path) == number


def test_a_log_as_windows_saves_it_reads_the_same():
    saved = "\ufeff" + jsonl(row(1), row(2), CLOSING).replace("\n", "\r\n\r\n")
    log = log_of(saved)
    assert (numbers(log), log.damage, log.closing.source.line) == ([1, 2], (), 5)


def test_what_cannot_be_read_is_named_with_its_text():
    files = {"iterations/iteration-001.md": "# P0".encode("utf-16")}
    log = log_of(jsonl(row(1)) + '{"severity": "P0",\n' + jsonl(row(2)), files)
    assert numbers(log) == [1, 2]
    assert [(fault.source.path, fault.source.line, fault.text) for fault in log.unreadable] == [
        ("deep-review-state.jsonl", 2, '{"severity": "P0",'),
        ("iterations/iteration-001.md", 1, ""),
    ]


def test_stems_take_the_names_of_the_state_log():
    gates = {
        "stem": "deep_review.terminal_gates_recorded",
        "scope": {"iterationId": "iteration-003"},
        "data": {"failedRequiredGateIds": ["scope"]},
    }
    opening = {"stem": "deep_review.run_initialized", "data": {"maxIterations": 5}}
    log = log_of([opening, gates])
    (found,) = log.named("terminal_gates")
    assert (found.number, found.fields["failedRequiredGateIds"], log.budget) == (3, ["scope"], 5)
