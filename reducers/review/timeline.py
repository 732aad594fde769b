"""A review's findings as they stood after each iteration, in one pass over their transitions."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

import msgspec

from loopledger.reducers.deeploop.convergence import rounded
from loopledger.reducers.deeploop.iterations import Iteration
from loopledger.reducers.findings import Counts, Finding, Severity, Transition, no_counts

WEIGHTS: dict[Severity, int] = {"P0": 10, "P1": 5, "P2": 1}
_ACTIVE_AFTER = {"raised": True, "reopened": True, "resolved": False, "dismissed": False}


class Movement(msgspec.Struct, frozen=True):
    """What one iteration changed. `resolved` holds the ids of findings."""

    ratio: float
    new: Counts
    resolved: tuple[str, ...]


def is_located(finding: Finding) -> bool:
    return bool(finding.file) and finding.line is not None


class Timeline:
    """`unlocated` counts the active P0 and P1 findings that lack a file or a line."""

    def __init__(self, findings: Sequence[Finding], iterations: Sequence[Iteration]) -> None:
        self.active = no_counts()
        self.unlocated = 0
        self._findings = findings
        self._weight = 0
        self._standing: dict[int, tuple[bool, Severity]] = {}
        self._numbers = [one.number for one in iterations]
        self._seqs = list(accumulate((one.source.seq for one in iterations), max))
        self._due: dict[int, list[tuple[int, Transition]]] = {}
        for index, finding in enumerate(findings):
            for step in finding.transitions:
                self._due.setdefault(self._position(step), []).append((index, step))

    def _position(self, step: Transition) -> int:
        """A finding that cannot be dated was there from the start, so that no stop precedes it."""
        if step.iteration is not None:
            return bisect_left(self._numbers, step.iteration)
        if step.source.path is None:
            return bisect_left(self._seqs, step.source.seq)
        return 0 if step.change == "raised" else len(self._numbers)

    def advance(self, position: int) -> Movement:
        """Apply the iteration at this position. Call it for each in turn."""
        own: dict[int, set[str]] = {}
        for index, step in self._due.get(position, ()):
            was_active = self._standing.get(index, (True,))[0]
            self._stand(index, _ACTIVE_AFTER.get(step.change, was_active), step.severity)
            if step.iteration == self._numbers[position]:
                own.setdefault(index, set()).add(step.change)
        new, refined, resolved = no_counts(), 0, []
        for index, changes in own.items():
            severity = self._standing[index][1]
            if changes & {"raised", "reopened"}:
                new[severity] += 1
            elif changes & {"refined", "rerated"}:
                refined += WEIGHTS[severity]
            if changes & {"resolved", "dismissed"}:
                resolved.append(self._findings[index].id)
        ratio = new_findings_ratio(new, refined, self._weight)
        return Movement(ratio, new, tuple(resolved))

    def _stand(self, index: int, active: bool, severity: Severity) -> None:
        if index in self._standing:
            self._count(index, -1)
        self._standing[index] = active, severity
        self._count(index, 1)

    def _count(self, index: int, sign: int) -> None:
        active, severity = self._standing[index]
        self._weight += sign * WEIGHTS[severity]
        if active:
            self.active[severity] += sign
            self.unlocated += sign * (severity != "P2" and not is_located(self._findings[index]))


def new_findings_ratio(new: Counts, refined_weight: int, total_weight: int) -> float:
    """`total_weight` is that of all the run's findings so far, resolved ones included."""
    weight = sum(WEIGHTS[severity] * count for severity, count in new.items())
    ratio = (weight + 0.5 * refined_weight) / total_weight if total_weight else 0.0
    return rounded(max(ratio, 0.5) if new["P0"] else ratio)
