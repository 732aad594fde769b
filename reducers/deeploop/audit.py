"""Audit entries that review and research runs share. Each groups all its cases in the run."""

from collections.abc import Iterator
from itertools import pairwise

from loopledger.reducers.deeploop.fields import as_count, pick, text_of, with_lineage
from loopledger.reducers.deeploop.iterations import by_number, status_of
from loopledger.reducers.deeploop.live_rules import over_budget
from loopledger.reducers.deeploop.log import BUDGET_KEYS, EXTENSION_KEYS, Log
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.deeploop.times import time_flags
from loopledger.reducers.deeploop.wording import (
    counted,
    first_sources,
    iterations_in,
    iterations_named,
    place,
)
from loopledger.reducers.view import Flag, Level
from loopledger.reducers.wording import listed

_TOTAL_KEYS = (
    "totalIterations",
    "iterationsCompleted",
    "totalIters",
    "iterationsRun",
    "iterations",
)


def log_flags(log: Log) -> Iterator[Flag]:
    yield from _malformed(log)
    yield from _gaps(log)
    yield from _duplicates(log)
    yield from _narratives_missing(log)
    yield from _rows_missing(log)
    yield from _total_overstated(log)
    yield from _over_budget(log)
    yield from time_flags(log)
    yield from _after_close(log)
    yield from _never_closed(log)
    yield from _superseded(log)


def _malformed(log: Log) -> Iterator[Flag]:
    outcomes: tuple[tuple[bool, Level, str], ...] = (
        (True, "warning", "could not be read, so a result may be hidden"),
        (False, "warning", "had a fault that hides no result"),
    )
    for lost, level, outcome in outcomes:
        if found := [damage for damage in log.damage if damage.lost == lost]:
            cases = list(dict.fromkeys(f"{place(d.source)} ({d.problem})" for d in found))
            named = listed(cases, len(cases), shown_max=3)
            message = f"{counted(len(cases), 'line')} {outcome}: {named}"
            yield Flag("malformed_line", level, message, first_sources(d.source for d in found))


def _gaps(log: Log) -> Iterator[Flag]:
    if not log.iterations:
        return
    continued = as_count(pick(with_lineage(log.config), "continuedFromRun")) or 0
    previous = continued if continued < log.iterations[0].number else 0
    spans, sources = [], []
    for iteration in log.iterations:
        if iteration.number > previous + 1:
            spans.append((previous + 1, iteration.number - 1))
            sources.append(iteration.source)
        previous = iteration.number
    if spans:
        message = f"the log counts up to {previous}, but has no row for {iterations_in(spans)}"
        yield Flag("iteration_gap", "warning", message, first_sources(sources))


def _duplicates(log: Log) -> Iterator[Flag]:
    """A retry after a failure is none, nor is an end marker beside the iteration's own row."""
    seen: dict[tuple[int | None, str], LogRow] = {}
    repeats: list[LogRow] = []
    for row in log.rows:
        if row.name == "restarted":
            seen.clear()
        elif row.role == "iteration":
            key = (row.number, row.name)
            if key in seen:
                repeats += [seen[key], row]
            words = (row.name, text_of(row.fields, "status"))
            if {status_of(word) for word in words} & {"error", "timeout", "unfinished"}:
                seen.pop(key, None)
            else:
                seen[key] = row
    if repeats:
        message = (
            f"the log completes {iterations_named(by_number(repeats))} more than once. "
            "Each number counts once, and the results of all its rows are kept"
        )
        yield Flag(
            "iteration_duplicate", "warning", message, first_sources(r.source for r in repeats)
        )


def _narratives_missing(log: Log) -> Iterator[Flag]:
    without_narrative = [one for one in log.iterations if one.completed and not one.has_narrative]
    if without_narrative:
        named = iterations_named(iteration.number for iteration in without_narrative)
        message = f"the log completes {named}, but the narrative is missing or blank"
        sources = first_sources(iteration.source for iteration in without_narrative)
        yield Flag("narrative_missing", "note" if log.live else "warning", message, sources)


