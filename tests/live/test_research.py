import pytest

import loopledger
from tests.live.runs import Live, iteration
from tests.support import jsonl, write_tree

QUESTIONS = ["What does Vary cost?", "When is stale content safe?"]


def started(ledger):
    run = Live(ledger, "research", questions=QUESTIONS)
    return run.append(iteration(1, newInfoRatio=1), iteration(2, newInfoRatio=0.7))


def test_it_names_the_open_question_and_stops_when_none_is_left(ledger):
    run = started(ledger)
    assert QUESTIONS[0] in run.advice
    run.append(iteration(3, newInfoRatio=0.6, answeredQuestions=QUESTIONS[:1]))
    assert QUESTIONS[1] in run.advice
    run.append(iteration(4, newInfoRatio=0.6, answeredQuestions=QUESTIONS[1:]))
    assert run.step == ("stop", "converged")


@pytest.mark.parametrize(
    ("sources", "failed"), [(["a", "b"], False), (["a", "a"], True), ([], False)]
)
def test_the_source_guard(ledger, sources, failed):
    last = iteration(3, newInfoRatio=0.5, answeredQuestions=QUESTIONS, sources=sources)
    run = started(ledger).append(last)
    assert run.step == (("continue", "guard_failed") if failed else ("stop", "converged"))
    assert run.blocked_by == ["sourceDiversityGuard"] * failed


def test_the_focus_guard(ledger):
    answers = [*QUESTIONS, "Which CDN is cheapest?"]
    run = started(ledger).append(iteration(3, newInfoRatio=0.5, answeredQuestions=answers))
    assert (run.step[0], run.blocked_by) == ("continue", ["focusAlignmentGuard"])
    assert "Which CDN is cheapest?" in run.advice
    run.append(iteration(4, newInfoRatio=0.5, answeredQuestions=["Q1"]))
    assert run.step == ("stop", "converged")


def test_a_failed_iteration_answers_nothing(ledger):
    run = started(ledger).append(iteration(3, status="timeout", answeredQuestions=QUESTIONS))
    assert run.status()["questions"]["open"] == QUESTIONS
    assert run.append(iteration(3, newInfoRatio=0.5)).status()["questions"]["open"] == QUESTIONS


def test_a_completed_iteration_needs_its_ratio(ledger):
    with pytest.raises(loopledger.BadInput, match="newInfoRatio"):
        started(ledger).append(iteration(3))


def test_an_import_shows_where_the_rules_would_have_stopped(ledger, tmp_path):
    ratios = [0.9, 0.04, 0.03, 0.02, 0.01, 0.01]
    rows = (iteration(n, newInfoRatio=ratio) for n, ratio in enumerate(ratios, 1))
    write_tree(tmp_path, {"research/deep-research-state.jsonl": jsonl(*rows)})
    loopledger.import_paths(ledger, tmp_path / "research")
    # After 4 the mean is 0.03, and 0.02 is over the floor of 0.0148. After 5, 0.01 is under it.
    stop = loopledger.read(ledger, "research").status()["would_have_stopped"]
    assert stop == {"iteration": 5, "reason": "converged"}
