"""Decides whether the research is over, and which records are wanted next."""

from collections.abc import Sequence
from typing import Literal

from loopledger.reducers.claims.facts import ClaimsFacts
from loopledger.reducers.claims.model import Claim, review_queue
from loopledger.reducers.view import Next
from loopledger.reducers.wording import listed

_NAMES_SHOWN = 20

_FETCH = (
    'Store each text as {"type":"source","name":"raw/DIMENSION-N.md","url":"…","text":"…"} and '
    'each finding as {"type":"claim","id":"…","claim":"…","pointer":"raw/DIMENSION-N.md#L1-2",'
    '"quote":"…","dimension":"…"}, with "load_bearing":true where the answer rests on it.'
)
_REVIEW = (
    'Try to refute each from the stored lines, and record {"type":"verdict","claim":"ID",'
    '"verdict":"…","pointer":"raw/NAME#L1-2","confidence":"…"}. The verdicts are Supported, '
    "Partially supported, Unsupported and Uncertain."
)


def stop_reason(
    facts: ClaimsFacts, claims: tuple[Claim, ...]
) -> Literal["saturation", "loop_cap"] | None:
    if facts.progress == "mid_round":
        return None
    if claims and facts.complete and not _against_saturation(facts, claims):
        return "saturation"
    at_cap = facts.loop_cap is not None and facts.state.rounds > facts.loop_cap
    return "loop_cap" if at_cap else None


def _against_saturation(facts: ClaimsFacts, claims: tuple[Claim, ...]) -> tuple[str, ...]:
    reasons = {
        "new_ground": facts.progress == "adding",
        "unexplored_dimension": "new" in facts.dimensions.values(),
        "contested_claim": any(claim.in_dispute for claim in claims),
    }
    return tuple(reason for reason, holds in reasons.items() if holds)


def next_step(facts: ClaimsFacts, claims: tuple[Claim, ...], state: str) -> Next:
    stop, queue = stop_reason(facts, claims), review_queue(claims)
    if state == "closed":
        return Next("stop", stop or "closed", advice="The run is closed.")
    if state == "paused":
        return Next("blocked", "paused", ("paused",), "Go on with `loopledger resume`.")
    if not facts.complete:
        advice = "Fix the lines that `loopledger audit` names, and import the folder again."
        return Next("blocked", "unreadable_rows", ("unreadable_rows",), advice)
    if queue:
        named = _first_few([f"{claim.id} ({claim.citations[0].pointer})" for claim in queue])
        advice = f"Review {named}. {'' if facts.imported else _REVIEW}"
        return Next("continue", "review", ("review_queue",), advice.strip())
    if stop:
        why = "The research is saturated" if stop == "saturation" else "The loop cap is reached"
        return Next("stop", stop, advice=f"{why}. `loopledger rebuild` writes the report.")
    return _next_round(facts, claims)


def _next_round(facts: ClaimsFacts, claims: tuple[Claim, ...]) -> Next:
    number, leads = facts.state.rounds + 1, _leads(facts, claims)
    blocked_by = _against_saturation(facts, claims)
    reason = "expand" if claims else "explore"
    if facts.imported:
        return Next("continue", reason, blocked_by, " ".join(leads) or "Research is under way.")
    end = f'nd the round with {{"type":"round","round":{number}}}.'
    if facts.progress == "mid_round" and claims and claims[-1].round == number:
        more = ["If there is more to find, record it first.", *leads]
        return Next("continue", "end_round", blocked_by, " ".join([f"E{end}", *more]))
    look = "Look for what earlier rounds missed." if claims else "Search for sources."
    steps = [*(leads or [look]), _FETCH, f"Then, or if nothing is found, e{end}"]
    return Next("continue", reason, blocked_by, " ".join(steps))


def _leads(facts: ClaimsFacts, claims: tuple[Claim, ...]) -> list[str]:
    """What calls for another round."""
    unexplored = [name for name, state in facts.dimensions.items() if state == "new"]
    weak = [c.id for c in claims if c.load_bearing and c.verdict in ("Unsupported", "Uncertain")]
    disputed = [claim.id for claim in claims if claim.in_dispute]
    conflicts = [one.id for one in facts.conflicts.values() if facts.is_open(one)]
    give_up = ', or give one up with {"type":"dimension","name":"…","dead_end":true}'
    leads = {
        f"Explore {_first_few(unexplored)}{'' if facts.imported else give_up}.": unexplored,
        f"Find better evidence on load-bearing {_first_few(weak)}.": weak,
        f"Seek a decisive verdict on contested {_first_few(disputed)}.": disputed,
        f"Once review upholds a side of {_first_few(conflicts)}, record "
        '{"type":"resolution","conflict":"ID","stronger":"CLAIM","reason":"…"}.': conflicts,
    }
    return [lead for lead, subjects in leads.items() if subjects]


def _first_few(names: Sequence[str]) -> str:
    return listed(names, len(names), _NAMES_SHOWN)
