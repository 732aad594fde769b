"""Recomputes a research run, live or imported."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from loopledger.reducers.claims import imported, live
from loopledger.reducers.claims.facts import ClaimsFacts
from loopledger.reducers.claims.grading import graded_claims
from loopledger.reducers.claims.model import Claim, ClaimsView, Dimension, RawSource
from loopledger.reducers.claims.steering import next_step, stop_reason
from loopledger.reducers.history import History
from loopledger.reducers.view import Flag


def view(history: History) -> ClaimsView:
    facts = imported.read(history.packets) if history.packets else live.read(history)
    claims, state = graded_claims(facts), history.life.state
    counts = Counter(claim.dimension for claim in claims)
    is_finished = state in ("closed", "imported")
    return ClaimsView(
        run=history.run,
        kind="claims",
        state=state,
        iterations=facts.state.rounds,
        next=next_step(facts, claims, state),
        flags=(*facts.flags, *_claim_flags(claims, is_finished), *_run_flags(facts)),
        question=facts.question,
        date=facts.date,
        precision=facts.precision,
        loop_cap=facts.loop_cap,
        stop_reason=stop_reason(facts, claims),
        complete=facts.complete,
        sources=tuple(facts.sources.values()),
        claims=claims,
        conflicts=tuple(replace(c, open=facts.is_open(c)) for c in facts.conflicts.values()),
        dimensions=tuple(Dimension(n, s, counts[n]) for n, s in facts.dimensions.items()),
        rounds=tuple(facts.rounds),
        open_questions=tuple(facts.open_questions),
    )


def _claim_flags(claims: tuple[Claim, ...], is_finished: bool) -> Iterator[Flag]:
    for claim in claims:
        if is_finished and claim.queued:
            message = f"claim {claim.id} is {', '.join(claim.review_for)}, and has no verdict"
            yield Flag("claim_unreviewed", "warning", message, (claim.source,))
        if claim.corroboration == "single-origin":
            message = f"the sources of claim {claim.id} have one origin, and do not corroborate it"
            yield Flag("single_origin", "note", message, (claim.source,))


def _run_flags(facts: ClaimsFacts) -> Iterator[Flag]:
    for conflict in facts.conflicts.values():
        if conflict.resolved_at and facts.is_open(conflict):
            side = conflict.stronger or "every side"
            message = (
                f"{conflict.id} stays open: it was resolved, but review does not uphold {side}"
            )
            yield Flag("resolution_unfounded", "warning", message, (conflict.resolved_at,))
    by_url: dict[str, RawSource] = {}
    for source in facts.sources.values():
        first = by_url.setdefault(source.url, source)
        if source.url and first is not source:
            message = f"{source.url} is stored twice, as {first.name} and {source.name}"
            yield Flag("source_refetched", "note", message, (first.source, source.source))
