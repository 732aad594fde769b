"""Experiments that improve a metric: live, or as a log of results."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopledger.kinds.kind import Driver, Kind, Merger, Reader

if TYPE_CHECKING:
    from loopledger.projections.layouts import Layout
    from loopledger.reducers.experiment.merge import Leaderboard
    from loopledger.reducers.experiment.model import ExperimentView
    from loopledger.reducers.experiment.rules import State
    from loopledger.reducers.history import History
    from loopledger.reducers.rules import EventRules


def _rules() -> EventRules[State]:
    from loopledger.reducers.experiment import rules

    return rules


def _view(history: History) -> ExperimentView:
    from loopledger.reducers.experiment.view import view

    return view(history)


def _layout() -> Layout[ExperimentView]:
    from loopledger.projections.layouts import Layout, experiment
    from loopledger.projections.site.kinds.experiment import plots

    return Layout(experiment.summary, experiment.files, "experiment.html", plots)


def _formats() -> list[Reader[ExperimentView]]:
    from loopledger.reducers.experiment import recognise

    return [Reader(recognise, _view, _layout)]


def _driver() -> Driver[ExperimentView]:
    from loopledger.driving.loops.experiment import ExperimentLoop
    from loopledger.projections.briefs.experiment import brief

    return Driver(brief, ExperimentLoop)


def _merger() -> Merger[Leaderboard]:
    from loopledger.reducers.experiment import merge

    return Merger(merge.merge, _merge_layout, merge.check)


def _merge_layout() -> Layout[Leaderboard]:
    from loopledger.projections.layouts import Layout, experiment_merge

    return Layout(experiment_merge.summary, experiment_merge.files, "experiment_merge.html")


KIND = Kind(
    "experiment",
    rules=_rules,
    formats=_formats,
    view=_view,
    layout=_layout,
    driver=_driver,
    merger=_merger,
    needs_format_2=lambda settings: settings.get("keep_policy") == "until",
)
