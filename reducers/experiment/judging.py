"""From what an evaluator printed to keep or discard."""

import re
from collections.abc import Sequence
from statistics import median
from typing import Any

import msgspec
from msgspec.structs import replace

from loopledger.reducers.experiment import noise
from loopledger.reducers.experiment.cells import finite
from loopledger.reducers.experiment.outcomes import improves
from loopledger.reducers.experiment.records import (
    Estimate,
    Inspection,
    Judgement,
    Measured,
    Role,
    Sample,
    Settings,
    values_of,
)
from loopledger.reducers.experiment.rules import Kept
from loopledger.reducers.sources import split_lines
from loopledger.reducers.wording import number

# A change is kept if the 99% interval of its gain lies above zero.
KEEP_RISK = 0.01
_MISSES_MAX = 2
_UNCHANGED = "no file that git sees has changed since the last keep"
_METRIC_LINE = re.compile(r"METRIC[ \t]+([^=\s][^=]{0,199})=[ \t]*(\S{1,64})")
_METRICS_MAX = 100
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


class EvaluatorOutput(msgspec.Struct, frozen=True):
    value: float | None
    passed: bool | None
    metrics: dict[str, float]


class Verdict(msgspec.Struct, frozen=True):
    status: Judgement
    value: float | None
    reason: str
    confirmed_by: int = 0
    repeat: bool = False

    def as_event(self, started: int, samples: list[Sample], seen: Inspection) -> Measured:
        return Measured(
            started=started,
            status=self.status,
            metric=self.value,
            reason=self.reason,
            samples=samples,
            seen=seen,
            confirmed_by=self.confirmed_by,
            repeat=self.repeat,
        )


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """One measurement: the baseline and keeps so far, the files that it sees, and its runs."""

    settings: Settings
    kept: Sequence[Kept]
    seen: Inspection
    runs: int
    confirmations: int

    @property
    def best(self) -> Estimate | None:
        choose = min if self.settings.direction == "minimize" else max
        known = [kept.estimate for kept in self.kept if kept.estimate]
        return choose(known, key=lambda one: one.value) if known else None

    @property
    def is_repeat(self) -> bool:
        """Only a write set says that the files hold all that may change."""
        return bool(self.settings.write_set and self.kept and self.kept[-1].has_files_of(self.seen))


def read_output(text: str, settings: Settings) -> EvaluatorOutput:
    """The first JSON line that is a result, and the last `METRIC` line of each name."""
    result: dict[str, Any] = {}
    metrics: dict[str, float] = {}
    for line in map(str.strip, split_lines(text)):
        if match := _METRIC_LINE.fullmatch(line):
            if (value := _float(match[2])) is not None:
                metrics[match[1].strip()] = value
        elif not result and line.startswith("{"):
            result = _result(line, settings.metric)
    printed = metrics.pop(settings.metric, None)
    score = finite(result.get("score"))
    if score and settings.direction == "minimize":
        score = -score  # A higher score always wins, so a minimized metric arrives negated.
    # A metric that is itself called "score" is that negated score only beside `pass`.
    named = None if settings.metric == "score" and "pass" in result else result.get(settings.metric)
    choices = (finite(result.get("metric_value")), finite(named), printed, score)
    passed = result.get("pass")
    return EvaluatorOutput(
        next((choice for choice in choices if choice is not None), None),
        passed if isinstance(passed, bool) else None,
        dict(list(metrics.items())[:_METRICS_MAX]),
    )


def _result(line: str, metric: str) -> dict[str, Any]:
    try:
        fields = _decode_object(line)
    except (msgspec.DecodeError, RecursionError):
        return {}
    has_number = any(finite(fields.get(key)) is not None for key in (metric, "metric_value"))
    return fields if has_number or isinstance(fields.get("pass"), bool) else {}


def _float(text: str) -> float | None:
    try:
        return finite(float(text))
    except ValueError:
        return None


def next_step(samples: Sequence[Sample], plan: Plan) -> Role | Verdict:
    """The command to run next, or the verdict once these samples settle it."""
    settings = plan.settings
    runs = [sample for sample in samples if sample.role != "guard"]
    if settings.is_until:
        failure = next((run.problem for run in runs if run.problem), None)
        if not failure and len(runs) < plan.runs:
            return "evaluator"
        return _guarded(samples, float(not failure), settings) or _until(failure, plan)
    if problem := next((run.problem for run in runs if run.problem), None):
        return Verdict("crash", None, f"the evaluator {problem}")
    has_values = all(run.value is not None for run in runs)
    if not has_values and (plan.best or any(run.passed is None for run in runs)):
        return Verdict("crash", None, _no_result(runs, settings))
    if len(runs) < plan.runs:
        return "evaluator"
    value = median(values_of(runs[: plan.runs])) if has_values else None
    return _guarded(samples, value, settings) or _decide(runs, value, plan)


