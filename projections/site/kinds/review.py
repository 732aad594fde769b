"""A review's convergence, and its findings over time."""

from loopledger.projections.site.kinds.steps import convergence, counts, points
from loopledger.projections.site.plots import Plot, Series, Shape
from loopledger.reducers.deeploop.convergence import is_evidence
from loopledger.reducers.findings import Severity, counts_text
from loopledger.reducers.review.view import ReviewView

_SHAPES: dict[Severity, Shape] = {"P2": "ring", "P1": "triangle", "P0": "square"}


def plots(view: ReviewView) -> list[Plot]:
    steps = view.steps
    sound = points("ratio", ((s.number, s.ratio) for s in steps if is_evidence(s.status)))
    claimed = points("claimed", ((s.number, s.claimed_ratio) for s in steps))
    others = points("ratio", ((s.number, s.ratio) for s in steps if not is_evidence(s.status)))
    ratios = [
        Series("recomputed", "accent", sound, "dot", "solid"),
        Series("claimed", "muted", claimed, "diamond", "dotted"),
        Series("not evidence", "bad", others, "cross"),
    ]
    active = [
        Series(p, p.lower(), points(p, ((s.number, s.active[p]) for s in steps)), shape, "solid")
        for p, shape in _SHAPES.items()
    ]
    now = counts_text(view.active)
    title = "Active findings after each iteration"
    if unlisted := sum(view.unitemised.values()):
        title += f", without the {unlisted:,} that are not listed"
    return [
        convergence("Convergence: share of findings that are new", ratios, view.policy.threshold),
        counts(title, f"Now {now}.", active),
    ]
