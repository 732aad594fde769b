"""What a review should do next, in words that lead to a stop if they are followed."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from loopledger.reducers.deeploop.convergence import is_evidence
from loopledger.reducers.deeploop.convergence_run import next_step
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import Finding
from loopledger.reducers.history import History
from loopledger.reducers.review.closing import terminal_gates
from loopledger.reducers.review.gates import Facts, blocker_gate, coverage_gate
from loopledger.reducers.review.progress import Progress, ReviewStep
from loopledger.reducers.review.scope import Scope
from loopledger.reducers.view import Next


def advise(
    history: History,
    log: Log,
    progress: Progress,
    findings: Sequence[Finding],
    doubts: Sequence[Doubt],
    scope: Scope,
) -> Next:
    """Advice to close comes with the terminal gates that would then fail."""
    step = next_step(history, log, progress.decision, progress.policy, _work(progress.facts))
    sentences = [step.advice]
    if history.life.state == "running" and step.action == "stop":
        sentences += [
            f"Closing now gives FAIL by the terminal gate {gate.name}. {gate.advice}"
            for gate in terminal_gates(progress.facts, findings, scope)
            if not gate.passed
        ]
    sentences += [f"A blocker may be hidden: {doubt.message}." for doubt in doubts[:1]]
    return replace(step, advice=" ".join(sentences))


def _work(facts: Facts) -> str:
    work = " ".join(filter(None, (coverage_gate(facts).advice, blocker_gate(facts).advice)))
    return work or "Everything is covered. Look again where the findings cluster."


def is_settled(progress: Progress) -> bool:
    """Whether blockers stand, and passes that change no code have no more to add.

    Any other gate that is shut, such as adjudication, is asked for in one more pass.
    """
    facts, steps = progress.facts, progress.steps
    if not ((facts.p0 or facts.p1) and coverage_gate(facts).passed and progress.policy.converges):
        return False
    shut = {gate.name for gate in progress.decision.gates if not gate.passed}
    asks = bool(shut - {"p0ResolutionGate", "convergenceGate"})
    last = steps[-2 - asks :]
    return (
        len(steps) >= max(progress.policy.min_iterations, 2) + asks
        and facts.age >= facts.age_required + asks
        and all(_adds_nothing(*pair) for pair in pairwise(last))
    )


def _adds_nothing(before: ReviewStep, step: ReviewStep) -> bool:
    is_worse = any(step.active[level] > before.active[level] for level in ("P0", "P1"))
    return is_evidence(step.status) and not (any(step.new.values()) or step.resolved or is_worse)
