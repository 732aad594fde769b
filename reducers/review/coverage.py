"""Coverage: cells that each need evidence before a review may converge, and traceability."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from loopledger.reducers.code.recorded import Recorded
from loopledger.reducers.deeploop.convergence_run import Turn
from loopledger.reducers.deeploop.fields import as_dict, as_list, as_strings, pick, text_of
from loopledger.reducers.review.rules import DIMENSIONS
from loopledger.reducers.review.scope import path_of
from loopledger.reducers.sources import Source

STRIDE = (
    "spoofing",
    "tampering",
    "repudiation",
    "information-disclosure",
    "denial-of-service",
    "elevation-of-privilege",
)
CORE_PROTOCOLS = ("spec_code", "checklist_evidence")
_SETTLED = ("pass", "notApplicable")
_STATUSES = {name.lower(): name for name in ("partial", "fail", "blocked", *_SETTLED)}
# Packets number their dimensions: `D2 Security`, `D2_security` or just `D2`.
_NUMBERED = re.compile(r"(d\d++|\d++)(?:[\W_]++|$)(.*)", re.DOTALL)


class Cell(msgspec.Struct, frozen=True):
    """`iteration` is the first that gave evidence for it."""

    id: str
    group: Literal["dimension", "stride", "checklist", "file"]
    label: str
    iteration: int | None = None
    evidence: str = ""
    source: Source | None = None

    @property
    def covered(self) -> bool:
        return self.iteration is not None


class ProtocolResult(msgspec.Struct, frozen=True):
    name: str
    status: str = "not run"
    hard: bool = True
    core: bool = False

    @property
    def open(self) -> bool:
        return self.status == "not run" or (self.hard and self.status not in _SETTLED)


def cells_of(config: Mapping[str, Any], live: bool) -> Iterator[Cell]:
    named = as_strings(pick(config, "reviewDimensions", "dimensions"))
    for name in named if named or live else DIMENSIONS:
        yield Cell(name.lower(), "dimension", name)
    if not live:
        return
    for entry in as_strings(config.get("stride")):
        for threat in STRIDE:
            yield Cell(f"stride:{entry}:{threat}", "stride", f"{entry}: {threat.replace('-', ' ')}")
    for name, text in as_dict(config.get("checklist")).items():
        yield Cell(f"checklist:{name}", "checklist", text)
    for path in as_strings(config.get("resource_map")):
        yield Cell(f"file:{path_of(path)}", "file", path)


class Coverage:
    """Feed it the iterations that are evidence, in order.

    `age` counts those after the one that covered the last cell. `unknown` holds evidence for
    cells that the run does not have.
    """

    def __init__(
        self, config: Mapping[str, Any], live: bool, has_spec: bool, recorded: Recorded
    ) -> None:
        self.cells = {cell.id: cell for cell in cells_of(config, live)}
        self.uncovered = dict.fromkeys(self.cells)
        self.age, self._recorded = 0, recorded
        self._live, self._covered_at = live, 0
        self.unknown: dict[str, Source] = {}
        self._dimensions = {
            name: cell.id
            for cell in self.cells.values()
            if cell.group == "dimension"
            for name in _names_of(cell.id)
        } | {cell.id: cell.id for cell in self.cells.values() if cell.group == "dimension"}
        self._has_files = any(cell.group == "file" for cell in self.cells.values())
        self._traced = "traceability" in self._dimensions
        core = as_strings(as_dict(config.get("crossReference")).get("core")) or CORE_PROTOCOLS
        required = core if self._traced and (has_spec or not live) else ()
        self.protocols = {name: ProtocolResult(name, core=True) for name in required}
        self.open_protocols = dict.fromkeys(self.protocols)

    def add(self, turn: Turn, dimensions: tuple[str, ...]) -> None:
        # A live run may fill in a low number late. What came before that did not follow it.
        if not self.uncovered and not (self._live and turn.iteration.source.seq < self._covered_at):
            self.age += 1
        for entry in map(as_dict, as_list(turn.fields.get("coverage"))):
            cell, evidence = text_of(entry, "cell"), text_of(entry, "evidence")
            if cell and cell not in self.cells:
                self.unknown.setdefault(cell, turn.iteration.source)
            elif evidence:
                self._cover(cell, turn, evidence)
        for dimension in dimensions:
            name = next(
                (n for n in (dimension, *_names_of(dimension)) if n in self._dimensions), ""
            )
            self._cover(self._dimensions.get(name, ""), turn, turn.iteration.focus)
        for path in as_strings(pick(turn.fields, "filesReviewed")) if self._has_files else ():
            for name in self._recorded.reviewed(turn.iteration.source.seq, path):
                self._cover(f"file:{path_of(name)}", turn, "listed in filesReviewed")
        for result in _protocol_results(pick(turn.fields, "traceabilityChecks")):
            self._trace(result)

    def _cover(self, id: str, turn: Turn, evidence: str) -> None:
        if id in self.uncovered:
            del self.uncovered[id]
            at = turn.iteration
            self._covered_at = max(self._covered_at, at.source.seq)
            self.cells[id] = replace(
                self.cells[id], iteration=at.number, evidence=evidence, source=at.source
            )

    def _trace(self, result: ProtocolResult) -> None:
        known = self.protocols.get(result.name)
        self.protocols[result.name] = replace(result, core=known is not None and known.core)
        if result.open and self._traced:
            self.open_protocols[result.name] = None
        else:
            self.open_protocols.pop(result.name, None)


def _names_of(dimension: str) -> list[str]:
    """Its name without any number, then its number."""
    numbered = _NUMBERED.fullmatch(dimension)
    return [part for part in (numbered[2], numbered[1]) if part] if numbered else [dimension]


def _protocol_results(checks: object) -> Iterator[ProtocolResult]:
    """From `{results: [...]}`, a bare list, or a map of core protocols to their statuses."""
    table = as_dict(checks)
    short = [{"id": name, "status": table[name]} for name in CORE_PROTOCOLS if name in table]
    for item in map(as_dict, (*short, *as_list(table.get("results") if table else checks))):
        name, word = text_of(item, "protocolId", "id"), text_of(item, "status")
        status = _STATUSES.get(word.lower().replace("_", ""), word)
        if name and status:
            status = "notApplicable" if item.get("applicable") is False else status
            yield ProtocolResult(name, status, text_of(item, "gateClass") != "advisory")
