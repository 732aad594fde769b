"""Several reviews of one target as one: each defect once, and a verdict that none can soften."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import Any

from msgspec.structs import replace

from loopledger.reducers.deeploop.files import narratives_in
from loopledger.reducers.findings import SEVERITIES, Counts, FindingsView, Verdict, no_counts
from loopledger.reducers.history import History
from loopledger.reducers.identity.defects import Defect, merge_reports
from loopledger.reducers.identity.lineages import (
    MISSING,
    Contributor,
    executors,
    missing_flags,
    missing_of,
    next_of,
)
from loopledger.reducers.review.reading.claims import REGISTRIES, audit_claims, registry_claim
from loopledger.reducers.view import Lineage

_UNNAMED = "(unnamed)"


class Attribution(Contributor, frozen=True):
    """What one lineage brought. `unique` and `shared` count merged findings of any status."""

    verdict: Verdict
    active: Counts
    unique: int
    shared: int


class ReviewMerge(FindingsView, frozen=True, kw_only=True):
    """`agreement[a][b]` counts the findings that lineages a and b both report."""

    findings: tuple[Defect, ...] = ()
    lineages: tuple[Attribution, ...] = ()
    missing: tuple[str, ...] = ()
    agreement: dict[str, dict[str, int]]

    @property
    def disagreements(self) -> list[Defect]:
        """The findings whose lineages differ on the severity or on whether it is still there."""
        return [d for d in self.findings if len({(r.severity, r.status) for r in d.reports}) > 1]

    def status(self) -> dict[str, Any]:
        return super().status() | {
            "lineages": self.lineages,
            "missing": self.missing,
            "agreement": self.agreement,
            "disagreements": [defect.id for defect in self.disagreements],
        }


def merge(history: History, lineages: Sequence[Lineage]) -> ReviewMerge:
    reviews = {one.label: one.view for one in lineages if isinstance(one.view, FindingsView)}
    reports = [
        replace(finding, lineages=(label,))
        for label, review in reviews.items()
        for finding in review.findings
    ]
    defects, orphans = merge_reports(reports, history)
    missing = missing_of(history)
    if not missing and _has_unattributed_results(history, reviews.values()):
        missing = (_UNNAMED,)
    # A run that did nothing is UNKNOWN whatever its gates say, and so is what it adds here.
    counted = [review for review in reviews.values() if review.has_evidence or review.worst]
    view = ReviewMerge(
        run=history.run,
        kind="merge",
        state=history.life.state,
        iterations=sum(one.view.iterations for one in lineages),
        next=next_of(lineages),
        flags=(*orphans, *missing_flags(history, missing)),
        findings=defects,
        unitemised={
            s: sum(review.unitemised[s] for review in reviews.values()) for s in SEVERITIES
        },
        has_evidence=any(review.has_evidence for review in reviews.values()),
        doubts=(
            *(f"{one.label}: {doubt}" for one in lineages for doubt in _doubts(one)),
            *(f"{name}: {MISSING}" for name in missing),
        ),
        search_debt=tuple(sorted({debt for review in counted for debt in review.search_debt})),
        failed_gates=tuple(sorted({gate for review in counted for gate in review.failed_gates})),
        lineages=_attributions(history, lineages, defects),
        missing=missing,
        agreement=_agreement([one.label for one in lineages], defects),
    )
    return _with_own_claims(view, history)


def _has_unattributed_results(history: History, reviews: Collection[FindingsView]) -> bool:
    """Whether a fan-out's own folder has narratives or a blocker that no lineage accounts for."""
    packet = history.packet
    if packet is None:
        return False
    has_own_log = any(history.run == f"{review.run}/lineages" for review in reviews)
    if not has_own_log and narratives_in(packet):
        return True
    found = [finding for review in reviews for finding in review.findings]
    ever = {f.severity for f in found} | {step.severity for f in found for step in f.transitions}
    ever.update(s for review in reviews for s, count in review.unitemised.items() if count)
    claims = (registry_claim(packet.files.get(name)) for name in REGISTRIES)
    claimed = [s for c in claims if c and c.counts for s in ("P0", "P1") if c.counts[s]]
    return bool(claimed) and min(claimed) < min(ever, default="P2")


def _doubts(lineage: Lineage) -> Iterator[str]:
    view = lineage.view
    if not isinstance(view, FindingsView):
        yield f"is a run of kind {view.kind}, and not a review"
        return
    if not view.has_evidence:
        yield "no completed iteration"
    yield from view.doubts
    if unlisted := sum(view.unitemised.values()):
        yield f"counts more findings than it lists, by {unlisted}"


def _attributions(
    history: History, lineages: Sequence[Lineage], defects: Sequence[Defect]
) -> tuple[Attribution, ...]:
    found = Counter((label, len(d.lineages) > 1) for d in defects for label in d.lineages)
    executor, attributions = executors(history, lineages), []
    for one in lineages:
        review = one.view if isinstance(one.view, FindingsView) else None
        attributions.append(
            Attribution(
                label=one.label,
                run=one.view.run,
                version=one.version,
                executor=executor[one.label],
                iterations=one.view.iterations,
                verdict=review.verdict if review else "UNKNOWN",
                active=review.active if review else no_counts(),
                unique=found[one.label, False],
                shared=found[one.label, True],
            )
        )
    return tuple(attributions)


def _agreement(labels: Sequence[str], defects: Sequence[Defect]) -> dict[str, dict[str, int]]:
    matrix = {label: dict.fromkeys(labels, 0) for label in labels}
    for finders, count in Counter(defect.lineages for defect in defects).items():
        for one, other in product(finders, repeat=2):
            matrix[one][other] += count
    return matrix


def _with_own_claims(view: ReviewMerge, history: History) -> ReviewMerge:
    """Audit the report and registry that an imported fan-out wrote of itself."""
    if history.packet is None:
        return view
    claimed, flags = audit_claims(history.packet, view)
    return replace(view, claimed_verdict=claimed, flags=(*view.flags, *flags))
