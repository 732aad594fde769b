"""The rules of a live research run."""

from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.reducers.deeploop import live_rules
from loopledger.reducers.records import Text, parse


class Settings(live_rules.LoopSettings, frozen=True, kw_only=True):
    topic: Text
    questions: tuple[Text, ...] = ()
    max_iterations: live_rules.Positive = 10
    min_iterations: live_rules.Positive = 3
    convergence: live_rules.Ratio = 0.05
    stuck_threshold: live_rules.Positive = 3


class Iteration(
    live_rules.IterationBase, frozen=True, kw_only=True, tag="iteration", rename="camel"
):
    """One round of research. `sources` backs the questions that it answers.

    `answerTexts` gives the answer to each entry of `answeredQuestions`, with that entry as its key.
    """

    new_info_ratio: live_rules.Ratio | None = None
    answered_questions: tuple[Text, ...] | None = None
    answer_texts: dict[str, Text] | None = None
    key_questions: tuple[Text, ...] | None = None
    sources: tuple[Text, ...] | None = None


class _Rules(live_rules.LoopRules):
    def validate(self, entry: Entry) -> None:
        record = parse(entry, self._decoder)
        if not isinstance(record, Iteration) or record.status in (*live_rules.FAILED, "thought"):
            return
        if record.new_info_ratio is None:
            raise BadInput(
                "an iteration needs `newInfoRatio`: the share of it, 0 to 1, that was new"
            )
        answered = set(record.answered_questions or ())
        if stray := [
            question for question in record.answer_texts or () if question not in answered
        ]:
            raise BadInput(
                f"`answerTexts` answers {stray[0]!r}, which is not in `answeredQuestions`"
            )


RULES = _Rules(Settings, Iteration | live_rules.Recovery)
