"""Keeps the blockers of an answer that was not taken, as refusals that the review's reader weighs.

A refused P0 or P1 keeps a review from passing until it is recorded properly or dismissed.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from ledger.errors import BadInput
from ledger.events import RECORD, REFUSAL, Entry, Offered, Refusal
from ledger.limits import check_entry
from ledger.masking import mask
from loopledger._drive import scans
from loopledger._drive.answers import Answer
from loopledger._live import entry_of
from reducers.review.reading.vocabulary import severity_in

RULE = "output_not_taken"
_UNTITLED = "A finding in output that could not be read"
# A refusal is itself a record of at most 1 MiB, and holds a narrative in base64.
_PIECE_BYTES_MAX = 512 << 10
_FINDINGS_PER_PIECE = 50
_REACH_CHARS = 2000
_SEVERITY = re.compile(r"""["']severity\\?["']\s{0,9}:\s{0,9}\\?["']([\w -]{1,40})""")
_SARIF_ERROR = re.compile(r'"level"\s{0,9}:\s{0,9}"error"|"security-severity"\W{1,9}(?:9|10)')
_TEXTS = {
    key: re.compile(rf"""["']{key}["']\s{{0,9}}:\s{{0,9}}(["'])((?:\\.|(?!\1)[^\\\n]){{1,400}})""")
    for key in ("title", "file")
}


def loose_blockers(text: str) -> list[dict[str, str]]:
    """Each P0 or P1 in what looks like JSON, however broken, with the title and place beside it."""
    found = []
    for match in _SEVERITY.finditer(text):
        rating = severity_in(match[1])
        if rating and rating[0] != "P2":
            before = text[max(match.start() - _REACH_CHARS, 0) : match.start()].rpartition("{")[2]
            after = text[match.start() : match.end() + _REACH_CHARS].partition("}")[0]
            found.append({"severity": rating[0], "title": _UNTITLED} | dict(_texts(before + after)))
    return found


def refusals_of_answer(answer: Answer, problem: str) -> list[Entry]:
    refusals, loose = [], loose_blockers(answer.narrative)
    for record in answer.records:
        try:
            check_entry(Entry(RECORD, record.data))
            check_entry(refusal := _refusal(problem, record.data))
        except BadInput:
            loose += loose_blockers(record.data.decode())
        else:
            refusals.append(refusal)
    told = mask(answer.narrative.encode())[0]
    for start in range(0, len(told), _PIECE_BYTES_MAX):
        piece = told[start : start + _PIECE_BYTES_MAX]
        refusals.append(_refusal(problem, b'{"type":"iteration"}', piece))
    return refusals + _listing(problem, loose)


def refusals_of_scan(text: str, problem: str) -> list[Entry]:
    scan = scans.read(text)
    blockers = [detail for detail in scans.details(scan) if detail["severity"] != "P2"]
    if not scan.finished and _SARIF_ERROR.search(text):
        blockers.append({"severity": "P1", "title": _UNTITLED})
    return _listing(problem, blockers)


def _texts(near: str) -> Iterator[tuple[str, str]]:
    for key, pattern in _TEXTS.items():
        if match := pattern.search(near):
            text = match[2]
            with suppress(ValueError):
                text = json.loads(f'"{text}"').encode().decode()
            yield key, text


def _listing(problem: str, findings: Iterable[dict[str, Any]]) -> list[Entry]:
    kept = ("severity", "title", "file")
    brief = [{key: one[key][:_REACH_CHARS] for key in kept if key in one} for one in findings]
    pieces = (brief[n : n + _FINDINGS_PER_PIECE] for n in range(0, len(brief), _FINDINGS_PER_PIECE))
    rows = ({"type": "iteration", "findingDetails": piece} for piece in pieces)
    return [_refusal(problem, msgspec.json.encode(row)) for row in rows]


def _refusal(problem: str, data: bytes, body: bytes = b"") -> Entry:
    return entry_of(REFUSAL, Refusal(RULE, problem, [Offered(RECORD, msgspec.Raw(data), body)]))
