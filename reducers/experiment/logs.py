"""An imported log as segments of trials."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from loopledger.reducers.experiment import inference
from loopledger.reducers.experiment.cells import Numbers, is_missing, time_of
from loopledger.reducers.experiment.columns import NAMES, Role, key_of
from loopledger.reducers.experiment.model import Provenance, Segment, Trial
from loopledger.reducers.experiment.outcomes import (
    FAILURES,
    KEPT,
    Outcome,
    is_decision,
    outcome_of,
    value_of,
)
from loopledger.reducers.experiment.records import Direction
from loopledger.reducers.experiment.sheets import Sheet, read_sheets
from loopledger.reducers.sources import SourceFile
from loopledger.reducers.view import Flag

_DIRECTION_KEYS = ("best_direction", "metric_direction", "direction", "goal_direction")
_REASON_KEYS = ("rollback_reason", "reject_reason", "reason")
_YES_OR_NO_KEYS = ("kept", "keep", "accepted")
_YES, _NO = ("yes", "y", "true", "1", "✓", "✅"), ("no", "n", "false", "0", "✗", "❌")
_SENTINEL = re.compile(r"-9{3,}(?:\.0|\.9+)")
_PLACEHOLDER = re.compile(r"-?(?:0\.0|9{2,}\.(?:0|9+)|9\.9{2,}|10{3,}\.0|1e\+\d+)|-1\.0")
_ABORTED = re.compile(r"\b(?:abort|killed|cancel|crash|diverge|oom\b|time[d _]*out)", re.IGNORECASE)
_SECONDARY_MAX = 32
_DECISIONS_MIN = 3


def read_log(
    file: SourceFile, settings: Mapping[str, Any], declared_at: Mapping[str, int]
) -> tuple[list[Segment], list[Flag]]:
    """`declared_at` has the event at which the importer last gave each of the settings."""
    sheets, flags = read_sheets(file, _texts(settings.get("columns")))
    meant = {key: _metric_at(file, sheets, declared_at.get(key, 0)) for key in settings}
    segments = []
    for sheet in sheets:
        name = sheet.declared.get("metric_name")
        own = {key: value for key, value in settings.items() if meant[key] == name}
        reader = _Reader(file, sheet, own, _texts(settings.get("keep")))
        segments.append(reader.segment())
        flags += reader.flags
    return segments, flags


def _metric_at(file: SourceFile, sheets: list[Sheet], seq: int) -> str | None:
    """A setting is about the segment that was then the last, and about those with its metric."""
    seen = [one for one in sheets if one.records and file.source(one.records[0][0]).seq < seq]
    is_all = len(seen) == sum(bool(one.records) for one in sheets)
    return (sheets if is_all or not seen else seen)[-1].declared.get("metric_name")


class _Reader:
    def __init__(
        self, file: SourceFile, sheet: Sheet, settings: Mapping[str, Any], keep_words: list[str]
    ) -> None:
        self.flags: list[Flag] = []
        self._file, self._sheet, self._settings = file, sheet, settings
        self._keep_words = {word.strip().casefold() for word in keep_words}
        self._keys = {role: [k for k in NAMES[role] if k in sheet.names] for role in NAMES}
        self._statuses = self._status_columns()
        self._measurements = inference.measurement_columns(sheet, self._statuses[:1])

    def segment(self) -> Segment:
        key, metric, metric_known = self._metric()
        numbers = self._numbers(key) if key else Numbers(())
        trials = _without_placeholders(list(self._trials(key, numbers)))
        if numbers.ambiguous:
            message = f"{numbers.ambiguous} was read with a thousands separator, not a decimal one"
            self._flag("value_ambiguous", f"{message}. If that is wrong, write a point")
        if numbers.unlike_units:
            units = ", ".join(numbers.unlike_units[:5])
            self._flag("value_ambiguous", f"{metric} has several units, compared as one: {units}")
        direction, direction_known = self._direction(metric or "", trials)
        return Segment(
            name=self._sheet.declared.get("name") or self._sheet.declared.get("goal", ""),
            metric=metric,
            unit=self._sheet.declared.get("metric_unit") or numbers.unit,
            direction=direction,
            metric_known=metric_known,
            direction_known=direction_known,
            trials=tuple(trials),
        )

    def _numbers(self, key: str) -> Numbers:
        return Numbers(self._sheet.column(key), self._sheet.decimal_comma, key)

    def _status_columns(self) -> list[str]:
        """Those that speak most of keeping and discarding come first."""

        def judged(key: str) -> tuple[int, int]:
            outcomes = [self._outcome(key, cell) for cell in self._sheet.column(key)]
            kept_or_not = outcomes.count("keep") + outcomes.count("discard")
            return -kept_or_not, outcomes.count("unknown")

        others = [key for key in self._sheet.names if key.endswith(("_status", "_decision"))]
        keys = [*self._keys["status"], *(key for key in others if judged(key)[0])]
        rows = len(self._sheet.records)
        # `result` can also be the number itself.
        return sorted((k for k in keys if k != "result" or judged(k)[1] < rows), key=judged)

    def _metric(self) -> tuple[str | None, str | None, Provenance]:
        """The metric's column and name."""
        sheet, given = self._sheet, self._settings.get("metric")
        declared = sheet.declared.get("metric_name") or sheet.declared.get("metric")
        first = next(iter(self._measurements), None)
        generic = first if first in inference.METRIC_KEYS else None
        if isinstance(given, str):
            return self._given_metric(given, declared, generic)
        if declared and sheet.is_json:
            named = key_of(declared) if key_of(declared) in sheet.names else None
            return generic or named, declared, Provenance("declared", "by the config line")
        if declared and key_of(declared) in self._measurements:
            key = key_of(declared)
            return key, sheet.names[key], Provenance("declared", "by a comment")
        if first is None:
            return None, None, Provenance("unknown", "no column holds measurements")
        if generic:
            return first, sheet.names[first], Provenance("declared", "by the header")
        if deciding := self._deciding_column(first):
            reason = f"the keeps and discards follow it, and not {sheet.names[first]}"
            return deciding, sheet.names[deciding], Provenance("inferred", reason)
        others = ", ".join(sheet.names[key] for key in self._measurements[1:6])
        reason = f"the first column of measurements, before {others}"
        known = Provenance("inferred", reason if others else "the only column of measurements")
        return first, sheet.names[first], known

    def _deciding_column(self, first: str) -> str | None:
        """A later column that explains the decisions, where the first one plainly does not."""
        outcomes = [self._judgement(cells)[1] for _, cells in self._sheet.records]

        def score(key: str) -> tuple[int, int]:
            values = map(self._numbers(key).read, self._sheet.column(key))
            return inference.misses_and_hits(key, zip(values, outcomes, strict=True))

        misses, hits = score(first)
        if misses < (2 if inference.direction_of_name(first) else 1) or 2 * misses < hits:
            return None
        needed = max(_DECISIONS_MIN, 0.8 * (misses + hits))
        for key in self._measurements[1:_SECONDARY_MAX]:
            against, explained = score(key)
            # Without a name that shows the direction, either direction can fit by chance.
            if not against and explained >= needed + 2 * (not inference.direction_of_name(key)):
                return key
        return None

    def _judgement(self, cells: dict[str, Any]) -> tuple[str, Outcome]:
        """A row's status as written, and what it means. A discard outranks an `improved`."""
        given = [(k, _text(cells[k])) for k in self._statuses if not is_missing(cells.get(k))]
        if not given:
            return "", outcome_of(_text(cells.get("type")))
        key, text = given[0]
        decided = next(
            (one for one in given if one[0] in _YES_OR_NO_KEYS or is_decision(one[1])), None
        )
        if decided and (self._outcome(key, text), self._outcome(*decided)) == ("keep", "discard"):
            key, text = decided
        return text, self._outcome(key, text)

    def _given_metric(
        self, given: str, declared: str | None, generic: str | None
    ) -> tuple[str | None, str | None, Provenance]:
        known, names = Provenance("setting", "by --metric"), self._sheet.names
        if declared and generic and key_of(given) == key_of(declared):
            return generic, declared, known
        if key_of(given) in names:
            return key_of(given), names[key_of(given)], known
        if generic and not (declared and self._sheet.is_json):
            reason = f"--metric {given} names no column, so it labels the column {names[generic]}"
            self._flag("metric_missing", reason)
            return generic, given, Provenance("setting", reason)
        choices = [declared if k == generic else names[k] for k in self._measurements[:12]]
        reason = f"--metric {given} names no column; import again with one of: " + (
            ", ".join(filter(None, choices)) or "none"
        )
        self.flags.append(Flag("metric_missing", "critical", reason, (self._file.source(1),)))
        return None, None, Provenance("unknown", reason)

    def _direction(self, metric: str, trials: list[Trial]) -> tuple[Direction | None, Provenance]:
        given, declared = self._settings.get("direction"), self._sheet.declared
        if given in ("minimize", "maximize"):
            return given, Provenance("setting", f"by --{given}")
        said = [declared[key] for key in _DIRECTION_KEYS if key in declared]
        said += [text for text in declared.values() if "is better" in text.replace("_", " ")]
        if direction := next(filter(None, map(inference.direction_of_word, said)), None):
            by = "by the config line" if self._sheet.is_json else "by a comment"
            return direction, Provenance("declared", by)
        direction, known = inference.infer_direction(metric, trials)
        if direction is None and self._sheet.is_json and "metric_name" in declared:
            return "minimize", Provenance("inferred", "the default of a config line")
        return direction, known

    def _trials(self, key: str | None, numbers: Numbers) -> Iterator[Trial]:
        sheet = self._sheet
        secondary = {
            other: self._numbers(other)
            for other in self._measurements[:_SECONDARY_MAX]
            if other != key
        }
        for index, (line, cells) in enumerate(sheet.records):
            status, outcome = self._judgement(cells)
            cell = cells.get(key) if key else None
            written = numbers.read(cell)
            if written is None and not is_missing(cell) and outcome not in FAILURES:
                self._flag("value_unreadable", f"{_text(cell)[:60]!r} is not a number", line)
            read = ((sheet.names[k], n.read(cells.get(k))) for k, n in secondary.items())
            hypothesis = self._cell(cells, "hypothesis")
            is_typed = self._cell(cells, "origin").casefold() in ("agent", "manual")
            yield Trial(
                label=self._cell(cells, "id") or str(index),
                value=value_of(written, outcome),
                outcome=outcome,
                status=status,
                description=self._cell(cells, "description") or hypothesis,
                origin="typed" if is_typed else "logged",
                source=self._file.source(line),
                hypothesis=hypothesis,
                reason=next(filter(None, (_text(cells.get(k)) for k in _REASON_KEYS)), ""),
                commit=self._cell(cells, "commit") or None,
                time=time_of(self._cell(cells, "time")),
                guard_failed=self._cell(cells, "guard").casefold().startswith("fail"),
                metrics={name: value for name, value in read if value is not None},
            )

    def _cell(self, cells: dict[str, Any], role: Role) -> str:
        return next(filter(None, (_text(cells.get(key)) for key in self._keys[role])), "")

    def _outcome(self, key: str, cell: object) -> Outcome:
        text = _text(cell).casefold()
        if text in self._keep_words or (key in _YES_OR_NO_KEYS and text in _YES):
            return "keep"
        return "discard" if key in _YES_OR_NO_KEYS and text in _NO else outcome_of(text)

    def _flag(self, code: str, message: str, line: int = 1) -> None:
        self.flags.append(Flag(code, "warning", message, (self._file.source(line),)))


