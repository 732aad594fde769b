"""What the driver does for each kind of run."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from loopledger.access.handle import Ledger
from loopledger.driving.answers import Answer
from loopledger.driving.journal import Attempt, Lease
from loopledger.kinds.kind import Driver
from loopledger.kinds.registry import kind_named, rules_of
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import RECORD, Entry
from loopledger.projections.briefs import Brief, completed
from loopledger.reading.replay import Reading
from loopledger.reducers.view import View

V = TypeVar("V", bound=View)


class Loop(Generic[V]):
    """A loop whose executor's records are appended as they are."""

    # Whether several executors can work on one subject at once, and be merged.
    fans_out: ClassVar[bool] = False

    def __init__(self, ledger: Ledger, reading: Reading) -> None:
        self.ledger, self.run, self.kind = ledger, reading.view.run, reading.view.kind
        self.folder: str | None = None
        self.warnings: list[str] = []

    def has_work(self, view: V) -> bool:
        return view.next.action not in ("stop", "blocked")

    def is_over(self, view: V) -> bool:
        """Of a run with no work: whether it is to be closed, rather than wait for a person."""
        return view.next.action == "stop"

    def settled(self, view: V) -> str | None:
        """Why a run that is not over has its result all the same. It is left open."""
        return None

    def survey(self, reading: Reading) -> dict[str, Any]:
        """Called before the takeover. What it returns is recorded with it."""
        return {}

    def prepare(self, lease: Lease) -> None:
        """Called after the takeover."""

    def left_to_a_person(self) -> AbstractContextManager[None]:
        """Entered while a question waits for its answer."""
        return nullcontext()

    def purpose(self, view: V) -> str:
        """Of the step that is due, for whoever watches."""
        return view.next.reason

    def own_step(self, lease: Lease, view: V) -> Attempt | None:
        """Take the step that is due if it needs no executor."""
        return None

    def brief(self, view: V) -> Brief:
        return completed(driver_of(self.kind).brief(view), view)

    def schema(self) -> dict[str, Any]:
        return rules_of(self.kind).schema()

    def is_scan(self, answer: Answer) -> bool:
        return False

    def take(self, lease: Lease, view: V, answer: Answer, key: str) -> Attempt:
        """Record the answer. BadInput and Refused go back to the executor."""
        lease.write(self.entries(view, answer), key)
        return Attempt("accepted")

    def entries(self, view: V, answer: Answer) -> list[Entry]:
        if answer.problem:
            raise BadInput(answer.problem)
        return [Entry(RECORD, record.data) for record in answer.records]

    def progress(self, view: V) -> object:
        """An answer that leaves this as it was has not moved the run."""
        return view.iterations, msgspec.structs.astuple(view.next)

    def failure_entries(self, view: V, attempt: Attempt) -> list[Entry]:
        """The loop's own record of a failed step, if it has one."""
        return []

    def salvage(self, answer: Answer, problem: str) -> list[Entry]:
        """Events that keep in sight what must not be lost with an answer that was not taken."""
        return []

    def abandon(self, lease: Lease) -> None:
        """Clear up after a step that failed or was interrupted."""


def driver_of(kind: str) -> Driver[Any]:
    if driver := kind_named(kind).driver:
        return driver
    raise BadInput(f"a {kind} run cannot be driven; record its results with `loopledger append`")


def loop_of(ledger: Ledger, reading: Reading) -> Loop[Any]:
    return driver_of(reading.view.kind).loop(ledger, reading)
