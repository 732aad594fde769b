"""The events of a live run as trials, pivots and unfinished measurements."""

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.ledger.events import Event, Refusal
from loopledger.reducers.experiment import records, rules
from loopledger.reducers.experiment.model import (
    PendingMeasurement,
    RecordedPivot,
    Superseded,
    Trial,
)
from loopledger.reducers.experiment.outcomes import outcome_of, value_of
from loopledger.reducers.experiment.records import MEASURED, MEASURING, Experiment, Pivot, Settings
from loopledger.reducers.records import is_note
from loopledger.reducers.sources import Source
from loopledger.reducers.view import Flag

_TAMPERING = ("evaluator_changed", "write_outside_set", "typed_over_measured")


class LiveReader:
    """Replays one generation through the rules, and keeps the words that they do not."""

    def __init__(self, settings: Settings, recorded: list[Event]) -> None:
        self.trials: list[Trial] = []
        self.pivots: list[tuple[RecordedPivot, bool | None]] = []
        self.flags: list[Flag] = []
        self.state = rules.State(has_evaluator=bool(settings.evaluator))
        self._places: dict[int, int] = {}
        self._events = {event.version: event for event in recorded}
        # The rules see no refusal, so to them a measurement with a refused result is pending.
        self._refused_result: rules.Pending | None = None
        self._interrupted: set[int] = set()
        self._has_write_set = bool(settings.write_set)
        self._must_pass = settings.keep_policy == "pass_only"
        for event in recorded:
            try:
                self._read(event)
                if not is_note(event):
                    rules.evolve(self.state, event)
            except msgspec.ValidationError as error:  # Only from another ledger's bundle.
                message = f"the event cannot be read: {error}"
                self.flags.append(Flag("malformed_line", "critical", message, (Source.of(event),)))

    @property
    def pending(self) -> PendingMeasurement | None:
        if (pending := self.state.pending) is None or pending == self._refused_result:
            return None
        event = self._events[pending.version]
        start = records.decode_measuring(event.data)
        is_over = event.version in self._interrupted or not start.watched
        return PendingMeasurement(start.description, event.recorded_at, Source.of(event), is_over)

    def _read(self, event: Event) -> None:
        if event.type == events.RECORD and not is_note(event):
            record = records.decode_record.decode(event.data)
            if isinstance(record, Pivot):
                self._pivot(record, event)
            else:
                self._typed(record, event)
        elif event.type == MEASURING:
            if pending := self.pending:
                message = "a measurement was started, gave no result, and another took its place"
                self.flags.append(
                    Flag("measurement_abandoned", "warning", message, (pending.source,))
                )
        elif event.type == MEASURED and self.state.pending:
            self._measured(self._events[self.state.pending.version], event)
        elif event.type == records.INTERRUPTED:
            self._interrupted.add(msgspec.json.decode(event.data, type=records.Interrupted).started)
        elif event.type == events.CLOSE and self.state.pending:
            self._interrupted.add(self.state.pending.version)
        elif event.type == events.REFUSAL:
            self._refused(msgspec.json.decode(event.data, type=Refusal), event)

    def _pivot(self, record: Pivot, event: Event) -> None:
        pivot = RecordedPivot(
            after=len(self.trials),
            deep=bool(record.deep),
            strategy=record.strategy,
            previous=record.previous,
            reason=record.reason,
            source=Source.of(event),
        )
        self.pivots.append((pivot, record.deep))

    def _typed(self, record: Experiment, event: Event) -> None:
        outcome = outcome_of(record.status)
        trial = Trial(
            label="",
            value=value_of(record.metric, outcome),
            outcome=outcome,
            status=record.status,
            description=record.description,
            origin="typed",
            source=Source.of(event),
            hypothesis=record.hypothesis,
            reason=event.body.decode(errors="replace"),
            commit=record.commit,
            time=event.recorded_at,
            metrics={name: value for name, value in record.metrics.items() if value is not None},
            counts=not self.state.has_evaluator,
        )
        self._place(trial, record.iteration, record.supersedes)

    def _measured(self, started: Event, event: Event) -> None:
        start, result = records.decode_measuring(started.data), records.decode_measured(event.data)
        runs = [sample for sample in result.samples if sample.role != "guard"]
        before = self.state.kept[-1:] if start.supersedes is None else self.state.kept[-2:-1]
        trial = Trial(
            label="",
            value=result.metric,
            outcome=result.status,
            status=result.status,
            description=start.description,
            origin="measured",
            source=Source.of(event),
            hypothesis=start.hypothesis,
            reason=result.reason,
            commit=start.seen.commit,
            tree=start.seen.tree,
            time=event.recorded_at,
            is_failing=self._must_pass and any(run.passed is False for run in runs),
            guard_failed=result.status == "checks_failed",
            metrics=runs[-1].metrics if runs else {},
            samples=records.values_of(runs),
            confirmed=result.confirmed_by > 0,
            unchanged=self._has_write_set and any(one.has_files_of(start.seen) for one in before),
            unmatched=tuple(result.unmatched),
            prefix=result.prefix,
            diff=started.body.decode(errors="replace"),
            output=event.body.decode(errors="replace"),
        )
        self._place(trial, None, start.supersedes)

    def _place(self, trial: Trial, given: int | None, supersedes: int | None) -> None:
        if supersedes in self._places:
            old = self.trials[self._places[supersedes]]
            self.trials[self._places[supersedes]] = replace(
                trial,
                label=old.label,
                description=old.description or trial.description,
                hypothesis=old.hypothesis,
                commit=old.commit or trial.commit,
                diff=old.diff,
                superseded=(*old.superseded, Superseded(old.value, old.outcome, old.source)),
            )
            return
        iteration = self.state.next_iteration if given is None else given
        self._places[iteration] = len(self.trials)
        self.trials.append(replace(trial, label=str(iteration)))

    def _refused(self, refusal: Refusal, event: Event) -> None:
        """A result that was refused leaves nothing pending, unless another overtook it."""
        is_result = any(offer.type == MEASURED for offer in refusal.offered)
        if is_result and refusal.rule != "measurement_overtaken":
            self._refused_result = self.state.pending
        if refusal.rule in _TAMPERING or is_result:
            code = refusal.rule if refusal.rule in _TAMPERING else "result_refused"
            message = f"refused: {refusal.message}"
            self.flags.append(Flag(code, "warning", message, (Source.of(event),)))
