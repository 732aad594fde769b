"""How views are drawn: in a terminal, as files, and as a page."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from loopledger.projections.document import Document
from loopledger.reducers.history import History
from loopledger.reducers.view import View

if TYPE_CHECKING:
    from loopledger.projections.site.plots import Plot

V = TypeVar("V", bound=View, contravariant=True)


class Layout(msgspec.Struct, Generic[V], frozen=True):
    """`summary` is what `status` shows, and `files` what `rebuild` writes, by relative path.

    `template` is the run's page, under `site/templates/kinds/`. The default shows the summary.
    """

    summary: Callable[[V], Document]
    files: Callable[[V], dict[str, str]]
    template: str = "generic.html"
    plots: "Callable[[V], list[Plot]] | None" = None


class Reading(msgspec.Struct, frozen=True):
    """`moved_on` names the lineages of a merge that have events after their pins.

    `retracted` has the runs of those that are retracted now, which no merge takes in again.
    """

    history: History
    view: View
    layout: Callable[[], Layout[Any]]
    moved_on: tuple[str, ...] = ()
    retracted: tuple[str, ...] = ()
