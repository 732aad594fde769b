"""The stop decision of a review or research loop, as pure functions of numbers.

Each loop works out its own signals and gates; `decide` puts them in order.
"""

from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import Literal

import msgspec

from loopledger.reducers.deeploop.live_rules import FAILED
from loopledger.reducers.view import Action, Next

STOP_SCORE = 0.60
FAILURES_MAX = 3
# Scales a median absolute deviation to the standard deviation of a normal distribution.
_MAD_SCALE = 1.4826
_EVIDENCE = frozenset({"complete", "insight", "stuck"})

Outcome = Literal["STOP", "CONTINUE", "BLOCKED", "STUCK_RECOVERY"]
_ACTIONS: dict[Outcome, Action] = {
    "STOP": "stop",
    "CONTINUE": "continue",
    "BLOCKED": "blocked",
    "STUCK_RECOVERY": "recover",
}


class Policy(msgspec.Struct, frozen=True, kw_only=True):
    """`max_iterations` includes extensions. Without `converges` only a limit stops the run."""

    max_iterations: int
    min_iterations: int
    threshold: float
    stuck_threshold: int
    converges: bool = True


class Signal(msgspec.Struct, frozen=True):
    """A weighted vote. `stop` is None while there is too little data for it to vote."""

    name: str
    weight: float
    stop: bool | None
    value: float | None
    threshold: float | None
    detail: str


class Gate(msgspec.Struct, frozen=True):
    """A condition of stopping. `advice` says how to open it, and is empty if it passed."""

    name: str
    passed: bool
    detail: str
    advice: str = ""


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    """`reason_detail` names the branch that decided. `candidate` is a reason to stop, if any."""

    decision: Outcome
    stop_reason: str | None
    reason_detail: str
    weighted_stop_score: float
    stuck_count: int
    failure_count: int
    candidate: str | None
    signals: tuple[Signal, ...]
    gates: tuple[Gate, ...]
    blocked_by: tuple[str, ...] = ()
    graph_decision: str | None = None


class Trend:
    """The iterations so far, as the signals need them. Feed it each number's last row."""

    def __init__(self) -> None:
        self.count = 0
        self.completed = 0
        self.ratios: list[float] = []
        self.ordered: list[float] = []
        self.failures = 0
        self.stuck = 0

    def add(self, status: str, ratio: float | None, stalled: bool) -> None:
        """`stalled` says that the ratio is no progress."""
        self.count += 1
        self.completed += is_evidence(status) or status == "thought"
        self.failures = self.failures + 1 if status in FAILED else 0
        if is_evidence(status) and ratio is not None:
            self.ratios.append(ratio)
            insort(self.ordered, ratio)
            self.stuck = self.stuck + 1 if stalled else 0
        if status == "insight":
            self.stuck = 0

    def recover(self) -> None:
        self.stuck = 0


def is_evidence(status: str) -> bool:
    return status in _EVIDENCE


def rounded(value: float) -> float:
    """Six decimals, so that binary rounding never decides a comparison at its threshold."""
    return round(value, 6)


def rolling_mean(trend: Trend, rows: int, limit: float, inclusive: bool) -> Signal:
    ratios, limit = trend.ratios, rounded(limit)
    if len(ratios) < rows:
        return Signal("rollingAverage", 0.30, None, None, limit, _too_few(rows, ratios))
    mean = rounded(sum(ratios[-rows:]) / rows)
    stop = mean <= limit if inclusive else mean < limit
    needed = "at or below" if inclusive else "below"
    detail = f"mean of the last {rows} ratios is {mean:.3g}; stops {needed} {limit:.3g}"
    return Signal("rollingAverage", 0.30, stop, mean, limit, detail)


def noise_floor(trend: Trend, rows: int, weight: float) -> Signal:
    ratios = trend.ratios
    if len(ratios) < rows:
        return Signal("noiseFloor", weight, None, None, None, _too_few(rows, ratios))
    floor = rounded(_MAD_SCALE * median_deviation(trend.ordered))
    latest = rounded(ratios[-1])
    detail = f"latest ratio is {latest:.3g}; stops at or below the noise floor of {floor:.3g}"
    return Signal("noiseFloor", weight, latest <= floor, latest, floor, detail)


