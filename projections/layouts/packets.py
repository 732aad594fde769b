"""The files of a review's or research run's packet, for code that serves both."""

from typing import Any

from loopledger.projections.layouts import research, research_registry, review, review_registry
from loopledger.reducers.research.view import ResearchView
from loopledger.reducers.review.view import ReviewView

PacketView = ReviewView | ResearchView


def files(view: PacketView) -> dict[str, str]:
    return review.files(view) if isinstance(view, ReviewView) else research.files(view)


def registry(view: PacketView) -> dict[str, Any]:
    if isinstance(view, ReviewView):
        return review_registry.registry(view)
    return research_registry.registry(view)


def updated_strategy(view: PacketView, existing: str | None) -> str:
    """The strategy file, with the ledger's sections brought up to date."""
    if isinstance(view, ReviewView):
        return review.updated_strategy(view, existing)
    return research.updated_strategy(view, existing)
