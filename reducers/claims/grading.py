"""Recomputes each claim's verdict, grade and need for review."""

from collections.abc import Mapping

from msgspec.structs import replace

from loopledger.reducers.claims.facts import ClaimsFacts, evidenced_verdict, in_dispute
from loopledger.reducers.claims.model import (
    CONTESTED,
    LOAD_BEARING,
    SINGLE_SOURCE,
    SURPRISING,
    Claim,
    Corroboration,
    Grade,
    tagged_kind,
)
from loopledger.reducers.claims.origins import origins


def graded_claims(facts: ClaimsFacts) -> tuple[Claim, ...]:
    origin_of, opposed = origins(facts.sources.values()), facts.in_open_conflict()
    conflicts = facts.conflicts.values()
    sides = {id for conflict in conflicts for id in conflict.claims}
    outweighed = {id for c in conflicts if c.stronger for id in c.claims if id != c.stronger}
    graded = []
    for claim in facts.claims.values():
        corroboration = _corroboration(claim, origin_of, facts.imported)
        verdict = evidenced_verdict(claim)
        stored = facts.sources.get(claim.citations[0].name or "")
        claim = replace(
            claim,
            verdict="Uncertain" if claim.id in opposed and verdict != "Unsupported" else verdict,
            kind=tagged_kind((*claim.tags, (stored and stored.kind) or "")),
            corroboration=corroboration,
            review_for=_review_for(claim, corroboration, claim.id in sides),
            in_dispute=in_dispute(claim, opposed),
        )
        graded.append(replace(claim, grade=_grade(claim, claim.id in outweighed)))
    return tuple(graded)


def _corroboration(claim: Claim, origin_of: Mapping[str, object], imported: bool) -> Corroboration:
    names = {one.name for one in claim.citations if one.name and not one.problem}
    if len(names) > 1:
        # A row gives only its first source's address, so the others may seem more apart than is so.
        admitted = imported and SINGLE_SOURCE in claim.tags
        independent = len({origin_of[name] for name in names}) > 1 and not admitted
        return "corroborated" if independent else "single-origin"
    # A ledger row has room for one pointer, so only its tag says that there was no other.
    return "unstated" if imported and SINGLE_SOURCE not in claim.tags else "single-source"


def _review_for(claim: Claim, corroboration: Corroboration, in_conflict: bool) -> tuple[str, ...]:
    reasons = {
        LOAD_BEARING: claim.load_bearing,
        "contested": in_conflict or CONTESTED in claim.tags,
        SURPRISING: SURPRISING in claim.tags,
        SINGLE_SOURCE: corroboration == "single-source" or SINGLE_SOURCE in claim.tags,
        "single-origin": corroboration == "single-origin",
        "dangling": any(citation.problem for citation in claim.citations),
    }
    return tuple(reason for reason, holds in reasons.items() if holds)


def _grade(claim: Claim, outweighed: bool) -> Grade:
    """Established takes a Supported verdict, and a primary or an independent second source."""
    if claim.in_dispute or outweighed:
        return "active debate"
    well_founded = claim.kind == "primary" or claim.corroboration == "corroborated"
    return "established" if claim.verdict == "Supported" and well_founded else "speculation"
