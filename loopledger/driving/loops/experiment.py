"""An experiment. With an evaluator, the executor makes a change and the ledger measures it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from loopledger.access.handle import Ledger, backend
from loopledger.driving.answers import Answer
from loopledger.driving.journal import DRIVE, DRIVEN, WATCH_SECONDS, Attempt, Lease, read
from loopledger.driving.loops import Loop
from loopledger.git.worktree import WorkTree
from loopledger.ledger.errors import BadInput, Refused
from loopledger.ledger.events import RECORD, Entry
from loopledger.measuring.checkout import check_checkout, check_write_set
from loopledger.measuring.evaluator import measure, undo_changes
from loopledger.measuring.setup import inspect
from loopledger.projections.briefs import Brief
from loopledger.projections.briefs.experiment import PIVOT
from loopledger.reading.replay import Reading
from loopledger.reducers.experiment.model import ExperimentView
from loopledger.reducers.experiment.outcomes import outcome_of, value_of
from loopledger.reducers.experiment.records import Experiment, Pivot, Settings
from loopledger.reducers.experiment.rules import check_folder
from loopledger.reducers.records import Record, Text, schema_of
from loopledger.reducers.wording import number

_ANSWER = (
    "Make the change in the files, and do not commit it. It is measured when you end, so give no "
    "number. Give one `change` record, with a `description` and a `hypothesis`."
)
_FATES = {
    "baseline": "baseline",
    "keep": "kept",
    "discard": "discarded",
    "crash": "crashed",
    "checks_failed": "failed its guard",
    "failed": "failed",
}
_SO_KEPT = "so discarded changes are not undone"
_UNDONE = "A change that is not kept is undone for you."
_NOT_UNDONE = "Nothing is undone for you: first undo your `last` change, unless it was kept."


class Change(Record, frozen=True, kw_only=True, tag="change"):
    """What was changed in the files, and why it should help."""

    description: Text
    hypothesis: str = ""


class ExperimentLoop(Loop[ExperimentView]):
    def __init__(self, ledger: Ledger, reading: Reading) -> None:
        super().__init__(ledger, reading)
        self._settings = msgspec.convert(reading.history.life.settings, Settings)
        self.folder = self._settings.folder
        if self.folder:
            check_checkout(ledger, self.run, self._settings)
        self._work = WorkTree(Path(self.folder or ""))
        self._undoes = False
        self._leftovers: str | None = None

    def is_over(self, view: ExperimentView) -> bool:
        """A command that still fails when the budget is spent is no finish."""
        return super().is_over(view) and not (view.is_until and view.next.reason == "budget_spent")

    def survey(self, reading: Reading) -> dict[str, Any]:
        if not self._settings.evaluator:
            return {}
        try:  # Else the executor would be told to put back what a person has written.
            check_folder(reading.history.life, inspect(self._settings), "since the run was started")
        except Refused as refusal:
            raise BadInput(f"nothing was driven, as {refusal.message}") from None
        if self._settings.is_until and not self._settings.guard:  # Every change stays.
            return {"undo": False, "leftovers": None}
        if not self._settings.write_set:
            self.warnings.append(f"the run has no write set, {_SO_KEPT}")
        elif obstacles := check_write_set(self._work, self._settings.write_set)[0]:
            self.warnings.append(f"{obstacles[0]}. Discarded changes are not undone")
        elif self._is_clean(reading):
            self._undoes = True
        else:
            self.warnings.append(f"the work tree is not as last kept, {_SO_KEPT}")
        if not self._undoes:
            self._hold()
        return {"undo": self._undoes, "leftovers": self._leftovers}

    def _is_clean(self, reading: Reading) -> bool:
        """Undoing goes back to the last keep, so nothing of a person's may be newer than that."""
        work, state = self._work, backend(self.ledger).state(self.run).loop
        present, commit = self._present(), work.commit()
        known = [tree for kept in state.kept[-1:] for tree in kept.trees]
        if not known or present in known:
            return True
        if commit and not work.outside(commit, present, ()):
            return False
        marks = [event for event in reading.history.events if event.type in (DRIVE, DRIVEN)]
        began = next((event for event in reversed(marks) if event.type == DRIVE), None)
        if began is None or not began.fields().get("undo"):
            return False
        if state.pending and present == state.pending.seen.tree:
            return True
        # Only a killed driver leaves edits, and none before the baseline or outside the set.
        strayed = (work.outside(tree, present, self._settings.write_set) for tree in known if tree)
        if marks[-1] is not began or all(strayed):
            return False
        self._leftovers = present
        return True

    def _present(self) -> str:
        return self._work.snapshot(self._settings.tree)

    def _hold(self) -> None:
        """Before an executor is told to undo something: a person's edits may be among it."""
        if self._settings.tree and (present := self._present()) != self._settings.tree:
            self._work.keep_ref(present)
            self.warnings.append(f"git keeps the present files as refs/loopledger/{present}")

    @contextmanager
    def left_to_a_person(self) -> Iterator[None]:
        before = self._undoes and self._present()
        yield
        if before and before != self._present():
            self._undoes = False
            self.warnings.append(f"the work tree was edited between steps, {_SO_KEPT}")
            self._hold()

    def prepare(self, lease: Lease) -> None:
        if self._leftovers:
            time.sleep(2 * WATCH_SECONDS)  # If that driver lives, it is ending its executor.
            self.abandon(lease)

    def purpose(self, view: ExperimentView) -> str:
        if view.pending or view.next.reason == "no_baseline":
            return "measuring" if view.pending else "measuring the baseline"
        return "trying a change" if view.next.action == "continue" else "trying another strategy"

    def own_step(self, lease: Lease, view: ExperimentView) -> Attempt | None:
        if view.pending:  # If it is still under way, the takeover has fenced its driver out.
            return self._measure(lease, view.pending.description)
        if not self._settings.evaluator or view.next.reason != "no_baseline":
            return None
        return self._measure(lease, "baseline", is_baseline=True)

    def brief(self, view: ExperimentView) -> Brief:
        brief = super().brief(view)
        if not self._settings.evaluator:
            return brief
        undoing = _UNDONE if self._undoes else _NOT_UNDONE
        if view.is_until:
            return msgspec.structs.replace(brief, answer=_ANSWER)
        work = f"{brief.work} {undoing}"
        return msgspec.structs.replace(brief, work=work, answer=f"{_ANSWER} {PIVOT}")

    def schema(self) -> dict[str, Any]:
        return schema_of(Change | Pivot) if self._settings.evaluator else super().schema()

    def take(self, lease: Lease, view: ExperimentView, answer: Answer, key: str) -> Attempt:
        entries = self.entries(view, answer)
        given = answer.only("change" if self._settings.evaluator else "experiment")
        if view.next.action in ("pivot", "deep_pivot") and not answer.of_type("pivot"):
            raise BadInput("a pivot is due: take another strategy, and give a `pivot` record first")
        if not self._settings.evaluator:
            lease.write(entries, key)
            typed = msgspec.json.decode(given.data, type=Experiment)
            outcome = outcome_of(typed.status)
            return self._accepted(outcome, value_of(typed.metric, outcome), "as the executor says")
        try:
            change = msgspec.json.decode(given.data, type=Change)
        except msgspec.DecodeError as error:
            raise BadInput(f"the `change` record: {error}") from None
        if others := [Entry(RECORD, one.data) for one in answer.of_type("pivot", "note")]:
            lease.write(others, key)
        try:
            return self._measure(lease, change.description, change.hypothesis)
        except Refused as refusal:
            if refusal.rule in ("write_outside_set", "evaluator_changed"):
                self._hold()
            raise

    def progress(self, view: ExperimentView) -> object:
        return view.rows

    def abandon(self, lease: Lease) -> None:
        """No measurement recorded these edits, and some may be a person's, so git keeps them."""
        if not self._undoes or lease.is_fenced_out() or self._is_pending():
            return
        undone = undo_changes(self.ledger, self.run)
        if undone.paths:
            self.warnings.append(
                f"undid the unfinished change to {', '.join(undone.paths)}; git keeps it as "
                f"{undone.ref}"
            )

    def _is_pending(self) -> bool:
        """A change whose measurement was cut off stays, to be measured by the next driver."""
        view = read(self.ledger, self.run).view
        return isinstance(view, ExperimentView) and view.pending is not None

    def _measure(
        self, lease: Lease, description: str, hypothesis: str = "", is_baseline: bool = False
    ) -> Attempt:
        result = measure(
            self.ledger,
            self.run,
            description=description,
            hypothesis=hypothesis,
            undo=self._undoes and not is_baseline,
            fence=lease.fence,
            stop=lease,
        )
        if result["outcome"] == "pending":
            return Attempt("interrupted")
        if is_baseline and result["outcome"] != "baseline":
            return Attempt("error", f"the baseline could not be measured: {result['reason']}", True)
        return self._accepted(result["outcome"], result["value"], result["reason"])

    def _accepted(self, outcome: str, value: float | None, reason: str) -> Attempt:
        if value is not None and not self._settings.is_until:
            reason = f"{self._settings.metric} {number(value)}, {reason}"
        return Attempt("accepted", result=f"{_FATES.get(outcome, 'not counted')}: {reason}")
