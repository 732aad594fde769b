"""How often luck passes for a gain, how often a gain is kept, and what telling them apart costs.

    python -m benchmarks.luck [--loops 1000] [--seed 1]

Only the evaluator and the store are simulated. Loopledger's own code chooses each run, judges
it, and reads the events back.
"""

import argparse
from random import Random
from statistics import mean
from typing import NamedTuple

import msgspec

from benchmarks.measuring import Figure
from loopledger.ledger.events import START, Event, Start
from loopledger.reducers.experiment import judging, records, rules
from loopledger.reducers.experiment.model import Segment
from loopledger.reducers.experiment.view import view
from loopledger.reducers.history import gather

TRIALS = 30


class Evaluator(NamedTuple):
    """Normal noise, as a share of the value. A share `stalls` of the runs takes thrice as long.

    With a `tick`, values are rounded to its multiples, as by a coarse timer.
    """

    runs: int = 3
    noise: float = 0.03
    stalls: float = 0.0
    tick: float = 0.0


class Loop:
    def __init__(self, evaluator: Evaluator, chance: Random) -> None:
        self._evaluator, self._chance = evaluator, chance
        self._settings = records.Settings(
            metric="ms", direction="minimize", evaluator="bench", folder=".", max_iterations=TRIALS
        )
        self._state, self._events = rules.State(has_evaluator=True), list[Event]()
        self.extra_runs = 0
        self._record(START, Start("experiment", msgspec.to_builtins(self._settings)))

    def measure(self, true_value: float) -> judging.Verdict:
        runs, seen = self._evaluator.runs, records.Inspection(evaluator_files={})
        plan = judging.Plan(
            settings=self._settings,
            kept=self._state.kept,
            seen=seen,
            runs=runs,
            confirmations=self._settings.confirmations(runs),
        )
        samples: list[records.Sample] = []
        while not isinstance(step := judging.next_step(samples, plan), judging.Verdict):
            value = true_value * self._chance.gauss(1, self._evaluator.noise)
            value *= 3 if self._chance.random() < self._evaluator.stalls else 1
            if tick := self._evaluator.tick:
                value = round(value / tick) * tick
            samples.append(records.Sample(role=step, exit_code=0, seconds=0, value=value))
        self.extra_runs += len(samples) - runs
        self._record(records.MEASURING, records.Measuring(seen=seen))
        self._record(records.MEASURED, step.as_event(len(self._events), samples, seen))
        return step

    def segment(self) -> Segment:
        return view(gather("e", self._events)).segment

    def _record(self, type: str, fields: object) -> None:
        place = len(self._events) + 1
        data = msgspec.json.encode(fields)
        event = Event(
            type, data, seq=place, version=place, run="e", recorded_at="", actor="", hash=""
        )
        self._events.append(event)
        rules.evolve(self._state, event)


def without_gain(evaluator: Evaluator, loops: int, chance: Random) -> tuple[float, float, float]:
    """The percentages that end "probably real" and that keep anything, and the mean extra runs."""
    real = kept = extra = 0
    for _ in range(loops):
        loop = Loop(evaluator, chance)
        for _ in range(1 + TRIALS):
            loop.measure(100)
        segment = loop.segment()
        real += segment.evidence.band == "probably real"
        kept += segment.count("keep") > 0
        extra += loop.extra_runs
    return 100 * real / loops, 100 * kept / loops, extra / loops


def with_gain(evaluator: Evaluator, gain: float, loops: int, chance: Random) -> tuple[float, float]:
    """How often a gain after 0 to 29 idle trials is kept, in percent, and its value's bias."""
    errors = []
    for number in range(loops):
        loop = Loop(evaluator, chance)
        for _ in range(1 + number % TRIALS):
            loop.measure(100)
        verdict = loop.measure(100 - gain)
        if verdict.status == "keep" and verdict.value:
            errors.append(verdict.value - (100 - gain))
    return 100 * len(errors) / loops, mean(errors)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.luck", description=__doc__)
    parser.add_argument("--loops", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    for title, evaluator in {
        "3% noise, 3 runs": Evaluator(),
        "3% noise, 1 run": Evaluator(runs=1),
        "3% noise, 3 runs, 1 run in 20 stalls": Evaluator(stalls=0.05),
        "3% noise, 1 run, a timer with steps of 7%": Evaluator(runs=1, tick=100 / 14),
        "3% noise, 1 run, 2 runs in 3 stall": Evaluator(runs=1, stalls=2 / 3),
        "no noise, 1 run": Evaluator(runs=1, noise=0),
    }.items():
        chance, has_goals = Random(given.seed), evaluator == Evaluator()
        real, kept, extra = without_gain(evaluator, given.loops, chance)
        print(f"{title}: {given.loops} loops of {TRIALS} trials")
        print(Figure('no gain, ends "probably real"', real, "%", at_most=5 if has_goals else None))
        print(Figure("no gain, keeps anything", kept, "%"))
        print(Figure("no gain, extra runs", extra, "", f"beside {(1 + TRIALS) * evaluator.runs}"))
        for gain in (10, 5):
            power, bias = with_gain(evaluator, gain, given.loops, chance)
            goal, behind = (
                90 if has_goals and gain == 10 else None,
                f"value off by {bias:+.2f} in 100",
            )
            print(Figure(f"a gain of {gain}% is kept", power, "%", behind, at_least=goal))


if __name__ == "__main__":
    main()
