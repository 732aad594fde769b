"""How each kind of view is drawn. `View.layout` names the module, which meets `Layout`."""

from importlib import import_module
from typing import Any, Protocol, cast

from projections.document import Document
from reducers.view import View


class Layout(Protocol):
    def summary(self, view: Any) -> Document:
        """What `status` shows."""

    def files(self, view: Any) -> dict[str, str]:
        """What `rebuild` writes, by relative path: a dashboard, and whatever else the kind has."""


def layout_of(view: View) -> Layout:
    return cast(Layout, import_module(f"{__name__}.{view.layout}"))
