"""Recomputes a research run, live or imported."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from loopledger.reducers.claims import imported, live
from loopledger.reducers.claims.dossier import Dossier
from loopledger.reducers.claims.grading import graded_claims
from loopledger.reducers.claims.model import Claim, ClaimsView, Dimension, RawSource
from loopledger.reducers.claims.recognise import KIND
from loopledger.reducers.claims.steering import next_step, stop_reason
from loopledger.reducers.history import History
from loopledger.reducers.view import Flag


def view(history: History) -> ClaimsView:
    dossier = imported.read(history.packets) if history.packets else live.read(history)
    claims, state = graded_claims(dossier), history.life.state
    counts = Counter(claim.dimension for claim in claims)
    at_rest = state in ("closed", "imported")
    return ClaimsView(
        run=history.run,
        kind=KIND,
        state=state,
        iterations=dossier.state.rounds,
        next=next_step(dossier, claims, state),
        flags=(*dossier.flags, *_claim_flags(claims, at_rest), *_run_flags(dossier)),
        question=dossier.question,
        date=dossier.date,
        precision=dossier.precision,
        loop_cap=dossier.loop_cap,
        stop_reason=stop_reason(dossier, claims),
        complete=dossier.complete,
        sources=tuple(dossier.sources.values()),
        claims=claims,
        conflicts=tuple(replace(c, open=dossier.is_open(c)) for c in dossier.conflicts.values()),
        dimensions=tuple(Dimension(n, s, counts[n]) for n, s in dossier.dimensions.items()),
        rounds=tuple(dossier.rounds),
        open_questions=tuple(dossier.open_questions),
    )


def _claim_flags(claims: tuple[Claim, ...], at_rest: bool) -> Iterator[Flag]:
    for claim in claims:
        if at_rest and claim.queued:
            message = f"claim {claim.id} is {', '.join(claim.review_for)}, and has no verdict"
            yield Flag("claim_unreviewed", "warning", message, (claim.source,))
        if claim.corroboration == "single-origin":
            message = f"the sources of claim {claim.id} have one origin, and do not corroborate it"
            yield Flag("single_origin", "note", message, (claim.source,))


def _run_flags(dossier: Dossier) -> Iterator[Flag]:
    for conflict in dossier.conflicts.values():
        if conflict.resolved_at and dossier.is_open(conflict):
            side = conflict.stronger or "every side"
            message = (
                f"{conflict.id} stays open: it was resolved, but review does not uphold {side}"
            )
            yield Flag("resolution_unfounded", "warning", message, (conflict.resolved_at,))
    by_url: dict[str, RawSource] = {}
    for source in dossier.sources.values():
        first = by_url.setdefault(source.url, source)
        if source.url and first is not source:
            message = f"{source.url} is stored twice, as {first.name} and {source.name}"
            yield Flag("source_refetched", "note", message, (first.source, source.source))
