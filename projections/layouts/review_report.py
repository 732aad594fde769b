"""`review-report.md` with its nine sections, and the map of the files that a review touched."""

from collections.abc import Iterable, Sequence
from posixpath import dirname

from loopledger.projections import finding_tables
from loopledger.projections.document import Block, Bullets, Facts, Section, Table
from loopledger.projections.layouts import deeploop, review_parts
from loopledger.projections.text import location
from loopledger.reducers.deeploop.fields import as_strings, pick
from loopledger.reducers.findings import (
    SEVERITIES,
    Finding,
    active_findings,
    count_active,
    counts_text,
    worst_first,
)
from loopledger.reducers.review.scope import path_of
from loopledger.reducers.review.view import ReviewView

_TRIGGERS = {
    "FAIL": "Plan the remediation now: the target must not be released as it is.",
    "CONDITIONAL": "Plan the remediation: required work is open.",
    "PASS": "No plan is needed: nothing that blocks the release is open.",
    "UNKNOWN": "Finish the review first: the record does not show that nothing blocks the release.",
}


def report(view: ReviewView) -> str:
    active = active_findings(view.findings)
    required = [finding for finding in active if finding.severity != "P2"]
    streams = _workstreams(required)
    sections: list[tuple[str, Sequence[Block]]] = [
        ("Executive Summary", _executive_summary(view)),
        ("Planning Trigger", [_TRIGGERS[view.verdict]]),
        (
            "Active Finding Registry",
            [finding_tables.table(active), *map(finding_tables.in_full, active)],
        ),
        ("Remediation Workstreams", [*map(_workstream, streams.items())] or ["None."]),
        ("Spec Seed", [Bullets([f"Resolve {_named(f)}" for f in required])]),
        ("Plan Seed", [Bullets(_plan(view, streams), numbered=True)]),
        ("Traceability Status", [_protocols(view)]),
        ("Deferred Items", [Bullets(_deferred(view, active))]),
        ("Audit Appendix", _appendix(view)),
    ]
    blocks = [Section(f"{n}. {title}", body) for n, (title, body) in enumerate(sections, 1)]
    if any(cell.group == "file" for cell in view.cells):
        blocks.insert(
            7, Section("Resource Map Coverage Gate", [review_parts.coverage_table(view, "file")])
        )
    return deeploop.generated(f"Review report: {view.target or view.run}", blocks)


def resource_map(view: ReviewView) -> str:
    reviewed: dict[str, dict[int, None]] = {}
    for iteration in view.log.iterations:
        paths = as_strings(pick(iteration.fields, "filesReviewed")) if iteration.completed else ()
        for path in paths:
            reviewed.setdefault(path_of(path), {})[iteration.number] = None
    found: dict[str, list[Finding]] = {}
    for finding in view.findings:
        if finding.file:
            found.setdefault(path_of(finding.file), []).append(finding)
    listed = {path_of(cell.label) for cell in view.cells if cell.group == "file"}
    rows = [
        (
            path,
            ", ".join(map(str, reviewed.get(path, ()))) or None,
            *count_active(found.get(path, ())).values(),
        )
        for path in sorted(reviewed.keys() | found.keys() | listed)
    ]
    table = Table(("Path", "Reviewed in", *SEVERITIES), rows, "The run names no file.")
    intro = "Each file that the review read, was to read or cites, with its active findings."
    return deeploop.generated(f"Resource map: {view.target or view.run}", [intro, table])


def _executive_summary(view: ReviewView) -> list[Block]:
    covered = sum(cell.covered for cell in view.cells)
    head = Facts.nonempty(
        *review_parts.verdict_facts(view),
        ("Complete", view.complete),
        ("Release readiness", review_parts.readiness(view)),
        ("Coverage", f"{covered} of {len(view.cells)} cells"),
        *deeploop.progress_facts(view),
    )
    return [head, *finding_tables.doubts(view)]


def _workstreams(required: Iterable[Finding]) -> dict[str, list[Finding]]:
    """By folder, and the folder with the worst finding first."""
    streams: dict[str, list[Finding]] = {}
    for finding in required:
        area = (dirname(finding.file) or finding.file) if finding.file else "No location"
        streams.setdefault(area, []).append(finding)
    return streams


def _workstream(stream: tuple[str, list[Finding]]) -> Section:
    area, findings = stream
    tasks = [
        f"{_named(f)}. {f.recommendation}" if f.recommendation else _named(f) for f in findings
    ]
    return Section(area, [Bullets(tasks)])


def _plan(view: ReviewView, streams: dict[str, list[Finding]]) -> list[str]:
    steps = [f"{area}: fix {', '.join(f.id for f in found)}." for area, found in streams.items()]
    if view.unitemised["P0"] or view.unitemised["P1"]:
        steps.append(f"Find what the run counted but did not list: {counts_text(view.unitemised)}.")
    steps += [f"Pass the terminal gate {name}." for name in view.failed_gates]
    steps += [f"Search for the bug class {name}." for name in view.search_debt]
    steps += [f"Clear this doubt: {doubt}." for doubt in view.doubts]
    return (
        [*steps, "Review again, and compare the two runs with `loopledger diff`."] if steps else []
    )


def _named(finding: Finding) -> str:
    where = location(finding.file, finding.line)
    return f"{finding.id} ({finding.severity}) {finding.title}" + (f", at {where}" if where else "")


def _protocols(view: ReviewView) -> Table:
    rows = [(p.name, p.status, "hard" if p.hard else "advisory", p.core) for p in view.protocols]
    return Table(("Protocol", "Result", "Class", "Core"), rows, "No protocol applies to this run.")


def _deferred(view: ReviewView, active: Sequence[Finding]) -> list[str]:
    return [
        *(_named(finding) for finding in active if finding.severity == "P2"),
        *(f"Not searched: {name}" for name in view.search_debt),
        *(f"Not covered: {cell.label}" for cell in view.uncovered),
    ]


def _appendix(view: ReviewView) -> list[Block]:
    settled = worst_first(finding for finding in view.findings if finding.status != "active")
    terminal = deeploop.gates(view.terminal_gates, "None were computed: only `close` does that.")
    return [
        Section("Iterations", [review_parts.progress_table(view)]),
        Section("Coverage", [review_parts.coverage_table(view)]),
        *deeploop.convergence(view, "Gates"),
        Section("Terminal gates", [terminal]),
        Section("Resolved and dismissed", [finding_tables.table(settled)]),
        Section(
            "What the packet lacks", [Bullets([gap.message for gap in view.gaps], empty="Nothing.")]
        ),
        Section("Audit", [Bullets(deeploop.audit_entries(view))]),
    ]
