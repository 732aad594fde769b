"""How each kind of view is drawn. `View.layout` names the module, which meets `Layout`."""

from importlib import import_module
from typing import Any, Protocol, cast

from loopledger.projections.document import Document
from loopledger.reducers.view import View


class Layout(Protocol):
    def summary(self, view: Any) -> Document:
        """What `status` shows."""

    def files(self, view: Any) -> dict[str, str]:
        """What `rebuild` writes, by relative path: a dashboard, and whatever else the kind has."""


class PacketLayout(Layout, Protocol):
    """The layouts of reviews and research, whose files skilled-agent-harness's workflows read."""

    def registry(self, view: Any) -> dict[str, Any]:
        """The findings registry."""

    def updated_strategy(self, view: Any, existing: str | None) -> str:
        """The strategy file, with the ledger's sections brought up to date."""


def layout_of(view: View) -> Layout:
    return cast(Layout, import_module(f"{__name__}.{view.layout}"))


def packet_layout_of(view: View) -> PacketLayout:
    return cast(PacketLayout, layout_of(view))
