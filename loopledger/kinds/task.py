"""Task trees: live, or as a checkpoint file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopledger.kinds.kind import Driver, Kind, Observer, Reader

if TYPE_CHECKING:
    from loopledger.projections.layouts import Layout
    from loopledger.reducers.history import History
    from loopledger.reducers.rules import EventRules
    from loopledger.reducers.task.model import TaskView
    from loopledger.reducers.task.state import State


def _rules() -> EventRules[State]:
    from loopledger.reducers.task import rules

    return rules


def _view(history: History) -> TaskView:
    from loopledger.reducers.task.view import view

    return view(history)


def _layout() -> Layout[TaskView]:
    from loopledger.projections.layouts import Layout, task

    return Layout(task.summary, task.files, "task.html")


def _formats() -> list[Reader[TaskView]]:
    from loopledger.reducers.task import recognise

    return [Reader(recognise, _view, _layout)]


def _driver() -> Driver[TaskView]:
    from loopledger.driving.loops.task import TaskLoop
    from loopledger.projections.briefs.task import brief

    return Driver(brief, TaskLoop)


def _observer() -> Observer:
    from loopledger.measuring.tasks import CheckObserver

    return CheckObserver()


KIND = Kind(
    "task",
    rules=_rules,
    formats=_formats,
    view=_view,
    layout=_layout,
    driver=_driver,
    observer=_observer,
    needs_format_2=lambda settings: bool(settings.get("check")),
)
