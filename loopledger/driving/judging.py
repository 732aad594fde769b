"""`judge`: puts a run's open questions to an agent or a person, and records the answers."""

import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from loopledger.access.handle import Ledger
from loopledger.driving import executors, journal
from loopledger.driving.executors import Executor
from loopledger.driving.journal import FAILURES_MAX, Attempt
from loopledger.driving.replies import Reply, entries_for, replies_in
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.ledger.proofs.files import read_key
from loopledger.projections.briefs.judge import quoted, render
from loopledger.reading.replay import Replay
from loopledger.recording.live import KeyFile, write
from loopledger.reducers.findings import FindingsView
from loopledger.reducers.identity.answers import Question, open_questions
from loopledger.reducers.passages import Passage, open_passages
from loopledger.reducers.view import View

BATCH_QUESTIONS_MAX = 20
_BATCH_CHARS_MAX = 60_000

Person = Callable[[dict[str, Any]], Reply | None]
# A question, and how it is put.
_Asked = tuple[Question | Passage, dict[str, Any]]


def judge(
    ledger: Ledger,
    run: str,
    executor: Executor | str | None = None,
    *,
    person: Person | None = None,
    max_questions: int | None = None,
    dry_run: bool = False,
    sign: KeyFile | None = None,
    progress: Callable[[dict[str, str]], None] | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Any]:
    """Ask about the passages behind a run's doubts, then about a merge's likeliest pairs.

    Returns `{run, asked, answered, open, open_pairs, open_passages, problem, verdict}`. In place
    of an executor, `person` is given each question as in the brief, and returns an answer or None;
    those answers are rulings. `progress` and `stop` are as for `drive`.
    """
    if not dry_run and (executor is None) == (person is None):
        raise BadInput("name the judge with --executor, or answer yourself at a terminal")
    if max_questions is not None and max_questions < 1:
        raise BadInput("the limit of questions is at least 1")
    if sign is not None:
        read_key(Path(sign))  # A bad key must not cost a batch of answers.
    reading = Replay(ledger).read_named(run)
    view, stop = reading.view, stop or threading.Event()
    if not dry_run and not f"{view.run}/".startswith(f"{run}/"):
        raise BadInput(f"a judge needs a run's whole name, such as {view.run!r}")
    agent = Executor(executor) if isinstance(executor, str) else executor
    asked: set[str] = set()
    answered = failures = 0
    problem = None

    def report(stage: str, text: str) -> None:
        if progress:
            progress({"run": view.run, "stage": stage, "text": text})

    while not dry_run and failures < FAILURES_MAX and not stop.is_set():
        room = 1 if person else BATCH_QUESTIONS_MAX
        room = min(room, max_questions - len(asked)) if max_questions else room
        if not (batch := list(_batch(view, asked, room))):
            break
        asked.update(question.id for question, _ in batch)
        if agent:
            report("begun", f"asking the judge {len(batch)} of the open questions")
            entries, settled, attempt = _ask_agent(ledger, view, agent, batch, stop)
            failures, problem = (failures + 1) * attempt.failure, attempt.problem or problem
            report("done", f"judge {attempt.outcome}: {attempt.problem or f'{settled} answered'}")
        elif person:
            reply = person(batch[0][1])
            entries, settled = entries_for(batch[0][0], [reply] if reply else [], judge=None)
        if entries:
            write(ledger, view.run, entries, sign=sign)
            view = Replay(ledger).read(view.run).view
        answered += settled
    left = _open(view)
    pairs = sum(isinstance(question, Question) for question in left)
    return {
        "run": view.run,
        "asked": len(asked),
        "answered": answered,
        "open": len(left),
        "open_pairs": pairs,
        "open_passages": len(left) - pairs,
        "problem": problem,
        "verdict": view.verdict if isinstance(view, FindingsView) else None,
    }


def _open(view: View) -> list[Question | Passage]:
    """Passages go first: they can change the verdict, and add findings to be paired."""
    doubts = view.for_a_judge if isinstance(view, FindingsView) else ()
    return [*open_passages(doubts), *open_questions(view)]


def _batch(view: View, asked: set[str], room: int) -> Iterator[_Asked]:
    chars = 0
    for question in [question for question in _open(view) if question.id not in asked][:room]:
        yield question, (put := quoted(question, view))
        if (chars := chars + len(msgspec.json.encode(put))) >= _BATCH_CHARS_MAX:
            return


def _ask_agent(
    ledger: Ledger, view: View, agent: Executor, batch: Sequence[_Asked], stop: threading.Event
) -> tuple[list[Entry], int, Attempt]:
    """The attempt and its answers as entries, and the number of questions that they settle."""
    agent = executors.with_defaults(agent, {})
    name = f"{agent.label or executors.program_of(agent)} {agent.model or ''}".strip()
    brief, about = render([put for _, put in batch]), {"run": view.run, "kind": "judge"}
    done = executors.execute(ledger, agent, brief, about, None, stop)
    attempt = journal.fault_of(done, agent.timeout)
    replies, unsure = replies_in(done.stdout)
    taken = [
        entries_for(one, replies.get(one.id, ()), name, not attempt and one.id not in unsure)
        for one, _ in batch
    ]
    settled = sum(settles for _, settles in taken)
    if attempt is None:
        left = len(batch) - settled
        problem = f"{left} of {len(batch)} got no answer that is whole and clear" if left else ""
        attempt = Attempt("accepted" if settled else "rejected", problem, failure=not settled)
    attempt = replace(attempt, result=f"{name} answered {settled} of {len(batch)}")
    tried = replace(journal.attempt_entry(attempt, done), type=events.JUDGING)
    return [tried, *(entry for entries, _ in taken for entry in entries)], settled, attempt
