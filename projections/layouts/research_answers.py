"""The answers of a research run or a merge, as every medium shows them."""

from collections.abc import Sequence
from itertools import groupby
from textwrap import shorten

from loopledger.projections.document import Block, Bullets, Section, left_out
from loopledger.projections.layouts.deeploop import SUMMARY_ROWS_MAX
from loopledger.projections.text import cite
from loopledger.reducers.research.view import Answered, ResearchView

_SUMMARY_CHARS_MAX = 240


def answer_section(answers: Sequence[Answered], *, brief: bool = False) -> list[Block]:
    """Nothing where there is no answer. A `brief` one shows the opening of the first few."""
    shown = answers[:SUMMARY_ROWS_MAX] if brief else answers
    questions = [
        Section(question, [_answer(one, brief) for one in given])
        for question, given in groupby(shown, key=lambda one: one.question)
    ]
    rest = left_out(len(answers), len(shown), "`findings` lists all")
    return [Section("Answers", [*questions, *rest])] if answers else []


def unmatched_section(view: ResearchView, *, brief: bool = False) -> list[Block]:
    """They count for nothing, which a reader must be able to see."""
    given = view.reading.unmatched_answers.values()
    shown = [*given][: SUMMARY_ROWS_MAX if brief else None]
    rest = left_out(len(given), len(shown), "`research.md` lists all")
    return [Section("Answers to no listed question", [Bullets(shown), *rest])] if given else []


def _answer(one: Answered, brief: bool) -> str:
    answer = one.answer
    text = shorten(answer.text, _SUMMARY_CHARS_MAX, placeholder=" …") if brief else answer.text
    said = " ".join(filter(None, (one.lineage and f"{one.lineage}:", answer.lead, text)))
    return f"{said} — {cite(answer.source)}"
