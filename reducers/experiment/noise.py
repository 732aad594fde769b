"""The noise of repeated runs, and Welch's t interval for the gain of one code on another."""

from collections.abc import Sequence
from math import exp, floor, fsum, hypot, lgamma, log, log1p, log10, sqrt
from statistics import median

import msgspec

from loopledger.reducers.experiment.outcomes import gain
from loopledger.reducers.experiment.records import Direction, Estimate

# A stall is worse than the median by both this many median absolute deviations and this share.
_OUTLIER_DEVIATIONS, _OUTLIER_SHARE = 10, 0.1
_RUNS_PER_OUTLIER = 5
_FRACTION_TERMS_MAX = 500


class Spread(msgspec.Struct, frozen=True):
    """A standard deviation, with its degrees of freedom."""

    deviation: float
    freedom: int


class Difference(msgspec.Struct, frozen=True):
    """A gain, with its standard error and degrees of freedom."""

    gain: float
    error: float
    freedom: float

    def interval(self, risk: float) -> tuple[float, float]:
        """It misses the true gain with the probability `risk`."""
        margin = self.error and self.error * t_quantile(risk, self.freedom)
        return self.gain - margin, self.gain + margin


def estimate(
    direction: Direction, counted: Sequence[float], others: Sequence[float] = ()
) -> Estimate:
    """The mean of `counted`, to the third digit of the noise. `others` ran the same code."""
    runs = (*others, *counted)
    usual = set(_without_stalls(runs, direction))
    counted = [value for value in counted if value in usual] or counted
    value, deviation = _mean(counted), spread(direction, runs).deviation
    if deviation and len(set(counted)) > 1:
        value = round(value, 2 - floor(log10(deviation)))
    return Estimate(value, len(counted), runs)


def spread(direction: Direction, *codes: Sequence[float]) -> Spread:
    """Pooled over the runs of each code, each about its own mean."""
    usual = (_without_stalls(runs, direction) for runs in codes if runs)
    groups = [(runs, _mean(runs)) for runs in usual]
    freedom = sum(len(runs) - 1 for runs, _ in groups)
    distance = hypot(*(value - mean for runs, mean in groups for value in runs))
    return Spread(distance / sqrt(freedom or 1), freedom)


def difference(new: Estimate, old: Estimate, direction: Direction) -> Difference | None:
    """None without repeats. A code that ran only once is taken to be as noisy as the other."""
    gained = gain(new.value, old.value, direction)
    sides = [(spread(direction, one.runs), one.count) for one in (new, old)]
    if not all(side.freedom for side, _ in sides):
        pooled = spread(direction, new.runs, old.runs)
        error = pooled.deviation * sqrt(1 / new.count + 1 / old.count)
        return Difference(gained, error, pooled.freedom) if pooled.freedom else None
    errors = [(side.deviation / sqrt(count), side.freedom) for side, count in sides]
    error = hypot(*(part for part, _ in errors))
    # The Welch-Satterthwaite equation, in shares of the error so that nothing overflows.
    freedom = 1 / sum((part / error) ** 4 / n for part, n in errors) if error else 1
    return Difference(gained, error, freedom)


def t_quantile(risk: float, freedom: float) -> float:
    """The size that Student's t exceeds, in either direction, with the probability `risk`."""
    low, high = 0.0, 1.0
    while _t_tails(high, freedom) > risk:
        low, high = high, 2 * high
    while high - low > high * 1e-10:
        middle = (low + high) / 2
        low, high = (middle, high) if _t_tails(middle, freedom) > risk else (low, middle)
    return high


def _t_tails(t: float, freedom: float) -> float:
    """The incomplete beta function, by its continued fraction and Lentz's method."""
    x, a, b = freedom / (freedom + t * t), freedom / 2, 0.5
    front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x))
    is_mirrored = x > (a + 1) / (a + b + 2)  # The fraction converges quickly only below this.
    if is_mirrored:
        x, a, b = 1 - x, b, a
    fraction, above, below = 1.0, 1.0, 0.0
    for n in range(1, _FRACTION_TERMS_MAX):
        m = n // 2
        term = x * (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) / ((a + n - 1) * (a + n))
        above, below = 1 + term / above, 1 / (1 + term * below)
        fraction *= above * below
        if abs(above * below - 1) < 1e-14:
            break
    return 1 - front / a / fraction if is_mirrored else front / a / fraction


def _mean(values: Sequence[float]) -> float:
    """Exact for equal values, so that a steady evaluator shows no noise at all."""
    return values[0] + fsum(value - values[0] for value in values) / len(values)


def _without_stalls(runs: Sequence[float], direction: Direction) -> list[float]:
    """One cold cache or stall would else hide every gain that follows.

    A run that is far better than the others stays: it shows what luck can do for this code.
    """
    middle = median(runs)
    usual = median(abs(value - middle) for value in runs)
    reach = max(_OUTLIER_DEVIATIONS * usual, _OUTLIER_SHARE * abs(middle))
    ranked = sorted(runs, reverse=direction == "maximize")
    safe = len(runs) - len(runs) // _RUNS_PER_OUTLIER
    return [*ranked[:safe], *(value for value in ranked[safe:] if abs(value - middle) <= reach)]