def _without_placeholders(trials: list[Trial]) -> list[Trial]:
    """Such a number means "no result" where no other value comes near it."""
    doubted = {index for index, trial in enumerate(trials) if _may_be_placeholder(trial)}
    others = [t.value for i, t in enumerate(trials) if t.value is not None and i not in doubted]
    low, high = min(others, default=0.0), max(others, default=0.0)
    for index in doubted:
        value = trials[index].value or 0.0
        if max(low - value, value - high) > abs(value) / 2:
            trials[index] = replace(trials[index], value=None)
    return trials


def _may_be_placeholder(trial: Trial) -> bool:
    """-999 on any row; also 0, -1, 999 or 1e9 on one that did not run to its end."""
    written = repr(trial.value)
    if not _PLACEHOLDER.fullmatch(written):
        return False
    if _SENTINEL.fullmatch(written) or trial.outcome in FAILURES:
        return True
    return trial.outcome not in KEPT and bool(
        _ABORTED.search(f"{trial.status} {trial.description}")
    )


def _texts(setting: object) -> list[str]:
    """A list of texts, or one text with commas between them."""
    given = setting.split(",") if isinstance(setting, str) else setting
    return [str(one).strip() for one in given] if isinstance(given, list) else []


def _text(cell: object) -> str:
    return "" if is_missing(cell) or isinstance(cell, dict | list) else str(cell).strip()
