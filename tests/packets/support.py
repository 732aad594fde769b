"""Builders for packets, in memory and on disk."""

import json

import loopledger
from loopledger.reducers.deeploop.audit import log_flags
from loopledger.reducers.deeploop.log import read_packet
from loopledger.reducers.history import History
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.research.reading import read_research
from loopledger.reducers.sources import Packet, SourceFile
from tests.support import jsonl

REVIEW_LOG = "deep-review-state.jsonl"
RESEARCH_LOG = "deep-research-state.jsonl"
CLOSING = {"type": "event", "event": "synthesis_complete"}


def row(number, **fields):
    return {"type": "iteration", "iteration": number, "status": "complete"} | fields


def finding(id, severity, title, file="shop/cart.py:3"):
    return {"id": id, "severity": severity, "title": title, "file": file}


def content_of(value):
    """A list is JSON Lines, a dict is JSON, and text is itself."""
    if isinstance(value, list):
        value = jsonl(*value)
    elif isinstance(value, dict):
        value = json.dumps(value, indent=2)
    return value.encode() if isinstance(value, str) else value


def packet_of(rows, files=None, log=REVIEW_LOG):
    everything = ({log: rows} if log else {}) | (files or {})
    recorded = {p: SourceFile.unrecorded(p, content_of(v)) for p, v in sorted(everything.items())}
    return Packet("/packet", log, recorded)


def log_of(rows, files=None, log=REVIEW_LOG):
    return read_packet(packet_of(rows, files, log))


def flags_of(code, rows, files=None):
    return [flag for flag in log_flags(log_of(rows, files)) if flag.code == code]


def research_of(rows, files=None):
    packet = packet_of(rows, files, RESEARCH_LOG)
    return read_research(History("run", Life(), [], [], [packet], None), read_packet(packet))


def imported(ledger, folder):
    """Import a folder that holds one run, and return its status."""
    (run,) = loopledger.import_paths(ledger, folder)["runs"]
    return loopledger.read(ledger, run["run"]).status()


def codes(ledger, run):
    return {entry["code"] for entry in loopledger.audit(ledger, run)}
