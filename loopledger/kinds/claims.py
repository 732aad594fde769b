"""Research whose every claim cites a stored source: live, or as a folder."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopledger.kinds.kind import Driver, Kind, Reader

if TYPE_CHECKING:
    from loopledger.projections.layouts import Layout
    from loopledger.reducers.claims.model import ClaimsView
    from loopledger.reducers.claims.rules import State
    from loopledger.reducers.history import History
    from loopledger.reducers.rules import EventRules


def _rules() -> EventRules[State]:
    from loopledger.reducers.claims import rules

    return rules


def _view(history: History) -> ClaimsView:
    from loopledger.reducers.claims.view import view

    return view(history)


def _layout() -> Layout[ClaimsView]:
    from loopledger.projections.layouts import Layout, claims

    return Layout(claims.summary, claims.files, "claims.html")


def _formats() -> list[Reader[ClaimsView]]:
    from loopledger.reducers.claims import recognise

    return [Reader(recognise, _view, _layout)]


def _driver() -> Driver[ClaimsView]:
    from loopledger.driving.loops.claims import ClaimsLoop
    from loopledger.projections.briefs.claims import brief

    return Driver(brief, ClaimsLoop)


KIND = Kind("claims", rules=_rules, formats=_formats, view=_view, layout=_layout, driver=_driver)
