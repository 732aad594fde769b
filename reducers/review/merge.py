"""Several reviews of one target as one: each defect once, and a verdict that none can soften."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import inf
from typing import Any, Self

from msgspec.structs import replace

from loopledger.reducers.code.findings import code_flags, run_code, with_code
from loopledger.reducers.code.recorded import Recorded
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import (
    SEVERITIES,
    Counts,
    Finding,
    FindingsView,
    Severity,
    Verdict,
    no_counts,
)
from loopledger.reducers.history import History
from loopledger.reducers.identity.answers import Unsettled
from loopledger.reducers.identity.defects import Defect, merge_reports
from loopledger.reducers.identity.lineages import (
    MISSING,
    UNNAMED,
    Contributor,
    executors,
    missing_flags,
    missing_of,
    next_of,
)
from loopledger.reducers.identity.nesting import merges_in
from loopledger.reducers.passages import judged_findings
from loopledger.reducers.review.audit import doubt_flags, registry_flags, verdict_flags
from loopledger.reducers.review.fanout import has_unattributed_results, root_doubts, root_log
from loopledger.reducers.review.reading.claims import Claim, claim_of, registry_claim
from loopledger.reducers.review.reading.gates import failed_gates
from loopledger.reducers.review.reviewers import Credits, Reviewer, by_lineage, merge_credits
from loopledger.reducers.review.view import ReviewView
from loopledger.reducers.review.withdrawals import upheld
from loopledger.reducers.rulings import as_claimed, lost_ratings, split_doubts
from loopledger.reducers.view import Flag, Lineage, Next, View


class Attribution(Contributor, frozen=True):
    """What one lineage brought. `unique` and `shared` count merged findings of any status."""

    verdict: Verdict
    active: Counts
    unique: int
    shared: int


class ReviewMerge(FindingsView, frozen=True, kw_only=True):
    """`agreement[a][b]` counts the findings that lineages a and b both report.

    `worsened` names the lineages that have got worse since their pins, and `fails_now` the
    severities at which the gate would fail if the merge caught up. `own_gates` failed in a
    fan-out's own log, and in no lineage.
    """

    findings: tuple[Defect, ...] = ()
    lineages: tuple[Attribution, ...] = ()
    missing: tuple[str, ...] = ()
    unsettled: tuple[Unsettled, ...] = ()
    agreement: dict[str, dict[str, int]]
    credits: Credits = Credits()
    own_gates: tuple[str, ...] = ()
    worsened: tuple[str, ...] = ()
    fails_now: tuple[Severity, ...] = ()

    @property
    def disagreements(self) -> list[Defect]:
        """The findings whose lineages differ on the severity or on whether it is still there."""
        return [d for d in self.findings if len({(r.severity, r.status) for r in d.reports}) > 1]

    @property
    def reviewers(self) -> list[Reviewer]:
        return by_lineage(self.credits)

    def compared_with(self, caught_up: View, moved: Sequence[Lineage], advice: str) -> Self:
        if not isinstance(caught_up, FindingsView):
            return self
        fails = tuple(s for s in SEVERITIES if caught_up.fails_on(s) and not self.fails_on(s))
        # Search debt fails no gate, but it does end a PASS.
        if not (fails or self.verdict == "PASS" != caught_up.verdict):
            return self
        failing = (
            one.label
            for one in moved
            if not isinstance(one.view, FindingsView)
            or (one.view.fails_on(fails[0]) if fails else one.view.verdict != "PASS")
        )
        labels = tuple(failing) or tuple(one.label for one in moved)
        gate = f", so `--fail-on {fails[0]}` fails" if fails else ""
        message = (
            f"{', '.join(labels)} got worse after the merge, which would now be "
            f"{caught_up.verdict}{gate}. {advice}"
        )
        flags = (*self.flags, Flag("lineage_worsened", "warning", message))
        return replace(self, worsened=labels, fails_now=fails, flags=flags)

    def upheld(self) -> tuple[Finding, ...]:
        """Each lineage is held to its own blockers, but knows of none that was rated so here."""
        return tuple(
            upheld(one) if one.rulings and one.rulings[-1].change == "rerated" else one
            for one in self.findings
        )

    def fails_on(self, severity: Severity) -> bool:
        return severity in self.fails_now or super().fails_on(severity)

    def headline(self) -> str:
        return f"{self.verdict} (stale)" if self.worsened else self.verdict

    def status(self) -> dict[str, Any]:
        return super().status() | {
            "lineages": self.lineages,
            "reviewers": self.reviewers,
            "missing": self.missing,
            "worsened": self.worsened,
            "agreement": self.agreement,
            "disagreements": [defect.id for defect in self.disagreements],
        }


def merge(history: History, lineages: Sequence[Lineage]) -> ReviewMerge:
    reviews = {one.label: one.view for one in lineages if isinstance(one.view, FindingsView)}
    carried = [doubt.in_lineage(one.label) for one in lineages for doubt in _doubts(one)]
    missing, root = missing_of(history), root_log(history.packet)
    if not missing and has_unattributed_results(history, root, reviews.values()):
        missing = (UNNAMED,)
    carried += () if missing else root_doubts(history, root, reviews.values())
    recorded = Recorded(history.events)
    reports = with_code(_reports(reviews, judged_findings(history, carried)), recorded)
    defects, orphans, unsettled = merge_reports(reports, history)
    doubts, dismissed = split_doubts((*carried, *lost_ratings(reports, history)), history)
    credits = merge_credits(lineages, defects, history)
    seen = {label: review.code for label, review in reviews.items()}
    own_gates = sorted({*failed_gates(root), *(g for one in merges_in(history) for g in one.gates)})
    # A run that did nothing is UNKNOWN whatever its gates say, and so is what it adds here.
    counted = [review for review in reviews.values() if review.has_evidence or review.worst]
    flags = (*orphans, *missing_flags(history, missing), *code_flags(defects, recorded))
    flags += tuple(doubt_flags(history.run, [doubt for doubt in doubts if not doubt.lineage]))
    view = ReviewMerge(
        run=history.run,
        kind="merge",
        state=history.life.state,
        iterations=sum(one.view.iterations for one in lineages),
        next=_next(lineages, defects),
        flags=flags,
        code=replace(run_code(history, recorded), lineages=seen),
        findings=defects,
        unitemised={
            s: sum(review.unitemised[s] for review in reviews.values()) for s in SEVERITIES
        },
        has_evidence=any(review.has_evidence for review in reviews.values()),
        doubts=(*doubts, *(Doubt.of("incomplete", MISSING).in_lineage(name) for name in missing)),
        dismissed_doubts=dismissed,
        search_debt=tuple(sorted({debt for review in counted for debt in review.search_debt})),
        failed_gates=tuple(sorted({*own_gates, *(g for one in counted for g in one.failed_gates)})),
        own_gates=tuple(own_gates),
        lineages=_attributions(history, lineages, defects),
        missing=missing,
        not_counted=tuple(act for review in reviews.values() for act in review.not_counted),
        unsettled=(unsettled,),
        credits=credits,
        agreement=_agreement([one.label for one in lineages], defects),
    )
    return _with_own_claims(view, root)


def _reports(reviews: Mapping[str, FindingsView], judged: Sequence[Finding]) -> list[Finding]:
    """What a judge read here counts as a report of the lineage whose passage it was."""
    reports = [
        replace(finding, lineages=(label,))
        for label, review in reviews.items()
        for finding in review.findings
    ]
    labels = {review.run: label for label, review in reviews.items()}
    known = {(report.lineages[0], report.id) for report in reports if report.is_judged}
    for finding in judged if reviews else ():
        label = labels.get(finding.sources[0].run) or min(reviews)
        if (label, finding.id) not in known:
            reports.append(replace(finding, lineages=(label,)))
    return reports


def _next(lineages: Sequence[Lineage], defects: Sequence[Finding]) -> Next:
    step = next_of(lineages)
    going = [one.view for one in lineages if one.view.next.action != "stop"]
    if going and all(isinstance(view, ReviewView) and view.settled for view in going):
        if not any(one.status == "active" and one.severity != "P2" for one in defects):
            return Next("stop", "lineages_stopped")  # Rulings here removed what held them up.
        return replace(step, advice="Fix the open blockers and review again, or dismiss them.")
    return step


def _doubts(lineage: Lineage) -> Iterator[Doubt]:
    view = lineage.view
    if not isinstance(view, FindingsView):
        yield Doubt.of("incomplete", f"is a run of kind {view.kind}, and not a review")
        return
    yield from (*view.all_doubts, *view.dismissed_doubts)
    if unlisted := sum(view.unitemised.values()):
        yield Doubt.of("incomplete", f"counts more findings than it lists, by {unlisted}")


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


def _with_own_claims(view: ReviewMerge, root: Log) -> ReviewMerge:
    claim, flags = claim_of(root, {}), view.flags
    if claim:
        own = as_claimed(view, claim.verdict, claim.source)
        flags += verdict_flags(_excused_if_older(claim, own), own)
    if registry := registry_claim(root.registry):
        own = as_claimed(view, None, registry.source)
        flags += registry_flags(_excused_if_older(registry, own), own.active, own.unitemised)
    return replace(view, claimed_verdict=claim.verdict if claim else None, flags=flags)


def _excused_if_older(claim: Claim, view: ReviewMerge) -> Claim:
    """Lineages are recorded before their root, so a later finding came with a later import."""
    barred = (f for f in view.findings if f.status == "active" and f.severity in claim.barred)
    first = min((min(f.sources[0].seq, f.last_raised_seq or inf) for f in barred), default=0)
    return replace(claim, excused=True) if claim.source.seq < first else claim
