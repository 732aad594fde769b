"""What is checked when a review ends: its terminal gates, and whether its packet is whole."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from loopledger.reducers.deeploop.convergence import Gate
from loopledger.reducers.deeploop.convergence_run import Gap, narrative_gaps
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.findings import Counts, Finding
from loopledger.reducers.review.gates import Facts, coverage_gate, evidence_gate
from loopledger.reducers.review.progress import names_of
from loopledger.reducers.review.scope import Scope
from loopledger.reducers.review.timeline import is_located
from loopledger.reducers.wording import listed


def terminal_gates(facts: Facts, findings: Sequence[Finding], scope: Scope) -> tuple[Gate, ...]:
    return (
        replace(evidence_gate(facts), name="evidence"),
        _scope_gate(findings, scope),
        replace(coverage_gate(facts), name="coverage"),
    )


def _scope_gate(findings: Sequence[Finding], scope: Scope) -> Gate:
    if not scope.roots:
        return Gate("scope", True, "the target is not a path, and no scope was given")
    outside = [f for f in findings if f.status == "active" and f.file and not scope.admits(f)]
    detail = f"active findings outside {listed(scope.roots, len(scope.roots))}: {len(outside)}"
    name = names_of(findings)
    names = listed((f"{name[f.id]} ({f.file})" for f in outside), len(outside))
    return Gate("scope", not outside, detail, names and f"Resolve or dismiss {names}.")


def gaps(log: Log, findings: Sequence[Finding], unitemised: Counts) -> Iterator[Gap]:
    yield from narrative_gaps(log.iterations)
    name = names_of(findings)
    kept = [finding for finding in findings if finding.status != "dismissed"]
    if names := [name[f.id] for f in kept if not is_located(f)]:
        yield Gap("location_missing", f"no file and line for {listed(names, len(names))}")
    if count := sum(unitemised.values()):
        yield Gap("findings_unitemised", f"findings that are counted but not listed: {count}")
    if names := [name[f.id] for f in kept if f.severity == "P0" and not f.adjudicated]:
        yield Gap("adjudication_missing", f"no adjudication of P0 {listed(names, len(names))}")
