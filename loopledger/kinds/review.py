"""Code reviews: live, as packets, as a plain report, or as a scanner's SARIF log."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopledger.kinds.kind import Driver, Kind, Merger, Observer, Reader
from loopledger.kinds.packets import refresh_packet

if TYPE_CHECKING:
    from loopledger.projections.layouts import Layout
    from loopledger.recording.setup import SetupNames
    from loopledger.reducers.deeploop.live_rules import State
    from loopledger.reducers.findings import FindingsView
    from loopledger.reducers.history import History
    from loopledger.reducers.review.merge import ReviewMerge
    from loopledger.reducers.review.view import ReviewView
    from loopledger.reducers.rules import EventRules
    from loopledger.reducers.sarif.view import ScanView


def _rules() -> EventRules[State]:
    from loopledger.reducers.review.rules import RULES

    return RULES


def _view(history: History) -> ReviewView:
    from loopledger.reducers.review.view import view

    return view(history)


def _layout() -> Layout[ReviewView]:
    from loopledger.projections.layouts import Layout, review
    from loopledger.projections.site.kinds.review import plots

    return Layout(review.summary, review.files, "review.html", plots)


def _formats() -> list[Reader[ReviewView] | Reader[ScanView] | Reader[FindingsView]]:
    from loopledger.reducers.deeploop.recognition import PacketFormat
    from loopledger.reducers.review import report
    from loopledger.reducers.sarif import recognise as sarif

    return [
        Reader(PacketFormat("review"), _view, _layout),
        Reader(sarif, _scan_view, _scan_layout),
        Reader(report, report.view, _report_layout, last_resort=True),
    ]


def _report_layout() -> Layout[FindingsView]:
    from loopledger.projections.layouts import Layout, report

    return Layout(report.summary, report.files, "report.html")


def _scan_view(history: History) -> ScanView:
    from loopledger.reducers.sarif.view import view

    return view(history)


def _scan_layout() -> Layout[ScanView]:
    from loopledger.projections.layouts import Layout, scan

    return Layout(scan.summary, scan.files, "scan.html")


def _driver() -> Driver[ReviewView]:
    from loopledger.driving.loops.review import ReviewLoop
    from loopledger.projections.briefs.review import brief

    return Driver(brief, ReviewLoop)


def _merger() -> Merger[ReviewMerge]:
    from loopledger.reducers.review import merge

    return Merger(merge.merge, _merge_layout)


def _merge_layout() -> Layout[ReviewMerge]:
    from loopledger.projections.layouts import Layout, review_merge

    return Layout(review_merge.summary, review_merge.files, "review_merge.html")


def _setup() -> SetupNames:
    from loopledger.recording.packet_setup import REVIEW

    return REVIEW


def _observer() -> Observer:
    from loopledger.recording import ties

    return ties


KIND = Kind(
    "review",
    rules=_rules,
    formats=_formats,
    view=_view,
    layout=_layout,
    driver=_driver,
    merger=_merger,
    setup=_setup,
    observer=_observer,
    after_write=refresh_packet,
)
