"""The parts of a comparison. They are scripts, since a page opened from disk may not fetch."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from loopledger.projections.document import cell_text
from loopledger.projections.layouts import Reading
from loopledger.projections.output import folder_name
from loopledger.projections.site.kinds.experiment import score
from loopledger.projections.text import json_text, printable
from loopledger.reducers.experiment.model import ExperimentView

_NESTED = ("next", "active", "unitemised", "verdicts", "settings")
_OMITTED = ("run", "advice")


def changes_script(html: str) -> str:
    return f"window.loopledgerChanges({json_text(html, -1)});\n"


def side_script(reading: Reading, html: str) -> str:
    """One run's half. The page joins two halves, so no pair needs a file."""
    view = reading.view
    status = msgspec.to_builtins(view.status())
    status |= {"changed since the merge": reading.moved_on, "audit flags": len(view.flags)}
    side = {
        "slug": folder_name(view.run),
        "name": printable(view.run),
        "facts": list(_facts(status)),
        "html": html,
        "score": score(view) if isinstance(view, ExperimentView) and not view.is_until else None,
    }
    return f"window.loopledgerSide({json_text(side, -1)});\n"


def _facts(status: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in status.items():
        label = prefix + key.replace("_", " ")
        if isinstance(value, dict) and key in _NESTED:
            yield from _facts(value, f"{label}: ")
        elif isinstance(value, float):
            yield label, f"{value:.7g}"
        elif isinstance(value, str | int) and key not in _OMITTED:
            yield label, printable(cell_text(value))
        elif value and isinstance(value, list | tuple) and all(type(v) is str for v in value):
            yield label, printable(", ".join(value))
