"""One finding for each defect, made of every lineage's report of it."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec.structs import asdict, replace

from loopledger.reducers.findings import BeforeRuling, Finding, Standing, Transition, digest
from loopledger.reducers.history import History
from loopledger.reducers.identity.answers import Unsettled, constraints_on
from loopledger.reducers.identity.clusters import Clustering, Constraint, Decider, cluster
from loopledger.reducers.rulings import apply_rulings, unruled
from loopledger.reducers.view import Flag

_ID_CHARS = 10
_STRONGEST_FIRST: tuple[Standing, ...] = ("active", "dismissed", "resolved")


class Join(msgspec.Struct, frozen=True, gc=False):
    """Why two reports, each given as `lineage:id`, are one defect, and who decided so."""

    reports: tuple[str, str]
    why: str
    by: Decider

    def __str__(self) -> str:
        return f"Joined {' and '.join(self.reports)} by a {self.by}: {self.why}"


class Related(msgspec.Struct, frozen=True, gc=False):
    """Another finding of the merge that may be the same defect."""

    id: str
    why: str


class Defect(Finding, frozen=True, kw_only=True):
    """A merged finding. `reports` keeps each lineage's own finding, as that lineage left it.

    `rulings` has the steps that rulings on the merge added, which `transitions` takes in too.
    """

    reports: tuple[Finding, ...]
    joined: tuple[Join, ...] = ()
    related: tuple[Related, ...] = ()
    rulings: tuple[Transition, ...] = ()

    @property
    def joined_by(self) -> list[Decider]:
        return sorted({join.by for join in self.joined})

    @property
    def is_judged(self) -> bool:
        return all(report.is_judged for report in self.reports)


def report_name(report: Finding) -> str:
    return f"{report.lineages[0]}:{report.id}"


def merge_reports(
    reports: Sequence[Finding], history: History
) -> tuple[tuple[Defect, ...], tuple[Flag, ...], Unsettled]:
    """The defects, worst first. Each report has its lineage's label as its one `lineages` item."""
    ruled, flags = apply_rulings(reports, history)
    clustering = _cluster(ruled, constraints_on(reports, history))
    ids = [_id_of([reports[index] for index in group]) for group in clustering.groups]
    id_at = {index: id for id, group in zip(ids, clustering.groups, strict=True) for index in group}

    joined: dict[str, list[Join]] = defaultdict(list)
    for pair in clustering.joined:
        names = report_name(reports[pair.first]), report_name(reports[pair.second])
        joined[id_at[pair.first]].append(Join(names, pair.why, pair.by))
    related: dict[str, list[Related]] = defaultdict(list)
    for pair in clustering.related:
        related[id_at[pair.first]].append(Related(id_at[pair.second], pair.why))
        related[id_at[pair.second]].append(Related(id_at[pair.first], pair.why))

    defects = [
        _defect(id, [reports[i] for i in group], [ruled[i] for i in group], joined[id], related[id])
        for id, group in zip(ids, clustering.groups, strict=True)
    ]
    defects.sort(key=lambda d: (d.severity, d.file or "", d.line or 0, d.title, d.id))
    return tuple(defects), flags, Unsettled(reports, clustering.unsettled)


def _cluster(reports: Sequence[Finding], constraints: Sequence[Constraint]) -> Clustering:
    """A judge cannot part a finding from the resolved report that gives it its severity."""
    owners = [report.lineages[0] for report in reports]
    by_people = [one for one in constraints if one.by == "person"]
    by_judges = [one for one in constraints if one.by == "judge"]
    kept = []
    if by_judges and any(report.status == "resolved" for report in reports):
        unjudged = cluster(reports, owners, by_people)
        groups = (g for g in unjudged.groups if _is_rated_by_a_resolved([reports[i] for i in g]))
        held = {index for group in groups for index in group}
        joins = (join for join in unjudged.joined if join.first in held)
        kept = [Constraint(True, [[j.first], [j.second]], j.why, j.by) for j in joins]
    return cluster(reports, owners, [*by_people, *kept, *by_judges])


def _is_rated_by_a_resolved(reports: Sequence[Finding]) -> bool:
    active = [report.severity for report in reports if report.status == "active"]
    resolved = [report.severity for report in reports if report.status == "resolved"]
    return bool(active and resolved) and min(resolved) < max(active)


def _id_of(reports: Sequence[Finding]) -> str:
    """From the report recorded first, so that the id stays when later lineages are added."""
    _, run, id = min((r.sources[0].seq, r.sources[0].run, r.id) for r in reports)
    return "M-" + digest(run, id)[:_ID_CHARS]


def _defect(
    id: str, own: list[Finding], reports: list[Finding], joined: list[Join], related: list[Related]
) -> Defect:
    """`reports` are the lineages' `own`, as the rulings on the merge leave them."""
    rulings = _rulings(own, reports)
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
        security_severity=max(filter(None, (r.security_severity for r in standing)), default=None),
        lineages=tuple(dict.fromkeys(report.lineages[0] for report in reports)),
        sources=tuple(source for report in in_order for source in report.sources),
        aliases=tuple(dict.fromkeys(alias for report in in_order for alias in report.aliases)),
        transitions=_transitions(own, rulings, lead),
        before_ruling=_before_ruling(reports),
    )
    return Defect(
        **asdict(whole),
        reports=tuple(own),
        joined=tuple(joined),
        related=tuple(related),
        rulings=rulings,
    )


def _before_ruling(reports: list[Finding]) -> BeforeRuling | None:
    seqs = [report.before_ruling.seq for report in reports if report.before_ruling]
    if not seqs:
        return None
    before = [unruled(report) for report in reports]
    whole = _defect("", before, before, [], [])
    return BeforeRuling(whole.severity, whole.status, min(seqs))


def _rulings(own: Sequence[Finding], ruled: Sequence[Finding]) -> tuple[Transition, ...]:
    """Each once, naming its reports if it does not cover them all."""
    covered: dict[object, list[tuple[Transition, str]]] = defaultdict(list)
    for before, after in zip(own, ruled, strict=True):
        for step in after.transitions[len(before.transitions) :]:
            covered[step.change, step.source, step.reason].append((step, report_name(before)))
    steps = []
    for each in covered.values():
        step = min((step for step, _ in each), key=lambda step: step.severity)
        only = f" (of {', '.join(name for _, name in each)})" if len(each) < len(own) else ""
        steps.append(replace(step, reason=step.reason + only))
    return tuple(sorted(steps, key=lambda step: step.source.seq))


def _transitions(
    reports: Sequence[Finding], rulings: Sequence[Transition], lead: Finding
) -> tuple[Transition, ...]:
    steps = dict.fromkeys(step for report in reports for step in report.transitions)
    merged = (
        Transition("merged", lead.severity, report.sources[0], reason=f"with {report_name(report)}")
        for report in reports
        if (report.lineages, report.id) != (lead.lineages, lead.id)
    )
    return (*sorted((*steps, *rulings), key=lambda step: step.source.seq), *merged)
