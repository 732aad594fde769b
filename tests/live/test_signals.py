"""The pure stop decision. Expected values are worked out by hand in the comments."""

from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from loopledger.reducers.deeploop.convergence import Trend, median_deviation
from loopledger.reducers.deeploop.convergence_graph import evaluate
from loopledger.reducers.research import guards
from loopledger.reducers.review import gates
from loopledger.reducers.review.gates import Tally

OPEN = gates.Facts(cells=4, uncovered=Tally(1, "security"))
CLEAN = gates.Facts(cells=4, age=1)


def decide(loop, facts, rows, **changes):
    """A row is a ratio, or a status and a ratio."""
    policy, trend = replace(loop.DEFAULTS, **changes), Trend()
    for row in rows:
        status, ratio = row if isinstance(row, tuple) else ("complete", row)
        trend.add(status, ratio, loop.is_stalled(ratio, policy))
    return loop.assess(policy, trend, facts)


def review(*rows, facts=OPEN, **policy):
    return decide(gates, facts, rows, **policy)


def research(*rows, policy=None, **facts):
    return decide(guards, guards.Facts(**facts), rows, **policy or {})


def vote(decision, name):
    return next(signal.stop for signal in decision.signals if signal.name == name)


@pytest.mark.parametrize(
    ("ratios", "stop"),
    [([0.0], None), ([1, 0.10, 0.06], True), ([1, 0.10, 0.061], False)],  # 0.8 × 0.10 = 0.08
)
def test_review_rolling_mean(ratios, stop):
    assert vote(review(*ratios), "rollingAverage") is stop


@pytest.mark.parametrize(
    ("ratios", "stop"),
    [([0, 0], None), ([1, 0.05, 0.05, 0.05], False), ([1, 0.05, 0.05, 0.049], True)],
)
def test_research_rolling_mean_is_strict(ratios, stop):
    assert vote(research(*ratios), "rollingAverage") is stop


# The median is 0.5 and the deviations 0.1, 0 and over 0.3, so the floor is 0.14826.
@pytest.mark.parametrize(
    ("ratios", "stop"),
    [([0, 0], None), ([0.6, 0.5, 0.14826], True), ([0.6, 0.5, 0.14827], False)],
)
def test_review_noise_floor(ratios, stop):
    assert vote(review(*ratios), "noiseFloor") is stop


# The median is 0.6 and the deviations 0.1, 0.1, 0.1 and over 0.4: the same floor.
@pytest.mark.parametrize(
    ("ratios", "stop"),
    [([0, 0, 0], None), ([0.7, 0.7, 0.5, 0.14826], True), ([0.7, 0.7, 0.5, 0.14827], False)],
)
def test_research_noise_floor(ratios, stop):
    assert vote(research(*ratios), "noiseFloor") is stop


@given(st.lists(st.integers(0, 20).map(lambda n: n / 20), min_size=1, max_size=12))
def test_the_quick_median_deviation_is_the_plain_one(values):
    plain = median(abs(value - median(values)) for value in values)
    assert median_deviation(sorted(values)) == pytest.approx(plain)


@pytest.mark.parametrize(
    ("questions", "answered", "stop"), [(0, 0, None), (100, 85, True), (100, 84, False)]
)
def test_question_coverage(questions, answered, stop):
    assert vote(research(1, questions=questions, answered=answered), "questionCoverage") is stop


def test_the_review_vote_includes_its_threshold():
    facts = replace(CLEAN, p1=Tally(1))
    two, three = review(1, 1, facts=facts), review(1, 1, 1, facts=facts)
    assert (two.weighted_stop_score, two.reason_detail) == (0.6, "composite_converged")  # .45/.75
    assert (three.weighted_stop_score, three.decision) == (0.45, "CONTINUE")
    assert (two.gates[0].passed, three.gates[0].passed) == (True, False)


def test_quiet_without_coverage_is_no_candidate():
    decision = review(1, 0, 0)
    assert (decision.weighted_stop_score, decision.decision) == (0.55, "STUCK_RECOVERY")


