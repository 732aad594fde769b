"""The next focus of a research packet, which spec-driven-loops hands to the next iteration."""

from loopledger.projections.layouts.research_registry import nodes
from loopledger.reducers.deeploop.upstream_frontier import active_node
from loopledger.reducers.deeploop.upstream_steering import blocked_stop_advice, divergence
from loopledger.reducers.research.reading.narrative import outline
from loopledger.reducers.research.view import ResearchView
from loopledger.reducers.sources import SourceFile


def next_focus(view: ResearchView) -> str:
    """A live run is steered by the ledger's advice alone."""
    log = view.log
    if log.live:
        return view.next.advice
    node = active_node(nodes(view))
    newest = log.narratives[max(log.narratives)] if log.narratives else ()
    choices = (
        blocked_stop_advice(log),
        divergence(log)["currentFocus"],
        f"Frontier node {node.id} (depth {node.depth}): {node.question}" if node else "",
        *map(_recommendation, reversed(newest)),
    )
    return next(filter(None, choices), view.next.advice)


def _recommendation(narrative: SourceFile) -> str:
    pending, said = [(outline(narrative), False)], list[str]()
    while pending:
        part, inside = pending.pop()
        inside = inside or "next focus" in part.title.lower()
        said += (line.content for line in part.body if inside and line.content)
        pending += [(child, inside) for child in reversed(part.children)]
    return " ".join(said)
