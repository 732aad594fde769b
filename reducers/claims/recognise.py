"""A research folder is known by its findings ledger, whatever the folder is called."""

from loopledger.reducers.formats import Found, Probe
from loopledger.reducers.sources import Packet

LEDGER = "findings-ledger.md"


def recognise(probe: Probe) -> Found | None:
    if probe.name.lower() != LEDGER:
        return None
    # Other tools use this file name too, for tables that point into no stored source.
    expected = probe.named or probe.folder.lower().startswith("deep-research-")
    if expected or any(map(_is_header, probe.head().lower().splitlines())):
        return Found(whole_folder=True)
    return None


def _is_header(line: bytes) -> bool:
    return b"|" in line and b"claim" in line and b"pointer" in line


def reads(packet: Packet) -> bool:
    return packet.log.lower() == LEDGER
