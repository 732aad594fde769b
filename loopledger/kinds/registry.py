"""Finds the loops: a subpackage of `reducers` is one if it has the modules of `reducers.loop`."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from loopledger import reducers
from loopledger.ledger.errors import BadInput
from loopledger.ledger.protocol import Found, Probe

if TYPE_CHECKING:
    from loopledger.reducers.loop import LoopRules, Merger, Reader, Recognition
    from loopledger.reducers.sources import Packet

# Files that no loop knows, such as a lineage that left no log, read as a review: it is UNKNOWN.
FALLBACK = "review"


@cache
def _having(module: str) -> tuple[str, ...]:
    folders = Path(reducers.__file__).parent.iterdir()
    found = (f for f in folders if (f / f"{module}.py").is_file() or (f / module).is_dir())
    return tuple(sorted(folder.name for folder in found))


def _module(loop: str, module: str) -> Any:
    if loop not in _having(module):
        raise BadInput(f"there is no kind {loop!r}; the kinds are {', '.join(_having(module))}")
    return import_module(f"loopledger.reducers.{loop}.{module}")


@cache
def rules_of(kind: str) -> "LoopRules":
    return cast("LoopRules", _module(kind, "rules"))


def reader_of(loop: str) -> "Reader":
    return cast("Reader", _module(loop, "view"))


def merger_of(kind: str) -> "Merger | None":
    return cast("Merger", _module(kind, "merge")) if kind in _having("merge") else None


@cache
def _recognitions() -> "dict[str, Recognition]":
    return {loop: _module(loop, "recognise") for loop in _having("recognise")}


def recognise(probe: Probe) -> Found | None:
    return next(filter(None, (r.recognise(probe) for r in _recognitions().values())), None)


def loop_that_reads(packet: "Packet") -> str:
    return next((loop for loop, r in _recognitions().items() if r.reads(packet)), FALLBACK)


def kind_of(packet: "Packet") -> str:
    recognition = _recognitions().get(loop_that_reads(packet))
    return recognition.KIND if recognition else FALLBACK
