"""How an input format tells its files from others."""

from collections.abc import Callable
from typing import Protocol

import msgspec

from loopledger.reducers.sources import Packet


class Probe(msgspec.Struct, frozen=True):
    """A file met during an import. `named` says that the user pointed at this very file."""

    name: str
    folder: str
    named: bool
    head: Callable[[], bytes]


class Found(msgspec.Struct, frozen=True):
    """A format's answer to a probe: this file is the log of a run.

    With `whole_folder` the run is every file in and below the log's folder. `beside` names
    more files, relative to that folder, that belong to the run where they exist.
    """

    whole_folder: bool
    beside: tuple[str, ...] = ()


class Recognition(Protocol):
    """Met by each `recognise.py`, and by the formats that are objects."""

    def recognise(self, probe: Probe) -> Found | None:
        """Whether this file on disk is the log of a run."""

    def reads(self, packet: Packet) -> bool:
        """Whether these recorded files are in this format. The first to say yes reads them."""
