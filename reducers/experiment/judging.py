"""From what an evaluator printed to keep or discard."""

import re
from collections.abc import Sequence
from statistics import median
from typing import Any

import msgspec

from loopledger.reducers.experiment.cells import finite
from loopledger.reducers.experiment.outcomes import gain, improves
from loopledger.reducers.experiment.records import Judgement, Sample, Settings
from loopledger.reducers.sources import split_lines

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


def read_output(text: str, settings: Settings) -> EvaluatorOutput:
    """The first JSON line that is a result, and the last `METRIC` line of each name."""
    result: dict[str, Any] = {}
    metrics: dict[str, float] = {}
    for line in map(str.strip, split_lines(text)):
        if match := _METRIC_LINE.fullmatch(line):
            if (number := _float(match[2])) is not None:
                metrics[match[1].strip()] = number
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


def judge(samples: Sequence[Sample], kept: Sequence[float | None], settings: Settings) -> Verdict:
    """`kept` holds the values of the baseline and of each keep since, in order."""
    runs = [sample for sample in samples if sample.role != "guard"]
    if problem := next((run.problem for run in runs if run.problem), None):
        return Verdict("crash", None, f"the evaluator {problem}")
    value, best = _value(runs, settings), _best(kept, settings)
    if value is None and (best is not None or any(run.passed is None for run in runs)):
        return Verdict("crash", None, _no_result(runs, settings))
    if problem := next((s.problem for s in samples if s.role == "guard"), None):
        return Verdict("checks_failed", value, f"the guard {problem}")
    if not kept:
        return Verdict("baseline", value, "the first measurement")
    if settings.keep_policy == "pass_only" or value is None:
        if all(run.passed for run in runs):
            return Verdict("keep", value, "the evaluator passed it")
        return Verdict("discard", value, 'the evaluator did not print "pass": true')
    if best is None:
        return Verdict("keep", value, "the first result with a value")
    if improves(value, best, settings.direction, settings.min_delta):
        return Verdict("keep", value, f"better than {best:.10g}")
    if improves(value, best, settings.direction):
        return Verdict("discard", value, f"better than {best:.10g} by less than the minimum delta")
    return Verdict("discard", value, f"no better than {best:.10g}")


def needs_confirmation(verdict: Verdict, kept: Sequence[float | None], settings: Settings) -> bool:
    """Whether this is a keep that gains over twice as much as any before it."""
    values = [value for value in kept if value is not None]
    if verdict.status != "keep" or verdict.value is None or not values:
        return False
    best, largest = values[0], 0.0
    for value in values:
        if (gained := gain(value, best, settings.direction)) > 0:
            best, largest = value, max(largest, gained)
    return 0 < 2 * largest < gain(verdict.value, best, settings.direction)


def _value(runs: Sequence[Sample], settings: Settings) -> float | None:
    """The median, or a confirmation run if that came out worse."""
    if any(run.value is None for run in runs):
        return None
    first = [run.value for run in runs if run.role == "evaluator" and run.value is not None]
    later = [run.value for run in runs if run.role == "confirmation" and run.value is not None]
    return (max if settings.direction == "minimize" else min)([median(first), *later])


def _best(kept: Sequence[float | None], settings: Settings) -> float | None:
    values = (value for value in kept if value is not None)
    return (min if settings.direction == "minimize" else max)(values, default=None)


def _no_result(runs: Sequence[Sample], settings: Settings) -> str:
    others = ", ".join(list(runs[-1].metrics)[:5])
    return (
        f"the evaluator printed neither `METRIC {settings.metric}=NUMBER` nor a JSON line with "
        "a result" + (f"; it printed {others}" if others else "")
    )
