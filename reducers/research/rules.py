"""The rules of a live research run."""

from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.reducers.deeploop.live_rules import (
    FAILED,
    IterationBase,
    LoopRules,
    LoopSettings,
    Positive,
    Ratio,
    Recovery,
)
from loopledger.reducers.records import Text, parse


class Settings(LoopSettings, frozen=True, kw_only=True):
    topic: Text
    questions: tuple[Text, ...] = ()
    max_iterations: Positive = 10
    min_iterations: Positive = 3
    convergence: Ratio = 0.05
    stuck_threshold: Positive = 3


class Iteration(IterationBase, frozen=True, kw_only=True, tag="iteration", rename="camel"):
    """One round of research. `sources` backs the questions that it answers."""

    new_info_ratio: Ratio | None = None
    answered_questions: tuple[Text, ...] | None = None
    key_questions: tuple[Text, ...] | None = None
    sources: tuple[Text, ...] | None = None


class _Rules(LoopRules):
    def validate(self, entry: Entry) -> None:
        record = parse(entry, self._decoder)
        if not isinstance(record, Iteration) or record.status in (*FAILED, "thought"):
            return
        if record.new_info_ratio is None:
            raise BadInput(
                "an iteration needs `newInfoRatio`: the share of it, 0 to 1, that was new"
            )


RULES = _Rules(Settings, Iteration | Recovery)
