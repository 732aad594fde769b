"""Finds the packets of research runs."""

from typing import Final

from ledger.protocol import Found, Probe
from reducers.deeploop import recognition
from reducers.sources import Packet

KIND: Final = "research"


def recognise(probe: Probe) -> Found | None:
    return recognition.recognise(probe, KIND)


def reads(packet: Packet) -> bool:
    return recognition.kind_of(packet) == KIND
