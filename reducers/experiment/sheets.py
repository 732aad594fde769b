"""A log's text as records of named cells, before any column is given a meaning."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from loopledger.reducers.experiment import columns
from loopledger.reducers.experiment.cells import is_number
from loopledger.reducers.experiment.columns import header_of, is_bare_status, key_of, role_of, split
from loopledger.reducers.experiment.outcomes import outcome_of
from loopledger.reducers.experiment.recognise import is_json_lines
from loopledger.reducers.jsonlines import read_rows
from loopledger.reducers.sources import SourceFile
from loopledger.reducers.view import Flag, Level

_SETTING = re.compile(r"#\s*+([\w -]{1,40})[:=](.*)")
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")
_SPILLED_LINES_MAX = 20
_COLUMNS_MAX = 256
_LINES_SAMPLED = 50
_TOTALS = ("total", "totals", "sum", "average", "mean")


class Sheet(msgspec.Struct):
    """One segment. `names` gives each column's key its spelling, in the order they came."""

    declared: dict[str, str] = {}
    names: dict[str, str] = {}
    records: list[tuple[int, dict[str, Any]]] = []
    is_json: bool = False
    decimal_comma: bool = False

    def add_columns(self, names: list[str]) -> None:
        for name in names:
            if len(self.names) < _COLUMNS_MAX and key_of(name):
                self.names.setdefault(key_of(name), name)

    def column(self, key: str) -> list[Any]:
        return [cells.get(key) for _, cells in self.records]


def read_sheets(file: SourceFile, names: list[str]) -> tuple[list[Sheet], list[Flag]]:
    """`names` are the user's for a table's columns. No header is then looked for."""
    if not file.is_text:
        message = f"{file.path} is not UTF-8 text, so no row was read; save it as UTF-8"
        return [Sheet()], [Flag("malformed_line", "critical", message, (file.source(1),))]
    if is_json_lines(file.lines) or file.path.casefold().endswith((".jsonl", ".ndjson")):
        return _read_json(file)
    table = _Table(file, names)
    for number, line in table.whole_lines():
        for part in table.split_joined_rows(number, line):
            table.read(number, part)
    return [table.sheet], table.finish()


def has_rows_of(new: SourceFile, old: SourceFile) -> bool:
    """Cell by cell, though a spreadsheet may have written `1.50` as `1.5`."""
    now, before = _rows(new), _rows(old)
    return bool(before) and now[: len(before)] == before


def _rows(file: SourceFile) -> list[object]:
    return [
        (number, sheet.declared, {key: _value(cell) for key, cell in cells.items()})
        for number, sheet in enumerate(read_sheets(file, [])[0])
        for _, cells in sheet.records
    ]


def _value(cell: object) -> object:
    return Decimal(cell) if isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell) else cell


def _read_json(file: SourceFile) -> tuple[list[Sheet], list[Flag]]:
    sheets, flags = [Sheet(is_json=True)], []
    for row in read_rows(file):
        if row.problem:
            message = f"line {row.line}: {row.problem}"
            flags.append(Flag("malformed_line", "warning", message, (file.source(row.line),)))
        fields = row.fields or {}
        cells = {key_of(key): value for key, value in fields.items()}
        if columns.is_config(cells):
            if sheets[-1].records:
                sheets.append(Sheet(is_json=True))
            sheets[-1].declared |= _declared(cells)
        elif _is_run(cells):
            nested = _nested(cells)
            sheets[-1].add_columns([*fields, *nested])
            sheets[-1].records.append((row.line, {key_of(k): v for k, v in nested.items()} | cells))
        elif row.fields is not None and "type" not in cells and "event" not in cells:
            message = f"line {row.line} has neither a status nor a metric, so it is not a run"
            flags.append(Flag("malformed_line", "warning", message, (file.source(row.line),)))
    return sheets, flags


def _declared(config: dict[str, Any]) -> dict[str, str]:
    """A config line's texts, with the metric's name and direction under their usual keys."""
    given = next((config[key] for key in columns.METRIC_NAME_KEYS if config.get(key)), None)
    metric = given if isinstance(given, dict) else {"name": given}
    fields = config | {f"metric_{key_of(key)}": value for key, value in metric.items()}
    for word, other in (("lower", "higher"), ("higher", "lower")):
        if isinstance(holds := config.get(f"{word}_is_better"), bool):
            fields["direction"] = word if holds else other
    return {key: value for key, value in fields.items() if isinstance(value, str) and value}


def _is_run(cells: dict[str, Any]) -> bool:
    has_status = any(role_of(key) == "status" for key in cells)
    has_metric = "metric" in cells or "metric_value" in cells
    if cells.get("type") in columns.RUN_TYPES:
        return has_status or has_metric or "metrics" in cells
    return has_status and has_metric


