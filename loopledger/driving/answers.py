"""Splits what an executor printed into records and a narrative.

A record is a JSON object with a `type`. It starts a line, or else has a type that the loop takes.
The rest is the narrative.
"""

import json
import re
from collections.abc import Collection
from typing import Any

import msgspec

from loopledger.ledger.errors import BadInput

_BROKEN_OBJECTS_MAX = 200
_NEARBY_CHARS = 200
_OPENING = re.compile(r"""\{\s{0,200}["']""")
_TYPE = re.compile(r"""["']type["']\s{0,9}:\s{0,9}["'](\w{1,40})""")
_LINE_START = re.compile(r"(?:\A|\n)[ \t\[,]*\Z")
# Stands where a record was cut out, so output that holds one is refused.
_PLACEHOLDER = "\0"
_EMPTY_FENCE = re.compile(r"```\w{0,9}[\s\[]{0,99}\0[\s\0,\]]{0,9999}```")
_decode = json.JSONDecoder().raw_decode


class PrintedRecord(msgspec.Struct, frozen=True):
    """A record as it was printed, and as it reads."""

    data: bytes
    fields: dict[str, Any]

    @property
    def type(self) -> str:
        return str(self.fields["type"])


class Answer(msgspec.Struct, frozen=True):
    """`problem` says why the answer cannot be taken, however good its other records are."""

    text: str
    records: list[PrintedRecord]
    narrative: str
    problem: str | None

    def of_type(self, *types: str) -> list[PrintedRecord]:
        return [record for record in self.records if record.type in types]

    def only(self, type: str) -> PrintedRecord:
        given = self.of_type(type)
        if len(given) != 1:
            raise BadInput(f"one `{type}` record is wanted, and the output holds {len(given)}")
        return given[0]


def read_answer(printed: bytes, types: Collection[str]) -> Answer:
    text = printed.decode("utf-8-sig", errors="replace")
    records, prose, problem = [], [], None
    position = taken = broken = 0
    while opening := _OPENING.search(text, position):
        start = opening.start()
        try:
            fields, position = _decode(text, start)
        except (ValueError, RecursionError) as error:
            position, broken = max(getattr(error, "pos", 0), start + 1), broken + 1
            rest = text[position : position + _NEARBY_CHARS].partition("{")[0]
            if any(type in types for type in _TYPE.findall(text[start:position] + rest)):
                problem = problem or f"a record is not valid JSON: {error}"
            if broken > _BROKEN_OBJECTS_MAX:
                problem = problem or f"over {_BROKEN_OBJECTS_MAX} JSON objects are broken"
                break
            continue
        starts_line = _LINE_START.search(text, max(start - _NEARBY_CHARS, 0), start)
        if "type" in fields and (starts_line or str(fields["type"]) in types):
            records.append(PrintedRecord(text[start:position].encode(), fields))
            prose.append(text[taken:start])
            taken = position
    if _PLACEHOLDER in text:
        problem = "the output is not UTF-8 text"
    elif not records:
        problem = problem or "the output holds no record: a JSON object with a `type`"
    return Answer(text, records, _narrative([*prose, text[taken:]]), problem)


def _narrative(pieces: list[str]) -> str:
    text = _EMPTY_FENCE.sub("", _PLACEHOLDER.join(pieces)).replace(_PLACEHOLDER, "").strip()
    return f"{text}\n" if re.search(r"\w", text) else ""


def record_types(schema: dict[str, Any]) -> frozenset[str]:
    """The tags of a union's JSON Schema."""
    return frozenset(schema["discriminator"]["mapping"])
