from loopledger.projections.briefs import Brief, latest
from loopledger.projections.briefs.deeploop import RECOVERY, progress
from loopledger.reducers.research.view import ResearchView

_WORK = (
    "Do one round of research on `topic`. Begin with `next.advice` and `open_questions`. Do not "
    "repeat what is under `known` or `ruled_out`."
)
_ANSWER = (
    "Give one `iteration` record, with the `status` complete, your `focus`, and `newInfoRatio`: "
    "the share of what you found, from 0 to 1, that was new. Copy the questions that you answered "
    "into `answeredQuestions`, with two or more `sources`. In `answerTexts`, give each of them as "
    "a key, with its answer in a sentence or two. Put new questions in `keyQuestions`. In "
    "the narrative, list what you found under the heading Findings, and dead ends under Ruled "
    f"Out. {RECOVERY}"
)


def brief(view: ResearchView) -> Brief:
    reading = view.reading
    stated = [one for one in view.answers if one.answer.text and not one.answer.is_finding]
    facts = {
        "topic": view.topic,
        **progress(view.log),
        "open_questions": view.open_questions,
        "answered_questions": latest(view.answered_questions),
        "answers": latest([f"{one.question} {one.answer.text}" for one in stated]),
        "known": latest([finding.text for finding in reading.key_findings]),
        "ruled_out": latest([one.direction for one in reading.ruled_out]),
    }
    return Brief(work=_WORK, answer=_ANSWER, facts=facts)
