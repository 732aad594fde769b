"""Keeps the blockers of an answer that was not taken, as refusals that the review's reader weighs.

A refused P0 or P1 keeps a review from passing until it is recorded properly or dismissed.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from loopledger.driving import scans
from loopledger.driving.answers import Answer
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import RECORD, REFUSAL, Entry, Offered, Refusal
from loopledger.ledger.limits import check_entry
from loopledger.ledger.masking import mask
from loopledger.reducers.review.audit import UNTITLED
from loopledger.reducers.review.reading.vocabulary import severity_in

RULE = "output_not_taken"
# A refusal is itself a record of at most 1 MiB, and holds a narrative in base64.
_PIECE_BYTES_MAX = 256 << 10
_REACH_CHARS = 2000
_SEVERITY = re.compile(r"""["']severity\\?["']\s{0,9}:\s{0,9}\\?["']([\w -]{1,40})""")
_SARIF_ERROR = re.compile(
    r'"level"\s{0,9}:\s{0,9}"error"|"security-severity"\W{1,9}(?i:[789]|10|high|critical)'
)
_TEXTS = {
    key: re.compile(rf"""["']{key}["']\s{{0,9}}:\s{{0,9}}(["'])((?:\\.|(?!\1)[^\\\n]){{1,400}})""")
    for key in ("title", "file")
}


def loose_blockers(text: str) -> list[dict[str, str]]:
    """Each P0 or P1 in what looks like JSON, however broken, with the title and place beside it."""
    found = []
    for match in _SEVERITY.finditer(text):
        severity = severity_in(match[1])
        if severity and severity != "P2":
            before = text[max(match.start() - _REACH_CHARS, 0) : match.start()].rpartition("{")[2]
            after = text[match.start() : match.end() + _REACH_CHARS].partition("}")[0]
            # In a wrapper's string, every quote is escaped.
            near = (before + after).replace('\\"', '"') if "\\" in match[0] else before + after
            found.append({"severity": severity, "title": UNTITLED} | dict(_texts(near)))
    return found


def refusals_of_answer(answer: Answer, problem: str) -> list[Entry]:
    offers, loose = [], loose_blockers(answer.narrative)
    for data, record in {record.data: record for record in answer.records}.items():
        if is_offered := _can_be_offered(data):
            offers.append(Offered(RECORD, msgspec.Raw(data)))
        # An agent's own wrapper has a `type` too, and holds the record deep inside.
        is_read = record.type == "iteration" or record.fields.keys() & {"severity", "findings"}
        if not (is_offered and is_read):
            loose += loose_blockers(data.decode())
    narrative = mask(answer.narrative.encode())[0]
    for start in range(0, len(narrative), _PIECE_BYTES_MAX):
        piece = narrative[start : start + _PIECE_BYTES_MAX]
        offers.append(Offered(RECORD, msgspec.Raw(b'{"type":"iteration"}'), piece))
    return _refusals(problem, [*offers, *map(_listed, loose)])


def refusals_of_scan(text: str, problem: str) -> list[Entry]:
    scan = scans.read(text)
    blockers = [detail for detail in scans.details(scan) if detail["severity"] != "P2"]
    if not scan.finished and _SARIF_ERROR.search(text):
        blockers.append({"severity": "P1", "title": UNTITLED})
    return _refusals(problem, map(_listed, blockers))


def _texts(near: str) -> Iterator[tuple[str, str]]:
    for key, pattern in _TEXTS.items():
        if match := pattern.search(near):
            text = match[2]
            with suppress(ValueError):
                text = json.loads(f'"{text}"').encode().decode()
            yield key, text


def _can_be_offered(data: bytes) -> bool:
    try:
        check_entry(Entry(REFUSAL, b'{"offered":[{"data":%s}]}' % data))
    except BadInput:
        return False
    return len(data) <= _PIECE_BYTES_MAX


def _listed(finding: dict[str, Any]) -> Offered:
    keys = (key for key in ("severity", "title", "file", "rule") if key in finding)
    row = {"type": "iteration", "findingDetails": [{k: finding[k][:_REACH_CHARS] for k in keys}]}
    return Offered(RECORD, msgspec.Raw(msgspec.json.encode(row)))


def _refusals(problem: str, offers: Iterable[Offered]) -> list[Entry]:
    batches: list[list[Offered]] = []
    room = 0
    for offer in offers:
        size = len(msgspec.json.encode(offer))
        if size > room:
            batches.append([])
            room = 2 * _PIECE_BYTES_MAX
        batches[-1].append(offer)
        room -= size
    return [Entry.of(REFUSAL, Refusal(RULE, problem, batch)) for batch in batches]
