"""`verify-iteration`: upstream's checks, and the verdict line against the findings."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ledger.errors import BadInput
from loopledger._compat import packet as packets
from loopledger._compat.marks import offers
from loopledger._compat.packet import Adopted
from loopledger._compat.reducing import loop_view
from loopledger._ledger import Ledger
from reducers.deeploop.fields import as_count, as_list, pick
from reducers.deeploop.iterations import Iteration
from reducers.deeploop.log import read_packet
from reducers.deeploop.recognition import Kind
from reducers.deeploop.upstream_checks import Failure, file_failures, route_failures, verdict_lines
from reducers.research.view import ResearchView
from reducers.review.reading.counts import describe, stated_in
from reducers.review.view import ReviewView
from reducers.sources import Packet, SourceFile

_LENIENT_FIRST = ("PASS", "CONDITIONAL", "FAIL")


def verify_iteration(
    ledger: Ledger, kind: Kind, folder: Path, number: int, keep_secrets: bool = False
) -> dict[str, Any]:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    log = packets.log_in(folder, kind) or packets.log_for(folder, kind)
    if not log.is_file():
        return _answer(_failure_without_log(folder, log, number), number)
    with ledger._gateway.locked(create=True):
        adopted = packets.adopt(ledger, log, keep_secrets)
    view = loop_view(adopted)
    iteration = next((one for one in view.log.iterations if one.number == number), None)
    answer = _answer(next(_failures(adopted, view, kind, number, iteration), None), number)
    if iteration:
        source = iteration.source
        answer["ledgerBacking"] = {"status": "backed", "run": view.run, "seq": source.seq}
        if all(event.seq != source.seq for _, event in offers(adopted.history)):
            adopted.warnings.append(f"iteration {number} was adopted from the log, not appended")
    return answer | ({"warnings": adopted.warnings} if adopted.warnings else {})


def _answer(failure: Failure | None, number: int) -> dict[str, Any]:
    reason, detail = failure or (None, f"iteration {number} is complete")
    return {"ok": failure is None, "reason": reason, "detail": detail}


def _failure_without_log(folder: Path, log: Path, number: int) -> Failure:
    """There is no run to record yet, but an earlier reason than the missing row still wins."""
    paths = (*folder.glob("iterations/*.md"), *folder.glob("dispatch-receipts/*.json"))
    found = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    files = {name: SourceFile.unrecorded(name, content) for name, content in found.items()}
    packet = Packet(str(folder), log.name, files)
    return next(file_failures(packet, read_packet(packet), number))


def _failures(
    adopted: Adopted,
    view: ReviewView | ResearchView,
    kind: Kind,
    number: int,
    iteration: Iteration | None,
) -> Iterator[Failure]:
    yield from file_failures(adopted.packet, view.log, number)
    if iteration is None:
        return
    claimed, listed = _enumeration(view, iteration)
    if claimed and not listed:
        detail = f"iteration {number} counts {claimed} new findings and lists none"
        yield Failure("findings_not_enumerated", detail)
    yield from route_failures(kind, iteration)
    if isinstance(view, ReviewView):
        yield from _contradictions(view, iteration, adopted.warnings)


def _enumeration(view: ReviewView | ResearchView, iteration: Iteration) -> tuple[int, bool]:
    """How many new findings the iteration claims, and whether it lists any."""
    fields, number = iteration.fields, iteration.number
    if isinstance(view, ResearchView):
        listed = any(finding.iteration == number for finding in view.reading.key_findings)
        return as_count(pick(fields, "findingsCount")) or 0, listed
    new, given = stated_in(fields).new, pick(fields, "findingsNew")
    claimed = sum(new.values()) if new else as_count(given)
    if claimed is None and given is None:
        claimed = sum(view.unitemised.values()) and as_count(pick(fields, "findingsCount"))
    steps = (step for finding in view.findings for step in finding.transitions)
    listed = any(step.iteration == number for step in steps) or any(
        row.name == "finding" for row in iteration.deltas
    )
    listed = listed or bool(as_list(pick(fields, "findingDetails")))
    return (len(as_list(given)) if claimed is None else claimed), listed


def _contradictions(view: ReviewView, iteration: Iteration, notes: list[str]) -> Iterator[Failure]:
    """The line may speak for its iteration alone or for the run so far, but not against both."""
    step = next(one for one in view.steps if one.number == iteration.number)
    so_far = {
        severity: count + view.unitemised[severity] for severity, count in step.active.items()
    }
    own = {s: min(count, step.active[s]) for s, count in step.new.items()}
    if any(view.unitemised.values()) and (stated := stated_in(iteration.fields).new):
        own = {s: max(count, stated[s]) for s, count in own.items()}
    mildest, harshest = (2 if c["P0"] else 1 if c["P1"] else 0 for c in (own, so_far))
    harshest = max(harshest, mildest, bool(view.search_debt), 2 * bool(view.failed_gates))
    for said, place in verdict_lines(view.log, iteration.number):
        told = f"{place} says {said}, but"
        if _LENIENT_FIRST.index(said) < mildest:
            yield Failure("iteration_verdict_contradicts", f"{told} it raised {describe(own)}")
        elif _LENIENT_FIRST.index(said) > harshest:
            yield Failure("iteration_verdict_contradicts", f"{told} {describe(so_far)} are active")
        elif _LENIENT_FIRST.index(said) < harshest:
            notes.append(f"{told} the run is {_LENIENT_FIRST[harshest]}: {describe(so_far)} active")
