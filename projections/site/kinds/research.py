"""A research run's convergence, and what it has answered and found over time."""

from bisect import bisect_right

from loopledger.projections.site.kinds.steps import convergence, counts, points
from loopledger.projections.site.plots import Plot, Series
from loopledger.reducers.deeploop.convergence import is_evidence
from loopledger.reducers.research.view import ResearchView


def plots(view: ResearchView) -> list[Plot]:
    steps = view.steps
    sound = points("ratio", ((s.number, s.ratio) for s in steps if is_evidence(s.status)))
    others = points("ratio", ((s.number, s.ratio or 0) for s in steps if not is_evidence(s.status)))
    ratios = [
        Series("as the run reports it", "accent", sound, "dot", "solid"),
        Series("not evidence", "bad", others, "cross"),
    ]
    dated = sorted(finding.iteration or 0 for finding in view.reading.key_findings)
    found = points("findings", ((s.number, bisect_right(dated, s.number)) for s in steps))
    answered = points("answered", ((s.number, s.answered) for s in steps))
    progress = [Series("key findings", "accent", found, "dot", "solid")]
    if view.reading.tracked:
        progress.append(Series("questions answered", "good", answered, "square", "solid"))
    return [
        convergence("Convergence: share of information that is new", ratios, view.policy.threshold),
        counts("Findings and answers so far", f"{view.headline()}.", progress),
    ]
