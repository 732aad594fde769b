"""Reads packets that are held in memory."""

from loopledger.reducers.deeploop.log import read_packet
from loopledger.reducers.findings import count_active
from loopledger.reducers.history import History
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.review.reading.review import read_review
from loopledger.reducers.sources import Packet, SourceFile
from tests.support import jsonl

LOG = "deep-review-state.jsonl"


def row(number, **fields):
    return {"type": "iteration", "iteration": number, "status": "complete", **fields}


def counts(p0=0, p1=0, p2=0):
    return {"P0": p0, "P1": p1, "P2": p2}


def files_of(*narratives, rows=None, **others):
    rows = [row(n + 1) for n in range(len(narratives))] if rows is None else rows
    files = {f"iterations/iteration-{n:03}.md": text for n, text in enumerate(narratives, 1)}
    return {LOG: jsonl(*rows)} | files | others


def read(*narratives, rows=None, **others):
    files = {
        path: SourceFile.unrecorded(path, text if isinstance(text, bytes) else text.encode())
        for path, text in files_of(*narratives, rows=rows, **others).items()
    }
    packet = Packet("review", LOG, files)
    return read_review(History("r", Life(), [], [], [packet], None), read_packet(packet))


def active(reading):
    return tuple(count_active(reading.findings).values())


def unitemised(reading):
    return tuple(reading.unitemised.values())


def codes(reading):
    return {flag.code for flag in reading.flags}
