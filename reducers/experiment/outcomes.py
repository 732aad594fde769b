"""What a status word means, and what counts as a gain."""

import re
from typing import Literal

from loopledger.reducers.experiment.records import Direction

Outcome = Literal[
    "baseline", "keep", "discard", "crash", "checks_failed", "failed", "reference", "unknown"
]

_WORDS: dict[Outcome, str] = {
    "baseline": "baseline base initial",
    "keep": "keep kept keeper improved improvement best new_best accept accepted adopt adopted "
    "promote promoted better win winner retain retained merged",
    "discard": "discard discarded revert reverted reject rejected rollback rolled_back regressed "
    "regression worse drop dropped no_improvement no_change no_gain no_op noop neutral no_better "
    "not_better not_improved not_kept same tie tied unchanged undo undone lose loser abandoned",
    "crash": "crash crashed",
    "checks_failed": "checks_failed check_failed guard_violation guard_failed guard_fail",
    "failed": "fail failed failure error timeout timed_out oom killed aborted invalid "
    "metric_error hook_blocked abort cancelled canceled interrupted diverged",
    "reference": "reference ref info note pivot deep_pivot",
}
_OUTCOMES = {word: outcome for outcome, words in _WORDS.items() for word in words.split()}
# These say what was done with a change. `improved` and `worse` only say how it measured.
_DECISION = re.compile(r"keep|kept|(?:accept|adopt|discard|revert|reject)(?:ed)?|roll(?:ed )?back")
_TAKEN_BACK = re.compile(r"\b(?:not kept|rolled back|but (?:guard|checks?) failed)\b")
_STATUS_CHARS_MAX = 80
# The letters and digits that East Asian keyboards type, as ASCII.
FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}

KEPT: frozenset[Outcome] = frozenset({"baseline", "keep"})
FAILURES: frozenset[Outcome] = frozenset({"crash", "checks_failed", "failed"})


def outcome_of(status: str) -> Outcome:
    """By the first words, so that `KEEP`, `keep (reworked)` and `**kept**` are alike."""
    if status in _OUTCOMES:
        return _OUTCOMES[status]
    text = status[:_STATUS_CHARS_MAX].translate(FULL_WIDTH).casefold()
    words = "".join(c if c.isalpha() else " " for c in text).split()
    meanings = [_OUTCOMES.get(word) for word in words]
    first = _OUTCOMES.get("_".join(words[:2])) or next(iter(meanings), None) or "unknown"
    if first == "keep" and "discard" in meanings:  # As in "keep -> reverted".
        return "discard"
    if first == "keep" and not is_decision(words[0]) and _TAKEN_BACK.search(" ".join(words)):
        return "discard"
    if first == "baseline" and "crash" in meanings:
        return "crash"
    return "unknown" if first == "keep" and "?" in text else first


def is_decision(status: str) -> bool:
    return _DECISION.fullmatch(status[:_STATUS_CHARS_MAX].casefold()) is not None


def value_of(written: float | None, outcome: Outcome) -> float | None:
    """A run that failed writes zero or less for "no result". Anywhere else those are values."""
    if written is None or (outcome == "crash" and written <= 0):
        return None
    return None if outcome in FAILURES and written == 0 else written


def may_be_baseline(value: float | None, outcome: Outcome) -> bool:
    return value is not None and outcome not in FAILURES and outcome != "reference"


def gain(value: float, over: float, direction: Direction) -> float:
    return over - value if direction == "minimize" else value - over


def improves(value: float, over: float, direction: Direction, min_delta: float = 0.0) -> bool:
    """`min_delta` is a share of `over`. The allowance keeps an exact 1% from rounding short."""
    gained = gain(value, over, direction)
    return gained > 0 and gained >= min_delta * abs(over) * (1 - 1e-9)
