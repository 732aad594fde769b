from typing import Any

from loopledger.projections.briefs import Brief, latest
from loopledger.reducers.claims.model import Claim, ClaimsView

_WORK = (
    "Research `question`, one step, as `next.advice` says. Store the text of each source as you "
    "fetched it, and claim only what its lines say. Judge a claim in the `review_queue` by its "
    "stored `lines` alone. Names under `sources` and ids under `claims` are taken."
)
_ANSWER = "Give the records that `next.advice` asks for, each source before the claims on it."


def brief(view: ClaimsView) -> Brief:
    facts = {
        "question": view.question,
        "date": view.date,
        "round": view.iterations + 1,
        "dimensions": view.dimensions,
        "open_questions": view.open_questions,
        "review_queue": list(map(_queued, view.queue)),
        "open_conflicts": [{"id": c.id, "claims": c.claims} for c in view.conflicts if c.open],
        "sources": latest([{"name": one.name, "url": one.url} for one in view.sources]),
        "claims": latest(
            [{"id": c.id, "claim": c.text, "verdict": c.verdict} for c in view.claims]
        ),
    }
    return Brief(work=_WORK, answer=_ANSWER, facts=facts)


def _queued(claim: Claim) -> dict[str, Any]:
    cited = claim.citations[0]
    return {"id": claim.id, "claim": claim.text, "pointer": cited.pointer, "lines": cited.lines}
