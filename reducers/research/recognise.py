"""Finds the packets of research runs."""

from typing import Final

from loopledger.reducers.deeploop import recognition
from loopledger.reducers.formats import Found, Probe
from loopledger.reducers.sources import Packet

KIND: Final = "research"


def recognise(probe: Probe) -> Found | None:
    return recognition.recognise(probe, KIND)


def reads(packet: Packet) -> bool:
    return recognition.kind_of(packet) == KIND