def _guarded(
    samples: Sequence[Sample], value: float | None, settings: Settings
) -> Role | Verdict | None:
    guard = next((sample for sample in samples if sample.role == "guard"), None)
    if guard is None:
        return "guard" if settings.guard else None
    return Verdict("checks_failed", value, f"the guard {guard.problem}") if guard.problem else None


def _until(failure: str | None, plan: Plan) -> Verdict:
    value, reason = float(not failure), f"the command {failure or 'passed'}"
    if failure and plan.is_repeat:
        return Verdict("discard", value, f"{_UNCHANGED}, and {reason}", repeat=True)
    return Verdict("keep" if plan.kept else "baseline", value, reason)


def _decide(runs: Sequence[Sample], value: float | None, plan: Plan) -> Role | Verdict:
    """`value` is the median of the first runs, which only say whether more are worth taking."""
    first, fresh = runs[: plan.runs], runs[plan.runs :]
    if not plan.kept:
        if value is None or not plan.confirmations:
            return Verdict("baseline", value, "the first measurement")
        if len(fresh) < plan.confirmations:
            return "confirmation"
        found = noise.estimate(plan.settings.direction, values_of(runs))
        return Verdict("baseline", found.value, f"the mean of {found.count} runs", found.count)
    if plan.is_repeat:
        return Verdict("discard", value, f"{_UNCHANGED}, so this is a repeat", repeat=True)
    verdict = _compare(first, value, plan)
    if verdict.status != "keep":
        return verdict
    if not plan.confirmations:
        return replace(verdict, reason=f"{verdict.reason}, unconfirmed")
    if not _is_settled(fresh, plan):
        return "confirmation"
    return _compare(runs, None, plan) if value is None else _confirm(first, fresh, plan)


def _compare(runs: Sequence[Sample], value: float | None, plan: Plan) -> Verdict:
    """By the keep policy, with no regard to noise."""
    settings, best = plan.settings, plan.best
    if settings.keep_policy == "pass_only" or value is None:
        if all(run.passed for run in runs):
            return Verdict("keep", value, "the evaluator passed it")
        return Verdict("discard", value, 'the evaluator did not print "pass": true')
    if best is None:
        return Verdict("keep", value, "the first result with a value")
    than = f"better than {number(best.value)}"
    if improves(value, best.value, settings.direction, settings.min_delta):
        return Verdict("keep", value, than)
    if improves(value, best.value, settings.direction):
        return Verdict("discard", value, f"{than} by less than the minimum delta")
    return Verdict("discard", value, f"no {than}")


def _is_settled(fresh: Sequence[Sample], plan: Plan) -> bool:
    """Whether confirmation is over. It ends early only if it is failing.

    Equal runs are no reason to stop: a coarse timer often gives six alike, and then another.
    """
    if len(fresh) >= plan.confirmations:
        return True
    if plan.settings.keep_policy == "pass_only" or plan.best is None:
        return any(run.passed is False for run in fresh)
    best, direction = plan.best.value, plan.settings.direction
    return sum(not improves(value, best, direction) for value in values_of(fresh)) >= _MISSES_MAX


def _confirm(first: Sequence[Sample], fresh: Sequence[Sample], plan: Plan) -> Verdict:
    found = noise.estimate(plan.settings.direction, values_of(fresh), values_of(first))
    best = plan.best
    verdict = _compare([*first, *fresh], found.value, plan)
    if verdict.status != "keep":
        return replace(verdict, reason=f"not confirmed: {verdict.reason}")
    if best and plan.settings.keep_policy != "pass_only":
        difference = noise.difference(found, best, plan.settings.direction)
        assert difference is not None
        low, high = difference.interval(KEEP_RISK)
        if low <= 0:
            reason = (
                f"the gain on {number(best.value)} may be {number(low, 3)} to {number(high, 3)}"
            )
            return Verdict("discard", found.value, f"not confirmed: {reason}")
    return replace(verdict, reason=f"{verdict.reason}, confirmed", confirmed_by=found.count)


def _no_result(runs: Sequence[Sample], settings: Settings) -> str:
    others = ", ".join(list(runs[-1].metrics)[:5])
    return (
        f"the evaluator printed neither `METRIC {settings.metric}=NUMBER` nor a JSON line with "
        "a result" + (f"; it printed {others}" if others else "")
    )
