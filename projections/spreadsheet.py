"""Findings as CSV, in which no cell can become a formula."""

import csv
import io
from collections.abc import Mapping, Sequence

from loopledger.projections.text import cite, one_line
from loopledger.reducers.findings import Finding
from loopledger.reducers.identity.defects import Defect

_HEADERS = (
    "run",
    "id",
    "severity",
    "status",
    "title",
    "file",
    "line",
    "rule",
    "lineages",
    "source",
)
# Spreadsheets also take the full-width forms for the start of a formula.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def findings_csv(findings_by_run: Mapping[str, Sequence[Finding]]) -> str:
    text = io.StringIO()
    # Quoting every cell keeps it whole where a semicolon is the separator.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    has_joins = any(isinstance(f, Defect) for found in findings_by_run.values() for f in found)
    writer.writerow((*_HEADERS, "joined_by") if has_joins else _HEADERS)
    for run, findings in findings_by_run.items():
        for f in findings:
            source = cite(f.sources[0]) if f.sources else None
            cells = (run, f.id, f.severity, f.status, f.title, f.file, f.line, f.rule)
            by = ", ".join(f.joined_by if isinstance(f, Defect) else ())
            last = (source, by) if has_joins else (source,)
            writer.writerow(map(formula_safe, (*cells, ", ".join(f.lineages), *last)))
    return text.getvalue()


def formula_safe(cell: str | int | None) -> str:
    """One line that no spreadsheet takes for a formula."""
    text = "" if cell is None else one_line(str(cell))
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
