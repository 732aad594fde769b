"""One finding for each defect, made of every lineage's report of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import asdict, replace

from loopledger.reducers.findings import BeforeRuling, Finding, Standing, Transition, digest
from loopledger.reducers.history import History
from loopledger.reducers.identity.clusters import Constraint, cluster
from loopledger.reducers.rulings import Citations, apply_rulings, recorded_rulings, unruled
from loopledger.reducers.view import Flag

_ID_CHARS = 10
_STRONGEST_FIRST: tuple[Standing, ...] = ("active", "dismissed", "resolved")


class Join(msgspec.Struct, frozen=True, gc=False):
    """Why two reports, each given as `lineage:id`, are one defect."""

    reports: tuple[str, str]
    why: str


class Related(msgspec.Struct, frozen=True, gc=False):
    """Another finding of the merge that may be the same defect."""

    id: str
    why: str


class Defect(Finding, frozen=True, kw_only=True):
    """A merged finding. `reports` keeps each lineage's own finding, with its text."""

    reports: tuple[Finding, ...]
    joined: tuple[Join, ...] = ()
    related: tuple[Related, ...] = ()


def report_name(report: Finding) -> str:
    return f"{report.lineages[0]}:{report.id}"


def merge_reports(
    reports: Sequence[Finding], history: History
) -> tuple[tuple[Defect, ...], tuple[Flag, ...]]:
    """The defects, worst first. Each report has its lineage's label as its one `lineages` item."""
    reports, flags = apply_rulings(reports, history)
    owners = [report.lineages[0] for report in reports]
    clustering = cluster(reports, owners, list(_constraints(reports, history)))
    ids = [_id_of([reports[index] for index in group]) for group in clustering.groups]
    id_at = {index: id for id, group in zip(ids, clustering.groups, strict=True) for index in group}

    joined: dict[str, list[Join]] = defaultdict(list)
    for pair in clustering.joined:
        names = report_name(reports[pair.first]), report_name(reports[pair.second])
        joined[id_at[pair.first]].append(Join(names, pair.why))
    related: dict[str, list[Related]] = defaultdict(list)
    for pair in clustering.related:
        related[id_at[pair.first]].append(Related(id_at[pair.second], pair.why))
        related[id_at[pair.second]].append(Related(id_at[pair.first], pair.why))

    defects = [
        _defect(id, [reports[index] for index in group], joined[id], related[id])
        for id, group in zip(ids, clustering.groups, strict=True)
    ]
    defects.sort(key=lambda d: (d.severity, d.file or "", d.line or 0, d.title, d.id))
    return tuple(defects), flags


def _constraints(reports: Sequence[Finding], history: History) -> Iterator[Constraint]:
    rulings = [r for r in recorded_rulings(history) if r.ruling.action in ("link", "unlink")]
    citations = Citations(reports if rulings else ())
    for recorded in rulings:
        found = (map(citations.find, cited) for cited in recorded.ruling.findings)
        sets = [[index for index in each if index is not None] for each in found]
        yield Constraint(recorded.ruling.action == "link", sets, f"linked by {recorded.reason}")


def _id_of(reports: Sequence[Finding]) -> str:
    """From the report recorded first, so that the id stays when later lineages are added."""
    _, run, id = min((r.sources[0].seq, r.sources[0].run, r.id) for r in reports)
    return "M-" + digest(run, id)[:_ID_CHARS]


def _defect(id: str, reports: list[Finding], joined: list[Join], related: list[Related]) -> Defect:
    status = min((report.status for report in reports), key=_STRONGEST_FIRST.index)
    # A report that a person dismissed does not make another lineage's report more severe.
    standing = [report for report in reports if report.status != "dismissed"] or reports
    lead = min(standing, key=lambda report: (report.severity, not report.file, not report.line))
    in_order = [lead, *(report for report in reports if report is not lead)]
    placed = next((report for report in in_order if report.file), lead)
    whole = replace(
        lead,
        id=id,
        status=status,
        file=placed.file,
        line=placed.line,
        end_line=placed.end_line,
        code=placed.code,
        lineages=tuple(dict.fromkeys(report.lineages[0] for report in reports)),
        sources=tuple(source for report in in_order for source in report.sources),
        aliases=tuple(dict.fromkeys(alias for report in in_order for alias in report.aliases)),
        transitions=_transitions(reports, lead),
        before_ruling=_before_ruling(reports),
    )
    return Defect(
        **asdict(whole), reports=tuple(reports), joined=tuple(joined), related=tuple(related)
    )


def _before_ruling(reports: list[Finding]) -> BeforeRuling | None:
    seqs = [report.before_ruling.seq for report in reports if report.before_ruling]
    if not seqs:
        return None
    own = _defect("", [unruled(report) for report in reports], [], [])
    return BeforeRuling(own.severity, own.status, min(seqs))


def _transitions(reports: Sequence[Finding], lead: Finding) -> tuple[Transition, ...]:
    steps = dict.fromkeys(step for report in reports for step in report.transitions)
    merged = (
        Transition("merged", lead.severity, report.sources[0], reason=f"with {report_name(report)}")
        for report in reports
        if report is not lead
    )
    return (*sorted(steps, key=lambda step: step.source.seq), *merged)