def _rows_missing(log: Log) -> Iterator[Flag]:
    evidence = {number: rows[0].source for number, rows in by_number(log.deltas).items()}
    evidence |= {number: files[0].source(1) for number, files in log.narratives.items()}
    if unlogged := sorted(evidence.keys() - {0, *(one.number for one in log.iterations)}):
        message = f"the packet has files for {iterations_named(unlogged)}, but the log has no row"
        if log.shares_folder:
            message += ". They may belong to the other log in this folder"
        sources = first_sources(evidence[number] for number in unlogged)
        yield Flag("row_missing", "note" if log.shares_folder else "warning", message, sources)


def _total_overstated(log: Log) -> Iterator[Flag]:
    if log.live or not (closing := log.closing):
        return
    claimed, found = as_count(pick(closing.fields, *_TOTAL_KEYS)), len(log.iterations)
    if claimed is not None and claimed > found:
        message = f"the closing row claims {counted(claimed, 'iteration')}, but the log has {found}"
        yield Flag("row_missing", "warning", message, (closing.source,))


def _over_budget(log: Log) -> Iterator[Flag]:
    counted_rows = log.iterations
    if (
        log.budget is not None
        and not _is_reopened(log, log.budget)
        and over_budget(len(counted_rows), log.budget)
    ):
        message = (
            f"the budget is {counted(log.budget, 'iteration')}, but the log has "
            f"{len(counted_rows)} and records no extension that covers them"
        )
        sources = first_sources([counted_rows[log.budget].source, log.config_source])
        yield Flag("over_budget", "warning", message, sources)


def _is_reopened(log: Log, budget: int) -> bool:
    """Whether an imported run closed within its budget, and was reopened with no new one."""
    logged: set[int | None] = set()
    for before, row in pairwise(() if log.live else log.rows):
        logged |= {before.number} if before.role == "iteration" else set()
        reopens = (before.role, row.role) == ("closing", "reopening")
        if reopens and not pick(row.fields, *BUDGET_KEYS, *EXTENSION_KEYS):
            return len(logged) <= budget
    return False


def _after_close(log: Log) -> Iterator[Flag]:
    closing: LogRow | None = None
    logged: set[int | None] = set()
    late: list[tuple[LogRow, LogRow]] = []
    for row in log.rows:
        if row.role == "closing":
            closing = closing or row
        elif row.role in ("reopening", "config") or (closing and _is_newer(row, closing)):
            closing = None
        elif row.role == "iteration":
            is_end_marker = row.number in logged and row.name not in ("", "iteration")
            late += [(closing, row)] if closing and not is_end_marker else []
            logged.add(row.number)
    if late:
        first = late[0][0]
        message = (
            f"the run closed with {first.name} at {place(first.source)}, but went on to "
            f"{iterations_named(by_number(row for _, row in late))} without a resume"
        )
        sources = first_sources(row.source for pair in late for row in pair)
        yield Flag("after_close", "warning", message, sources)


def _is_newer(row: LogRow, closing: LogRow) -> bool:
    closed = as_count(closing.fields.get("generation"))
    return closed is not None and (as_count(row.fields.get("generation")) or 0) > closed


def _never_closed(log: Log) -> Iterator[Flag]:
    """A live run, and a paused one, are merely not over yet."""
    if log.live or log.closing or (log.rows and log.rows[-1].role == "pause"):
        return
    last = log.rows[-1].source if log.rows else log.file.source() if log.file else None
    found = "the log has no closing row at its end" if log.file else "the run left no state log"
    if log.report:
        claim, source = f"{log.report.path} presents the run as finished", log.report.source()
    elif text_of(log.config, "status").lower().startswith("complete") and log.config_source:
        claim, source = "the config says that the run is complete", log.config_source
    else:
        message = f"{found}, and there is no report: the run was cut off, or is still going"
        yield Flag("never_closed", "warning", message, first_sources([last]))
        return
    yield Flag("never_closed", "note", f"{claim}, but {found}", first_sources([last, source]))


def _superseded(log: Log) -> Iterator[Flag]:
    """A new session id drops the earlier findings from the verdict, which must not go unsaid."""
    if log.superseded:
        message = (
            f"the log was replaced under a new session id, so this is generation {log.generation} "
            "and earlier results no longer count. `status --at` shows the run as it was"
        )
        yield Flag("generation_replaced", "warning", message, first_sources(log.superseded))
    if log.stale:
        message = (
            f"the last import held an earlier generation's files, so generation {log.generation} "
            "still stands. Import from an up-to-date copy"
        )
        yield Flag("generation_stale", "warning", message, (log.stale,))
