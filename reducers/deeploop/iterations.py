"""Iterations: the rows that share a number, with their deltas and narratives."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import msgspec

from loopledger.reducers.deeploop.fields import as_ratio, as_strings, pick, snake, text_of
from loopledger.reducers.deeploop.live_rules import FAILED
from loopledger.reducers.deeploop.rows import LogRow
from loopledger.reducers.sources import Source, SourceFile

Status = Literal["complete", "insight", "thought", "stuck", "timeout", "error", "unfinished"]

_STATUSES: tuple[tuple[Status, re.Pattern[str]], ...] = (
    ("insight", re.compile(r"insight")),
    ("thought", re.compile(r"thought")),
    ("stuck", re.compile(r"stuck")),
    ("timeout", re.compile(r"(?:\w+_)?timed?_?out\b.*")),
    (
        "error",
        re.compile(
            r"(?:\w+_)?(?:error|errored|failed|failure|crash|crashed|aborted|killed)\b.*"
            r"|cancell?ed|interrupted"
        ),
    ),
    (
        "unfinished",
        re.compile(r"running|in_progress|started|pending|queued|dispatched|skipped|incomplete"),
    ),
)
_DIMENSION_KEYS = ("dimensions", "dimension", "dimensionsCovered", "dimensionsReviewed")


class Iteration(msgspec.Struct, frozen=True):
    """`rows` are its iteration rows in the state log, oldest first; `deltas` all its delta rows.

    `fields` is what they say together: a later row overrides an earlier one, and the delta's copy
    of the row fills what the log lacks. In a live run only the last attempt counts.
    `ratio` is the run's own claim.
    """

    number: int
    status: Status
    ratio: float | None
    focus: str
    dimensions: tuple[str, ...]
    fields: dict[str, Any]
    rows: tuple[LogRow, ...]
    deltas: tuple[LogRow, ...]
    narratives: tuple[SourceFile, ...]

    @property
    def failed(self) -> bool:
        return self.status in FAILED

    @property
    def completed(self) -> bool:
        return not self.failed and self.status != "unfinished"

    @property
    def has_narrative(self) -> bool:
        return any(file.content.strip() for file in self.narratives)

    @property
    def source(self) -> Source:
        return self.rows[-1].source


def status_of(word: str) -> Status:
    """Models invent words for how well it went; only those for a failure mean one."""
    name = snake(word[:80])
    return next((status for status, words in _STATUSES if words.fullmatch(name)), "complete")


def has_failed(row: LogRow) -> bool:
    """Whether it is an attempt at an iteration that did not come to its end."""
    said = (status_of(row.name), status_of(text_of(row.fields, "status")))
    return row.role == "iteration" and any(s in (*FAILED, "unfinished") for s in said)


def by_number(rows: Iterable[LogRow]) -> dict[int, list[LogRow]]:
    grouped: dict[int, list[LogRow]] = {}
    for row in rows:
        if row.number is not None:
            grouped.setdefault(row.number, []).append(row)
    return grouped


def gather_iterations(
    kind: str,
    rows: Iterable[LogRow],
    deltas: Iterable[LogRow],
    narratives: Mapping[int, tuple[SourceFile, ...]],
    live: bool = False,
) -> tuple[Iteration, ...]:
    logged, details = by_number(row for row in rows if row.role == "iteration"), by_number(deltas)
    ratios = ("newFindingsRatio", "newInfoRatio")

    def gather(number: int) -> Iteration:
        own, own_deltas = logged[number], details.get(number, [])
        copies = [row for row in own_deltas if row.role == "iteration"]
        counted = own[-1:] if live else (*copies, *own)
        fields = {k: v for row in counted for k, v in row.fields.items() if v is not None}
        dimensions = ",".join(as_strings(pick(fields, *_DIMENSION_KEYS))).lower().split(",")
        return Iteration(
            number,
            _status(own, fields),
            as_ratio(pick(fields, *(ratios if kind == "review" else reversed(ratios)))),
            text_of(fields, "focus", "focusArea", "topic", "title"),
            tuple(dict.fromkeys(as_strings(dimensions))),
            fields,
            tuple(own),
            tuple(own_deltas),
            narratives.get(number, ()),
        )

    return tuple(map(gather, sorted(logged)))


def _status(rows: Sequence[LogRow], fields: dict[str, Any]) -> Status:
    """The last attempt decides. A bare `iteration_completed` marker says only that it ended."""
    for row in reversed(rows):
        if (named := status_of(row.name)) != "complete":
            return named
        if word := text_of(row.fields, "status"):
            return status_of(word)
        if row.name in ("", "iteration") and len(rows) > 1:
            return "complete"
    return status_of(text_of(fields, "status"))
