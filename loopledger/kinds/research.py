"""Research that answers questions: live, or as packets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopledger.kinds.kind import Driver, Kind, Merger, Reader
from loopledger.kinds.packets import refresh_packet

if TYPE_CHECKING:
    from loopledger.projections.layouts import Layout
    from loopledger.recording.setup import SetupNames
    from loopledger.reducers.deeploop.live_rules import State
    from loopledger.reducers.history import History
    from loopledger.reducers.research.merge import ResearchMerge
    from loopledger.reducers.research.view import ResearchView
    from loopledger.reducers.rules import EventRules


def _rules() -> EventRules[State]:
    from loopledger.reducers.research.rules import RULES

    return RULES


def _view(history: History) -> ResearchView:
    from loopledger.reducers.research.view import view

    return view(history)


def _layout() -> Layout[ResearchView]:
    from loopledger.projections.layouts import Layout, research
    from loopledger.projections.site.kinds.research import plots

    return Layout(research.summary, research.files, "research.html", plots)


def _formats() -> list[Reader[ResearchView]]:
    from loopledger.reducers.deeploop.recognition import PacketFormat

    return [Reader(PacketFormat("research"), _view, _layout)]


def _driver() -> Driver[ResearchView]:
    from loopledger.driving.loops.deeploop import DeepLoop
    from loopledger.projections.briefs.research import brief

    return Driver(brief, DeepLoop)


def _merger() -> Merger[ResearchMerge]:
    from loopledger.reducers.research import merge

    return Merger(merge.merge, _merge_layout)


def _merge_layout() -> Layout[ResearchMerge]:
    from loopledger.projections.layouts import Layout, research_merge

    return Layout(research_merge.summary, research_merge.files, "research_merge.html")


def _setup() -> SetupNames:
    from loopledger.recording.packet_setup import RESEARCH

    return RESEARCH


KIND = Kind(
    "research",
    rules=_rules,
    formats=_formats,
    view=_view,
    layout=_layout,
    driver=_driver,
    merger=_merger,
    setup=_setup,
    after_write=refresh_packet,
)
