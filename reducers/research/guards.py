"""A research run's stop decision: three signals and two guards, as a pure function of `Facts`."""

import msgspec

from loopledger.reducers.deeploop import convergence
from loopledger.reducers.deeploop.convergence import Decision, Gate, Policy, Signal, Trend
from loopledger.reducers.deeploop.convergence_graph import Bound, Graph

DEFAULTS = Policy(max_iterations=10, min_iterations=3, threshold=0.05, stuck_threshold=3)
ANSWERED_SHARE = 0.85
SOURCES_MIN = 2
GRAPH_BOUNDS = {
    "questionCoverage": Bound(0.7),
    "claimVerificationRate": Bound(0.6),
    "contradictionDensity": Bound(0.15, ceiling=True),
    "sourceDiversity": Bound(1.5, blocking=True),
    "evidenceDepth": Bound(1.5, blocking=True),
}


class Facts(msgspec.Struct, frozen=True, kw_only=True):
    """`weak` counts answers with too few sources, and is None if no answer cites any.

    `off_topic` holds the latest iteration's answers to questions that are not key questions, and is
    None if it gave none or there are no key questions.
    """

    questions: int = 0
    answered: int = 0
    tracked: bool = True
    weak: int | None = None
    weak_names: str = ""
    off_topic: tuple[str, ...] | None = None
    graph: Graph | None = None


def is_stalled(ratio: float, policy: Policy) -> bool:
    return convergence.rounded(ratio) < convergence.rounded(policy.threshold)


def assess(policy: Policy, trend: Trend, facts: Facts) -> Decision:
    signals = (
        convergence.rolling_mean(trend, 3, policy.threshold, inclusive=False),
        convergence.noise_floor(trend, 4, 0.35),
        _question_coverage(facts),
    )
    candidate = (
        "composite_converged" if convergence.stop_score(signals) > convergence.STOP_SCORE else None
    )
    if facts.questions and facts.answered == facts.questions:
        candidate = "all_questions_answered"
    guards = (_source_guard(facts), _focus_guard(facts))
    graph = facts.graph.decision if facts.graph else None
    return convergence.decide(
        policy, trend, signals, candidate, guards, gates_block=False, graph=graph
    )


def _question_coverage(facts: Facts) -> Signal:
    name, weight = "questionCoverage", 0.35
    if not facts.questions:
        return Signal(name, weight, None, None, ANSWERED_SHARE, "there are no key questions")
    share = convergence.rounded(facts.answered / facts.questions)
    detail = (
        f"{facts.answered} of {facts.questions} questions answered; stops at {ANSWERED_SHARE:.0%}"
    )
    if not facts.tracked:
        detail = "the run does not track answers"
    return Signal(name, weight, share >= ANSWERED_SHARE, share, ANSWERED_SHARE, detail)


def _source_guard(facts: Facts) -> Gate:
    name = "sourceDiversityGuard"
    if facts.weak is None:
        return Gate(name, True, "skipped: no answer cites a source")
    detail = f"answers with fewer than {SOURCES_MIN} sources: {facts.weak} of {facts.answered}"
    advice = (
        f"Find {SOURCES_MIN} sources for {facts.weak_names or 'each answer'}. Give them in "
        "`sources`, with the question in `answeredQuestions` again."
    )
    return Gate(name, not facts.weak, detail, advice if facts.weak else "")


def _focus_guard(facts: Facts) -> Gate:
    name = "focusAlignmentGuard"
    if facts.off_topic is None:
        return Gate(name, True, "skipped: no answers to compare with key questions")
    detail = f"latest answers outside the key questions: {len(facts.off_topic)}"
    if not facts.off_topic:
        return Gate(name, True, detail)
    first = facts.off_topic[0]
    advice = (
        f"{first!r} is no key question. Name one by its own words or as `Q1`, `Q2`; "
        "add only a new one to `keyQuestions`."
    )
    return Gate(name, False, detail, advice)
