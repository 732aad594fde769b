"""The kind `sweep`: each case of an evaluation is scored once."""

import msgspec

import loopledger


class Score(msgspec.Struct, tag="score"):
    case: str
    passed: bool


class Tally(msgspec.Struct):
    passed: int = 0
    failed: int = 0
    cases: dict[str, bool] = {}


def decide(tally: Tally, score: Score) -> None:
    if score.case in tally.cases:
        raise loopledger.Refused("scored_twice", f"case {score.case!r} has a score already")


def evolve(tally: Tally, score: Score) -> Tally:
    tally.cases[score.case] = score.passed
    tally.passed += score.passed
    tally.failed += not score.passed
    return tally


KIND = loopledger.Kind(
    "sweep", rules=loopledger.Rules(records=Score, state=Tally, evolve=evolve, decide=decide)
)