def test_a_clean_review_needs_no_score():
    decision = review(1, 1, 1, facts=CLEAN)
    assert (decision.weighted_stop_score, decision.decision) == (0.45, "STOP")
    assert decision.reason_detail == "all_dimensions_clean"


def test_the_research_vote():
    over = research(1, 0, 0, 0, questions=2, answered=1)  # 0.30 + 0.35
    assert (over.weighted_stop_score, over.stop_reason) == (0.65, "converged")
    under = research(1, 1, 1, questions=10, answered=9)  # 0.35 / 0.65
    assert (under.weighted_stop_score, under.decision) == (0.538462, "CONTINUE")


@pytest.mark.parametrize(("ratio", "stuck"), [(0.05, True), (0.051, False)])
def test_a_review_is_stuck_at_half_its_threshold(ratio, stuck):
    assert (review(0.05, ratio).decision == "STUCK_RECOVERY") is stuck


@pytest.mark.parametrize(("ratio", "stuck"), [(0.049, True), (0.05, False)])
def test_research_is_stuck_below_its_threshold(ratio, stuck):
    assert (research(0, 0, ratio, questions=1).decision == "STUCK_RECOVERY") is stuck


def test_insight_resets_the_streak_and_thought_or_failure_is_passed_over():
    assert review(0, ("insight", 0), 0).stuck_count == 1
    assert review(0, ("thought", 1), ("error", 1), 0).stuck_count == 2
    assert vote(review(1, ("error", 0), ("thought", 0)), "rollingAverage") is None


def test_the_budget_outranks_the_gates():
    facts = replace(CLEAN, p0=Tally(1))
    assert review(*[0] * 6, facts=facts).decision == "BLOCKED"
    assert review(*[0] * 7, facts=facts).stop_reason == "maxIterationsReached"


def test_three_failures_running_stop():
    error, timeout = ("error", 0), ("timeout", 0)
    assert review(error, timeout, 1, error).decision == "CONTINUE"
    assert review(1, error, timeout, error).stop_reason == "error"


def test_the_minimum_and_the_stop_policy_hold_a_candidate_back():
    assert research(1, 1, questions=1, answered=1).reason_detail == "below_min_iterations"
    assert research(1, 1, 1, questions=1, answered=1).reason_detail == "all_questions_answered"
    assert review(1, 1, facts=CLEAN, converges=False).reason_detail == "convergence_off"
    assert review(0, 0, facts=CLEAN, converges=False).decision == "STUCK_RECOVERY"


@pytest.mark.parametrize(
    ("loop", "name", "met", "missed", "outcome"),
    [
        (gates, "dimensionCoverage", 0.8, 0.79, "STOP_BLOCKED"),
        (gates, "findingStability", 0.7, 0.69, "CONTINUE"),
        (gates, "p0ResolutionRate", 0.9, 0.89, "STOP_BLOCKED"),
        (gates, "evidenceDensity", 1.0, 0.99, "CONTINUE"),
        (gates, "hotspotSaturation", 0.6, 0.59, "CONTINUE"),
        (guards, "questionCoverage", 0.7, 0.69, "CONTINUE"),
        (guards, "claimVerificationRate", 0.6, 0.59, "CONTINUE"),
        (guards, "contradictionDensity", 0.15, 0.16, "CONTINUE"),
        (guards, "sourceDiversity", 1.5, 1.49, "STOP_BLOCKED"),
        (guards, "evidenceDepth", 1.5, 1.49, "STOP_BLOCKED"),
    ],
)
def test_graph_signals(loop, name, met, missed, outcome):
    assert evaluate(loop.GRAPH_BOUNDS, {name: met}).decision == "STOP_ALLOWED"
    assert evaluate(loop.GRAPH_BOUNDS, {name: missed}, "STOP_ALLOWED").decision == outcome


def test_an_empty_graph_does_not_count():
    assert evaluate(gates.GRAPH_BOUNDS, None, "CONTINUE") is None
