"""spec-driven-loops' check that an iteration is complete. The first failure wins."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from loopledger.reducers.deeploop.fields import as_count, as_dict, text_of
from loopledger.reducers.deeploop.files import deltas_in, narrative_path
from loopledger.reducers.deeploop.iterations import Iteration
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.rows import read_document
from loopledger.reducers.deeploop.wording import place
from loopledger.reducers.sources import Packet

_VERDICT_LINE = re.compile(r"review verdict:\s*(PASS|CONDITIONAL|FAIL)", re.IGNORECASE)
_RECEIPT = re.compile(r"(?<![a-z])i(?:ter(?:ation)?)?[-_]?(\d{1,9})(?!\d)", re.IGNORECASE)


class Failure(NamedTuple):
    reason: str
    detail: str


def file_failures(packet: Packet, log: Log, number: int) -> Iterator[Failure]:
    """Whether the narrative, the row and the delta are there and can be read."""
    narratives = [file for file in log.narratives.get(number, ()) if file.text.strip()]
    if not narratives:
        yield from _dispatch_failures(packet, number)
        yield Failure("iteration_file_missing", f"{narrative_path(number)} is absent or blank")
    if log.kind == "review" and not verdict_lines(log, number):
        yield Failure(
            "iteration_verdict_missing",
            "the narrative must end with its only `Review verdict: PASS|CONDITIONAL|FAIL` line",
        )
    for damage in log.unreadable:
        if damage.source.path == packet.log:
            yield Failure("state_log_malformed", f"{place(damage.source)}: {damage.problem}")
    if all(iteration.number != number for iteration in log.iterations):
        yield Failure("state_record_missing", f"{packet.log} has no row for iteration {number}")
    deltas = {file.path for named, file in deltas_in(packet) if named == number}
    for damage in log.unreadable:
        if damage.source.path in deltas:
            yield Failure("delta_file_malformed", f"{place(damage.source)}: {damage.problem}")
    copies = (row for row in log.deltas if row.role == "iteration" and row.number == number)
    if not any(row.source.path in deltas for row in copies):
        detail = f"deltas/iter-{number:03}.jsonl is absent or has no row for iteration {number}"
        yield Failure("delta_file_missing", detail)


def verdict_lines(log: Log, number: int) -> list[tuple[str, str]]:
    """The verdict of each narrative that ends with its only verdict line, and where it stands."""
    found = []
    for file in log.narratives.get(number, ()):
        lines = [(n, line.strip()) for n, line in enumerate(file.lines, 1) if line.strip()]
        said = [(n, match[1]) for n, line in lines if (match := _VERDICT_LINE.fullmatch(line))]
        if len(said) == 1 and said[0][0] == lines[-1][0]:
            found.append((said[0][1].upper(), f"{file.path}:{said[0][0]}"))
    return found


def route_failures(kind: str, iteration: Iteration) -> Iterator[Failure]:
    """The proof may stand in the log's row or in the delta's copy."""
    copies = [row for row in iteration.deltas if row.role == "iteration"]
    faults = [_route_fault(kind, row.fields) for row in (iteration.rows[-1], *copies[-1:])]
    if all(faults):
        yield max(filter(None, faults), key=lambda fault: fault.reason == "route_proof_mismatch")


def _route_fault(kind: str, fields: dict[str, Any]) -> Failure | None:
    wanted = {"mode": kind, "target_agent": f"deep-{kind}", "agent_definition_loaded": True}
    missing = [key for key in wanted if fields.get(key) is None]
    missing += [] if text_of(fields, "resolved_route") else ["resolved_route"]
    if missing:
        return Failure("route_proof_missing", f"the iteration row lacks {', '.join(missing)}")
    for key, value in wanted.items():
        if fields[key] != value:
            return Failure("route_proof_mismatch", f"{key} is {fields[key]!r}, not {value!r}")
    return None


def executor_failures(log: Log, iteration: Iteration) -> Iterator[Failure]:
    """A lineage has no dispatch of its own, so what launched it may name the executor."""
    wanted = _executor(log.config)
    starts = (row for row in log.named("iteration_start") if row.number == iteration.number)
    launch = as_dict((read_document(log.invocation) or {}).get("effectiveConfig"))
    is_named = any(_executor(row.fields) for row in (*iteration.rows, *starts))
    if wanted not in ("", "native", text_of(launch, "kind")) and not is_named:
        detail = f"the config names {wanted}, and no row of iteration {iteration.number} names one"
        yield Failure("executor_missing", detail)


def _executor(fields: dict[str, Any]) -> str:
    return text_of(fields, "executor") or text_of(as_dict(fields.get("executor")), "kind", "type")


def _dispatch_failures(packet: Packet, number: int) -> Iterator[Failure]:
    for path, file in packet.files.items():
        if not path.startswith("dispatch-receipts/"):
            continue
        receipt = read_document(file) or {}
        facts = receipt | as_dict(receipt.get("facts"))
        named = _RECEIPT.search(path)
        if (as_count(facts.get("iteration")) or (named and int(named[1]))) != number:
            continue
        codes = (facts.get(key) for key in ("exitStatus", "exitCode", "exit_code"))
        if ended := text_of(facts, "signal") or next(filter(None, codes), None):
            yield Failure("dispatch_failed", f"{path}: the executor ended with {ended}")
