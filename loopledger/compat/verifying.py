"""`verify-iteration`: spec-driven-loops' checks, and the verdict line against the findings."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from loopledger.access.handle import Ledger, backend
from loopledger.compat import packet as packets
from loopledger.compat.annotations import gateway_appends
from loopledger.compat.packet import Imported
from loopledger.compat.reducing import loop_view
from loopledger.ledger.errors import BadInput
from loopledger.ledger.reading import read_file
from loopledger.projections.layouts.packets import PacketView
from loopledger.reducers.deeploop import upstream_checks
from loopledger.reducers.deeploop.fields import as_count, as_list, pick
from loopledger.reducers.deeploop.iterations import Iteration
from loopledger.reducers.deeploop.log import read_packet
from loopledger.reducers.deeploop.recognition import Kind
from loopledger.reducers.deeploop.upstream_checks import Failure
from loopledger.reducers.findings import SEVERITIES, Counts, counts_text
from loopledger.reducers.research.view import ResearchView
from loopledger.reducers.review.reading.counts import stated_in
from loopledger.reducers.review.view import ReviewView
from loopledger.reducers.sources import Packet, SourceFile

_LENIENT_FIRST = ("PASS", "CONDITIONAL", "FAIL")


def verify_iteration(
    ledger: Ledger,
    kind: Kind,
    folder: Path,
    number: int,
    *,
    keep_secrets: bool = False,
) -> dict[str, Any]:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    log = packets.log_in(folder, kind) or packets.log_for(folder, kind)
    restored = packets.restore_log(ledger, log)
    if not log.is_file():
        return _answer(_failure_without_log(folder, log, number), number)
    with backend(ledger).gateway.locked(create=True):
        imported = packets.import_packet(ledger, log, keep_secrets)
    imported.warnings += restored
    view = loop_view(imported)
    iteration = next((one for one in view.log.iterations if one.number == number), None)
    failure = next(_failures(imported, view, kind, number, iteration), None)
    if failure is None and iteration and isinstance(view, ReviewView):
        failure = _contradiction(view, iteration, imported.warnings)
    answer = _answer(failure, number)
    if iteration:
        source = iteration.source
        answer["ledgerBacking"] = {"status": "backed", "run": view.run, "seq": source.seq}
        if all(event.seq != source.seq for _, event in gateway_appends(imported.history)):
            imported.warnings.append(f"iteration {number} was imported from the log, not appended")
    return answer | ({"warnings": imported.warnings} if imported.warnings else {})


def _answer(failure: Failure | None, number: int) -> dict[str, Any]:
    reason, detail = failure or (None, f"iteration {number} is complete")
    return {"ok": failure is None, "reason": reason, "detail": detail}


def _failure_without_log(folder: Path, log: Path, number: int) -> Failure:
    """There is no run to record yet, but an earlier reason than the missing row still wins."""
    paths = (*folder.glob("iterations/*.md"), *folder.glob("dispatch-receipts/*.json"))
    found = {path.relative_to(folder).as_posix(): read_file(path) for path in paths}
    files = {name: SourceFile.unrecorded(name, content) for name, content in found.items()}
    packet = Packet(str(folder), log.name, files)
    return next(upstream_checks.file_failures(packet, read_packet(packet), number))


def _failures(
    imported: Imported, view: PacketView, kind: Kind, number: int, iteration: Iteration | None
) -> Iterator[Failure]:
    yield from upstream_checks.file_failures(imported.packet, view.log, number)
    if iteration is None:
        return
    if gap := _enumeration_gap(view, iteration):
        yield Failure("findings_not_enumerated", f"iteration {number} {gap}")
    yield from upstream_checks.route_failures(kind, iteration)
    yield from upstream_checks.executor_failures(view.log, iteration)


def _enumeration_gap(view: PacketView, iteration: Iteration) -> str | None:
    """Research must list all that it counts, or its closeout fails. A review must list some."""
    fields, number = iteration.fields, iteration.number
    if isinstance(view, ResearchView):
        counted = as_count(pick(fields, "findingsCount")) or 0
        found = len({item.text for n, item in view.reading.results.recorded() if n == number})
        return f"counts {counted} findings and lists {found}" if found < counted else None
    new, given = stated_in(fields).new, pick(fields, "findingsNew")
    claimed = sum(new.values()) if new else as_count(given)
    if claimed is None and given is None:
        claimed = sum(view.unitemised.values()) and as_count(pick(fields, "findingsCount"))
    steps = (step for finding in view.findings for step in finding.transitions)
    listed = any(step.iteration == number for step in steps) or any(
        row.name == "finding" for row in iteration.deltas
    )
    listed = listed or bool(as_list(pick(fields, "findingDetails")))
    claimed = len(as_list(given)) if claimed is None else claimed
    return f"counts {claimed} new findings and lists none" if claimed and not listed else None


def _contradiction(view: ReviewView, iteration: Iteration, warnings: list[str]) -> Failure | None:
    """The line speaks for its own iteration, and fails only if it is milder than its findings.

    A failure costs the workflow the iteration, so any other mismatch is a warning.
    """
    step = next(one for one in view.steps if one.number == iteration.number)
    counted = _counted_as_new(view, iteration) or step.new
    own = {
        s: max(min(step.new[s], step.active[s]), min(counted[s], view.unitemised[s]))
        for s in SEVERITIES
    }
    for said, place in upstream_checks.verdict_lines(view.log, iteration.number):
        if _LENIENT_FIRST.index(said) < _rank(own):
            detail = f"{place} says {said}, but the iteration found {counts_text(own)}"
            return Failure("iteration_verdict_contradicts", detail)
        if step.active["P0"] and said != "FAIL":
            warnings.append(f"{place} says {said}, though an earlier P0 keeps the run at FAIL")
    return None


def _counted_as_new(view: ReviewView, iteration: Iteration) -> Counts | None:
    """A summary may be a running total, so only what exceeds all earlier counts is surely new."""
    stated = stated_in(iteration.fields)
    if stated.new or not (summary := stated.total or stated.either):
        return stated.new
    earlier = (
        stated_in(one.fields) for one in view.log.iterations if one.number < iteration.number
    )
    given = [one.new or one.total or one.either for one in earlier]
    if len(before := [*filter(None, given)]) < len(given):
        return None
    return {s: max(0, summary[s] - sum(counts[s] for counts in before)) for s in SEVERITIES}


def _rank(counts: Counts) -> int:
    return 2 if counts["P0"] else 1 if counts["P1"] else 0