def median_deviation(ordered: Sequence[float]) -> float:
    """Of sorted values, in logarithmic time, since it is taken after every iteration."""
    size = len(ordered)
    middle = (ordered[(size - 1) // 2] + ordered[size // 2]) / 2

    def deviation(rank: int) -> float:
        # The `rank` values nearest the middle lie side by side.
        first = bisect_left(
            range(size - rank),
            True,
            key=lambda i: middle - ordered[i] <= ordered[i + rank] - middle,
        )
        return max(middle - ordered[first], ordered[first + rank - 1] - middle)

    return (deviation((size + 1) // 2) + deviation(size // 2 + 1)) / 2


def _too_few(rows: int, ratios: Sequence[float]) -> str:
    return f"needs {rows} iterations with evidence, has {len(ratios)}"


def stop_score(signals: Sequence[Signal]) -> float:
    available = sum(signal.weight for signal in signals if signal.stop is not None)
    voting = sum(signal.weight for signal in signals if signal.stop)
    return rounded(voting / available) if available else 0.0


def decide(
    policy: Policy,
    trend: Trend,
    signals: Sequence[Signal],
    candidate: str | None,
    gates: Sequence[Gate],
    *,
    gates_block: bool,
    graph: str | None = None,
) -> Decision:
    """`candidate` is the loop's reason to stop, if it has one. `graph` is a graph's decision.

    A failed gate blocks a review; in research it only sends the loop on.
    """
    failed = tuple(gate.name for gate in gates if not gate.passed)

    def outcome(decision: Outcome, reason: str | None, detail: str, *blockers: str) -> Decision:
        return Decision(
            decision=decision,
            stop_reason=reason,
            reason_detail=detail,
            weighted_stop_score=stop_score(signals),
            stuck_count=trend.stuck,
            failure_count=trend.failures,
            candidate=candidate,
            signals=tuple(signals),
            gates=tuple(gates),
            blocked_by=blockers,
            graph_decision=graph,
        )

    if trend.count >= policy.max_iterations:
        return outcome("STOP", "maxIterationsReached", "max_iterations_reached")
    if trend.failures >= FAILURES_MAX:
        return outcome("STOP", "error", "consecutive_failures")
    early = trend.completed < policy.min_iterations
    if candidate and policy.converges and not early:
        if failed and gates_block:
            return outcome("BLOCKED", "blockedStop", candidate, *failed)
        if failed:
            return outcome("CONTINUE", None, "guard_failed", *failed)
        if graph == "STOP_BLOCKED":
            return outcome("BLOCKED", "blockedStop", candidate, "graphConvergence")
        if graph == "CONTINUE":
            return outcome("CONTINUE", None, "graph_not_converged")
        return outcome("STOP", "converged", candidate)
    if trend.stuck >= policy.stuck_threshold:
        return outcome("STUCK_RECOVERY", "stuckRecovery", "stuck_detected")
    if not policy.converges:
        return outcome("CONTINUE", None, "convergence_off")
    return outcome("CONTINUE", None, "below_min_iterations" if candidate else "not_converged")


def next_of(decision: Decision, policy: Policy, work: str) -> Next:
    """The decision as a step. `work` is what the loop still has to do."""
    reason = decision.stop_reason or decision.reason_detail
    blocking = (gate.advice for gate in decision.gates if gate.name in decision.blocked_by)
    blockers = " ".join(dict.fromkeys(blocking))
    graph = "The graph misses a signal. Work on it, and send its new value in `graphSignals`."
    advice = {
        "maxIterationsReached": f"The budget of {policy.max_iterations} is spent. Close the "
        "run, or grant more iterations with `loopledger resume --extend N`.",
        "error": f"{FAILURES_MAX} attempts in a row failed. Fix the executor, then "
        "`loopledger resume`.",
        "converged": "The run has converged. Close it with `loopledger close`.",
        "stuckRecovery": f"{decision.stuck_count} iterations in a row made no progress. Change "
        f"the approach, and say how in a `recovery` record. {work}",
        "graph_not_converged": graph,
    }.get(reason, blockers or work)
    if decision.blocked_by == ("graphConvergence",):
        advice = graph
    return Next(_ACTIONS[decision.decision], reason, decision.blocked_by, advice)
