"""Recomputes each claim's verdict, grade and need for review."""

from collections.abc import Mapping

from msgspec.structs import replace

from loopledger.reducers.claims import model
from loopledger.reducers.claims.facts import ClaimsFacts, evidenced_verdict, in_dispute
from loopledger.reducers.claims.origins import origins


def graded_claims(facts: ClaimsFacts) -> tuple[model.Claim, ...]:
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
            kind=model.tagged_kind((*claim.tags, (stored and stored.kind) or "")),
            corroboration=corroboration,
            review_for=_review_for(claim, corroboration, claim.id in sides),
            in_dispute=in_dispute(claim, opposed),
        )
        graded.append(replace(claim, grade=_grade(claim, claim.id in outweighed)))
    return tuple(graded)


def _corroboration(
    claim: model.Claim, origin_of: Mapping[str, object], imported: bool
) -> model.Corroboration:
    names = {one.name for one in claim.citations if one.name and not one.problem}
    if len(names) > 1:
        # A row gives only its first source's address, so the others may seem more apart than is so.
        admitted = imported and model.SINGLE_SOURCE in claim.tags
        independent = len({origin_of[name] for name in names}) > 1 and not admitted
        return "corroborated" if independent else "single-origin"
    # A ledger row has room for one pointer, so only its tag says that there was no other.
    return "unstated" if imported and model.SINGLE_SOURCE not in claim.tags else "single-source"


def _review_for(
    claim: model.Claim, corroboration: model.Corroboration, in_conflict: bool
) -> tuple[str, ...]:
    reasons = {
        model.LOAD_BEARING: claim.load_bearing,
        "contested": in_conflict or model.CONTESTED in claim.tags,
        model.SURPRISING: model.SURPRISING in claim.tags,
        model.SINGLE_SOURCE: corroboration == "single-source" or model.SINGLE_SOURCE in claim.tags,
        "single-origin": corroboration == "single-origin",
        "dangling": any(citation.problem for citation in claim.citations),
    }
    return tuple(reason for reason, holds in reasons.items() if holds)


def _grade(claim: model.Claim, outweighed: bool) -> model.Grade:
    """Established takes a Supported verdict, and a primary or an independent second source."""
    if claim.in_dispute or outweighed:
        return "active debate"
    well_founded = claim.kind == "primary" or claim.corroboration == "corroborated"
    return "established" if claim.verdict == "Supported" and well_founded else "speculation"
