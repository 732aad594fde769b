"""Several reviews of one target as one: each defect once, and a verdict that none can soften."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, Self

from msgspec.structs import replace

from loopledger.reducers.code.findings import code_flags, run_code, with_code
from loopledger.reducers.code.recorded import Recorded
from loopledger.reducers.deeploop.fanout_root import closing_log
from loopledger.reducers.deeploop.files import narratives_in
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
    Contributor,
    executors,
    missing_flags,
    missing_of,
    next_of,
)
from loopledger.reducers.passages import judged_findings
from loopledger.reducers.review.audit import registry_flags, verdict_flags
from loopledger.reducers.review.reading.claims import (
    REGISTRIES,
    claim_of,
    registry_claim,
)
from loopledger.reducers.review.reading.gates import failed_gates
from loopledger.reducers.review.reviewers import Credits, Reviewer, by_lineage, merge_credits
from loopledger.reducers.review.view import ReviewView
from loopledger.reducers.rulings import as_claimed, split_doubts
from loopledger.reducers.sources import Packet
from loopledger.reducers.view import Flag, Lineage, Next, View

_UNNAMED = "(unnamed)"


class Attribution(Contributor, frozen=True):
    """What one lineage brought. `unique` and `shared` count merged findings of any status."""

    verdict: Verdict
    active: Counts
    unique: int
    shared: int


class ReviewMerge(FindingsView, frozen=True, kw_only=True):
    """`agreement[a][b]` counts the findings that lineages a and b both report.

    `worsened` names the lineages that have got worse since their pins, and `fails_now` the
    severities at which the gate would fail if the merge caught up.
    """

    findings: tuple[Defect, ...] = ()
    lineages: tuple[Attribution, ...] = ()
    missing: tuple[str, ...] = ()
    unsettled: tuple[Unsettled, ...] = ()
    agreement: dict[str, dict[str, int]]
    credits: Credits = Credits()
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
        if not fails:
            return self
        failing = (
            one.label
            for one in moved
            if not isinstance(one.view, FindingsView) or one.view.fails_on(fails[0])
        )
        labels = tuple(failing) or tuple(one.label for one in moved)
        message = (
            f"{', '.join(labels)} got worse after the merge, which would now be "
            f"{caught_up.verdict}, so `--fail-on {fails[0]}` fails. {advice}"
        )
        flags = (*self.flags, Flag("lineage_worsened", "warning", message))
        return replace(self, worsened=labels, fails_now=fails, flags=flags)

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
    doubts, dismissed = split_doubts(carried, history)
    recorded = Recorded(history.events)
    reports = with_code(_reports(reviews, judged_findings(history, carried)), recorded)
    defects, orphans, unsettled = merge_reports(reports, history)
    credits = merge_credits(lineages, defects, history)
    seen = {label: review.code for label, review in reviews.items()}
    missing = missing_of(history)
    root = _root_log(history.packet)
    if not missing and _has_unattributed_results(history, root, reviews.values()):
        missing = (_UNNAMED,)
    # A run that did nothing is UNKNOWN whatever its gates say, and so is what it adds here.
    counted = [review for review in reviews.values() if review.has_evidence or review.worst]
    view = ReviewMerge(
        run=history.run,
        kind="merge",
        state=history.life.state,
        iterations=sum(one.view.iterations for one in lineages),
        next=_next(lineages, defects),
        flags=(*orphans, *missing_flags(history, missing), *code_flags(defects, recorded)),
        code=replace(run_code(history, recorded), lineages=seen),
        findings=defects,
        unitemised={
            s: sum(review.unitemised[s] for review in reviews.values()) for s in SEVERITIES
        },
        has_evidence=any(review.has_evidence for review in reviews.values()),
        doubts=(*doubts, *(Doubt.of("incomplete", MISSING).in_lineage(name) for name in missing)),
        dismissed_doubts=dismissed,
        search_debt=tuple(sorted({debt for review in counted for debt in review.search_debt})),
        failed_gates=tuple(
            sorted({*failed_gates(root), *(g for one in counted for g in one.failed_gates)})
        ),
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


def _root_log(packet: Packet | None) -> Log:
    """What an imported fan-out wrote of itself: a closing row, a report and a registry."""
    if packet is None:
        return Log(kind="review")
    return replace(
        closing_log(packet) or Log(kind="review"),
        report=packet.files.get("review-report.md"),
        registry=next(filter(None, map(packet.files.get, REGISTRIES)), None),
    )


def _has_unattributed_results(
    history: History, root: Log, reviews: Collection[FindingsView]
) -> bool:
    """Whether a fan-out's own folder has narratives or a blocker that no lineage accounts for."""
    packet = history.packet
    if packet is None:
        return False
    logs = {
        history.run.removesuffix("/lineages"),
        *(f"{history.run}/{name}" for name in packet.files),
    }
    has_own_log = any(review.run in logs for review in reviews)
    if not has_own_log and narratives_in(packet):
        return True
    found = [finding for review in reviews for finding in review.findings]
    ever = {f.severity for f in found} | {step.severity for f in found for step in f.transitions}
    ever.update(s for review in reviews for s, count in review.unitemised.items() if count)
    closing = claim_of(replace(root, report=None, registry=None), {})
    gates = (*failed_gates(root), *(gate for review in reviews for gate in review.failed_gates))
    if closing and closing.verdict == "FAIL" and not gates and not ever - {"P2"}:
        return True
    claims = (closing, *(registry_claim(packet.files.get(name)) for name in REGISTRIES))
    claimed = [s for c in claims if c and c.counts for s in ("P0", "P1") if c.counts[s]]
    return bool(claimed) and min(claimed) < min(ever, default="P2")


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
        flags += verdict_flags(claim, as_claimed(view, claim.verdict, claim.source))
    if registry := registry_claim(root.registry):
        own = as_claimed(view, None, registry.source)
        flags += registry_flags(registry, own.active, own.unitemised)
    return replace(view, claimed_verdict=claim.verdict if claim else None, flags=flags)