def _nested(cells: dict[str, Any]) -> dict[str, Any]:
    """Secondary numbers, and the agent's hypothesis and reason."""
    metrics, notes = cells.get("metrics"), cells.get("asi")
    nested = {k: v for k, v in metrics.items() if is_number(v)} if isinstance(metrics, dict) else {}
    if isinstance(notes, dict):
        nested |= {key: notes[key] for key in ("hypothesis", "rollback_reason") if key in notes}
    return nested


class _Table:
    """Sorts the lines of a table into comments, headers, rows and the rest."""

    def __init__(self, file: SourceFile, names: list[str]) -> None:
        self.sheet = Sheet()
        self._file = file
        self._flags: list[Flag] = []
        self._separator = columns.TAB
        self._keys: list[str] = []
        self._status: int | None = None
        self._description: int | None = None
        self._skipped: list[int] = []
        self._spill_from = 0
        self._is_named = bool(names)
        if names:
            lines = file.lines[:_LINES_SAMPLED]
            fitting = {
                s: sum(len(split(x, s)) >= len(names) for x in lines) for s in columns.SEPARATORS
            }
            self._open(1, max(fitting, key=fitting.__getitem__), names)

    def whole_lines(self) -> Iterator[tuple[int, str]]:
        """A spreadsheet writes a cell's line breaks between quotes."""
        lines, at = self._file.lines, 0
        while at < len(lines):
            is_open = self._keys and lines[at].count('"') % 2 and len(self._separator) == 1
            size = self._row_size(lines[at : at + _SPILLED_LINES_MAX]) if is_open else 1
            yield at + 1, " ".join(lines[at : at + size])
            at += size

    def _row_size(self, lines: list[str]) -> int:
        """How many of these lines make one row. One that could be a row itself is left so."""
        reader, width = csv.reader(lines, delimiter=self._separator, strict=True), len(self._keys)
        with suppress(csv.Error):
            is_whole = len(next(reader)) == width
            rest = (line.split(self._separator) for line in lines[1 : reader.line_num])
            if is_whole and not any(len(one) == width or self._is_judged(one) for one in rest):
                return reader.line_num
        return 1

    def split_joined_rows(self, number: int, line: str) -> Iterator[str]:
        """A row that was appended to a file without a final newline shares the line before."""
        at, step, start = self._status, len(self._keys) - 1, 0
        if at and at < step and line.count(columns.TAB) >= 2 * step and line[0] != "#":
            cells = line.split(columns.TAB)
            while len(cells) > start + 2 * step and all(
                is_bare_status(cells[first + at]) for first in (start, start + step)
            ):
                # The cell in which the rows meet parts only at a literal \n.
                ending, _, opening = cells[start + step].partition("\\n")
                yield columns.TAB.join([*cells[start : start + step], ending])
                start += step
                cells[start] = opening
            line = columns.TAB.join(cells[start:])
        if start:
            self._flag("malformed_line", "note", f"line {number} holds several rows", number)
        yield line

    def read(self, number: int, line: str) -> None:
        line = line.lstrip("\ufeff")
        if not line.strip(' \t,;"|-:=`'):
            return
        if not self._keys and (implied := columns.implied_header(line)):
            self._open_early(number, implied)
        cells = self._row(line) if self._keys else None
        is_judged = cells is not None and self._is_judged(cells)
        roles_min = 2 if self._keys else 1
        if not is_judged and not self._is_named and (header := header_of(line, roles_min)):
            self._open(number, *header)
        elif line.lstrip(' "').startswith("#") and not (is_judged and line[1:2].isdigit()):
            if setting := _SETTING.fullmatch(line.strip(' \t,;"')):
                self.sheet.declared.setdefault(key_of(setting[1]), setting[2].strip())
        elif cells is not None and not self._is_totals_or_units(cells):
            self._add(number, cells)
        elif self._keys or any(map(is_bare_status, line.split(columns.TAB)[2:])):
            self._skip(number, line)

    def finish(self) -> list[Flag]:
        if self._skipped:
            message = f"lines that are not rows of the table: {len(self._skipped)}"
            sources = tuple(map(self._file.source, self._skipped[:20]))
            self._flags.append(Flag("lines_skipped", "note", message, sources))
        if not self._keys:
            message = f"{self._file.path} has no header, so no row was read"
            self._flag("malformed_line", "critical", message, 1)
        return self._flags

    def _flag(self, code: str, level: Level, message: str, number: int) -> None:
        self._flags.append(Flag(code, level, message, (self._file.source(number),)))

    def _open_early(self, number: int, implied: tuple[str, list[str]]) -> None:
        """A row has come before any header. One further down is better than a guess."""
        headers = (header_of(line, 3) for line in self._file.lines[number:])
        alike = (found for found in headers if found and found[0] in (columns.TAB, implied[0]))
        self._open(number, *next(alike, implied))
        message = f"line {number} has no header above it; read as {', '.join(self._keys)}"
        self._flag("header_missing", "warning", message, number)

    def _open(self, number: int, separator: str, names: list[str]) -> None:
        keys = [key_of(name) for name in names]
        if not self.sheet.records:
            self.sheet.names.clear()
            self._skipped.clear()
            self.sheet.decimal_comma = separator == ";"
        elif keys != self._keys:
            message = f"line {number} opens a table with other columns: {', '.join(names)}"
            self._flag("table_changed", "warning", message, number)
        self.sheet.add_columns(names)
        self._separator, self._keys = separator, keys
        self._status, self._description = self._place("status"), self._place("description")

    def _place(self, role: columns.Role) -> int | None:
        return next((self._keys.index(k) for k in columns.NAMES[role] if k in self._keys), None)

    def _row(self, line: str) -> list[str] | None:
        """The line's cells, also where it was written with another separator than the header."""
        width = len(self._keys)
        if columns.ESCAPED_TAB in line and line.count(self._separator) < width // 2:
            line = line.replace(columns.ESCAPED_TAB, self._separator)
        cells = split(line, self._separator)
        if len(cells) > 1 and self._separator == columns.TAB and 2 * len(cells) > width:
            return self._aligned(cells) if any(cells[1:-1]) or cells[0] else None
        if len(cells) > 1:
            numbered = any(map(is_number, cells[1:]))
            if self._is_judged(aligned := self._aligned(cells)):
                return aligned if numbered or 2 * len(cells) > width else None
            if numbered and len(cells) >= width - 1:
                return aligned
        others = [split(line, other) for other in columns.SEPARATORS if other in line]
        for cells in (*others, line.split(None, width - 1)):
            if len(cells) >= width - 1 and self._is_judged(cells) and self._is_filled(cells):
                return self._aligned(cells)
        return None

    def _is_totals_or_units(self, cells: list[str]) -> bool:
        """A row of totals, or of units under the header: it has no status where rows have one."""
        at = self._status
        if self._is_named and not self.sheet.records and not self._is_judged(cells):
            return not any(map(is_number, cells))  # The header that the user's names replace.
        if at is not None and any(cells[at : at + 1]):
            return False
        is_units = at is not None and not self.sheet.records and not any(map(is_number, cells))
        return is_units or key_of(cells[0][:20]) in _TOTALS

    def _is_filled(self, cells: list[str]) -> bool:
        """Whether the cells before the status are short and hold a number, as prose would not."""
        before = cells[: self._status]
        return any(map(is_number, before[1:])) and not any(" " in cell for cell in before)

    def _is_judged(self, cells: list[str]) -> bool:
        at = self._status
        return at is not None and at < len(cells) and outcome_of(cells[at]) != "unknown"

    def _aligned(self, cells: list[str]) -> list[str]:
        """Repair a row with more or fewer cells than the header, going by where its status is."""
        at, text, width = self._status, self._description, len(self._keys)
        while len(cells) > width and not cells[-1]:
            cells = cells[:-1]
        if at is not None and not self._is_judged(cells):
            found = next((i for i in range(1, len(cells)) if is_bare_status(cells[i])), None)
            if found is not None and len(cells) != width and (text is None or text > at):
                cells = (cells[:found] + [""] * at)[:at] + cells[found:]
        extra = len(cells) - width
        if extra > 0 and text is not None and (text == width - 1 or not self._is_judged(cells)):
            joint = ", " if self._separator == "," else " "
            joined = joint.join(cells[text : text + extra + 1])
            cells = [*cells[:text], joined, *cells[text + extra + 1 :]]
        return cells

    def _add(self, number: int, cells: list[str]) -> None:
        # Of two columns with one name, the first counts.
        record = dict(reversed(list(zip(self._keys, cells, strict=False))))
        self.sheet.records.append((number, record))
        self._spill_from = number + 1

    def _skip(self, number: int, line: str) -> None:
        """Text straight after a row goes on with its description. A broken row is flagged."""
        cells = split(line, self._separator)
        if any(map(is_number, cells[1:])) and not self._is_totals_or_units(cells):
            message = f"line {number} looks like a row, but its {len(cells)} cells fit no header"
            self._flag("malformed_line", "warning", message, number)
            return
        self._skipped.append(number)
        if number == self._spill_from and self._description is not None and len(cells) < 3:
            first, record = self.sheet.records[-1]
            if number - first <= _SPILLED_LINES_MAX:
                key = self._keys[self._description]
                record[key] = f"{record.get(key, '')} {line.strip()}".strip()
                self._spill_from += 1
