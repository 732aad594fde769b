"""What an imported fan-out wrote of itself, held against what its lineages found."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from loopledger.reducers.deeploop.fanout_root import closing_log
from loopledger.reducers.deeploop.files import narratives_in
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.wording import place
from loopledger.reducers.doubts import Doubt
from loopledger.reducers.findings import SEVERITIES, Counts, Finding, FindingsView
from loopledger.reducers.history import History
from loopledger.reducers.review.reading.accounts import Accounts, document_doubts, row_doubts
from loopledger.reducers.review.reading.claims import REGISTRIES, Claim, claim_of, registry_claim
from loopledger.reducers.review.reading.disputes import Stage
from loopledger.reducers.review.reading.doubts import no_result
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.gates import failed_gates
from loopledger.reducers.review.reading.index import FindingIndex
from loopledger.reducers.review.reading.mention import Mention, Strength
from loopledger.reducers.review.reading.steps import Documents, read
from loopledger.reducers.review.reading.tracked import Tracked
from loopledger.reducers.rulings import unruled
from loopledger.reducers.sources import Packet, Source


def root_log(packet: Packet | None) -> Log:
    """Its closing row, its report and its registry."""
    if packet is None:
        return Log(kind="review")
    return replace(
        closing_log(packet) or Log(kind="review"),
        report=packet.files.get("review-report.md"),
        registry=next(filter(None, map(packet.files.get, REGISTRIES)), None),
    )


def has_unattributed_results(
    history: History, root: Log, reviews: Collection[FindingsView]
) -> bool:
    """Whether its own folder has narratives, or a blocker of a severity that no lineage had."""
    packet = history.packet
    if packet is None:
        return False
    if not _has_own_run(history, reviews) and narratives_in(packet):
        return True
    found = [finding for review in reviews for finding in review.findings]
    ever = {f.severity for f in found} | {step.severity for f in found for step in f.transitions}
    ever.update(s for review in reviews for s, count in review.unitemised.items() if count)
    closing = None if _was_run_again(reviews) else _closing(root)  # It is then only a doubt.
    claims = (closing, *(registry_claim(packet.files.get(name)) for name in REGISTRIES))
    claimed = [s for c in claims if c and c.counts for s in ("P0", "P1") if c.counts[s]]
    return bool(claimed) and min(claimed) < min(ever, default="P2")


def root_doubts(
    history: History, latest: Log, reviews: Collection[FindingsView]
) -> Iterator[Doubt]:
    """The alarm over its report and closing log.

    An edit withdraws nothing, so earlier versions count, until a lineage begins a new generation.
    """
    if _has_own_run(history, reviews):
        return
    if _was_run_again(reviews):
        roots = [replace(latest, rows=(latest.closing,) if latest.closing else ())]
    else:
        roots = [*map(root_log, history.packets[:-1]), latest]
    if not any(root.rows or root.report for root in roots):
        return
    accounts = Accounts(_as_folded(reviews), _is_gated(roots[-1], reviews))
    documents: Documents = {}
    for root in roots:
        last = root is roots[-1]
        if root.report and root.report.is_text:
            stage = Stage.REPORT if last else Stage.UNKNOWN
            yield from document_doubts(read(root.report, documents), accounts, "run", last, stage)
        elif root.report and last:
            yield no_result(root.report)
        for row in root.rows:
            yield from row_doubts(row, accounts, last and row is root.closing)
        if (closing := _closing(root)) and closing.counts:
            yield from _overcounted(closing.counts, closing.source, accounts)


def _overcounted(counts: Counts, at: Source, accounts: Accounts) -> Iterator[Doubt]:
    counted = 0
    for severity in SEVERITIES[:2]:
        counted += counts[severity]
        if counted > accounts.had(severity):
            said = f"counts {counted} open at {severity} or worse, more than the lineages reported"
            yield Doubt.of("passage", f"{place(at)} {said}", at, about=said)
            return


def _as_folded(reviews: Collection[FindingsView]) -> Folded:
    """The lineages' findings as they left them, since the root knew of no later ruling."""
    folded = Folded(FindingIndex(exact=True))
    for review in reviews:
        for finding in map(unruled, review.findings):
            folded.ever[finding.worst_ever] += 1
            folded.active[finding.severity] += finding.status == "active"
            if finding.worst_ever != "P2":
                folded.index.add(_tracked(finding))
        folded.missing = {s: count + review.unitemised[s] for s, count in folded.missing.items()}
    return folded


def _tracked(finding: Finding) -> Tracked:
    alias, source = next(iter(finding.aliases), None), finding.sources[0]
    first = Mention(source=source, strength=Strength.STRONG, alias=alias, title=finding.title)
    steps = list(finding.transitions)
    return Tracked(first, finding.severity, 0, status=finding.status, transitions=steps)


def _was_run_again(reviews: Collection[FindingsView]) -> bool:
    return any(getattr(review, "generation", 1) > 1 for review in reviews)


def _has_own_run(history: History, reviews: Collection[FindingsView]) -> bool:
    """Whether a log in its folder is a lineage, which reads that folder itself."""
    names = history.packet.files if history.packet else ()
    runs = {history.run.removesuffix("/lineages"), *(f"{history.run}/{name}" for name in names)}
    return any(review.run in runs for review in reviews)


def _closing(root: Log) -> Claim | None:
    return claim_of(replace(root, report=None, registry=None), {})


def _is_gated(root: Log, reviews: Collection[FindingsView]) -> bool:
    return bool(failed_gates(root)) or any(review.failed_gates for review in reviews)
