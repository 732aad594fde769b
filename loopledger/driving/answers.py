"""Splits what an executor printed into records and a narrative.

A record is a JSON object with a `type`. It starts a line, or else has a type that the loop takes.
One inside a sentence is only quoted. The rest is the narrative.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec

from loopledger.ledger.errors import BadInput

_BROKEN_OBJECTS_MAX = 200
_NEARBY_CHARS = 200
_OPENING = re.compile(r"""\{\s{0,200}["']""")
_TYPE = re.compile(r"""["']type["']\s{0,9}:\s{0,9}["'](\w{1,40})""")
_LINE_START = re.compile(r"(?:\A|\n)[ \t\[,]*\Z")
_MARKUP = re.compile(r"```\w{0,9}|</?\w{1,40}>|\x1b\[[\d;]{0,20}m")
_WORD = re.compile(r"[^\W_]")
_CLAUSE_END = re.compile(r"[:.!：。][\W_]*\Z")
_EXAMPLE = re.compile(
    r"(?i)(?:\b(?:would \w+|for example|e\.g\.|such as|like(?: this)?)"
    r"|(?:\A|[.!] )(?:for example|if\b(?=[^.!]*\bwould))[^.!]*):[\s`]*\Z"
)
# It also announces what stands on the next line.
_EXAMPLE_LABEL = re.compile(
    r"(?im)(?:^|[.!] |\ban |\bfor )[*# ]{0,6}example(?: record| output| answer)?\**:[*`\s]*\Z"
)
_FENCE_BELOW = re.compile(r"\A\s{0,9}(?=```[ ,])")
_RATED = re.compile(r'"severity"|"P[012]"\s*:\s*"?[1-9]', re.IGNORECASE)
# The `type` of a package.json or a JSON Schema that a review quotes.
_DATA_TYPES = ("module", "commonjs", "object", "array", "string")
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


class _Object(msgspec.Struct, frozen=True):
    start: int
    end: int
    fields: dict[str, Any]


def read_answer(printed: bytes, types: Collection[str]) -> Answer:
    text = printed.decode("utf-8-sig", errors="replace")
    objects, problem = [], None
    position = broken = 0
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
        objects.append(_Object(start, position, fields))
    typed = [
        (one, quoted)
        for one, quoted in _with_quoting(text, objects)
        if "type" in one.fields
        and (str(one.fields["type"]) in types or (_may_be_meant(text, one) and not quoted))
    ]
    chosen = [one for one, quoted in typed if not quoted]
    # An example is passed over only if it is plainly one, and no finding goes with it.
    if any(
        quoted
        and (not chosen or _starts_line(text, one) or _RATED.search(text, one.start, one.end))
        for one, quoted in typed
    ):
        problem = problem or "a record is quoted or an example; put it on a line of its own"
        chosen = [one for one, _ in typed]
    records = [PrintedRecord(text[one.start : one.end].encode(), one.fields) for one in chosen]
    edges = [0, *(edge for one in chosen for edge in (one.start, one.end)), len(text)]
    prose = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    if _PLACEHOLDER in text:
        problem = "the output is not UTF-8 text"
    elif not records:
        problem = problem or "the output holds no record: a JSON object with a `type`"
    return Answer(text, records, _narrative(prose), problem)


def _may_be_meant(text: str, one: _Object) -> bool:
    return _starts_line(text, one) and one.fields["type"] not in _DATA_TYPES


def _starts_line(text: str, one: _Object) -> bool:
    return bool(_LINE_START.search(text, max(one.start - _NEARBY_CHARS, 0), one.start))


def _with_quoting(text: str, objects: Sequence[_Object]) -> Iterator[tuple[_Object, bool]]:
    """Each object, and whether it is quoted. Those side by side on a line are judged as one."""
    first = taken = 0
    for index, one in enumerate(objects, 1):
        gap = text[one.end : objects[index].start if index < len(objects) else None]
        after, line_break, _ = _FENCE_BELOW.sub("", gap).partition("\n")
        has_prose_after = bool(_WORD.search(_MARKUP.sub("", after)))
        if has_prose_after or line_break or index == len(objects):
            before = _MARKUP.sub("", text[taken : objects[first].start])
            quoted = has_prose_after or _leads_into_quote(before)
            yield from ((each, quoted) for each in objects[first:index])
            first, taken = index, one.end


def _leads_into_quote(text: str) -> bool:
    """A block quote, or a sentence that has not ended or gives an example. Not "Here it is:"."""
    before = text.rpartition("\n")[2].strip()
    near = before[-_NEARBY_CHARS:]
    goes_on = not _CLAUSE_END.search(near) or _EXAMPLE.search(near)
    in_sentence = any(map(str.isalpha, before)) and bool(goes_on)
    return before.startswith(">") or in_sentence or bool(_EXAMPLE_LABEL.search(text[-60:]))


def _narrative(pieces: list[str]) -> str:
    text = _EMPTY_FENCE.sub("", _PLACEHOLDER.join(pieces)).replace(_PLACEHOLDER, "").strip()
    return f"{text}\n" if re.search(r"\w", text) else ""


def record_types(schema: dict[str, Any]) -> frozenset[str]:
    """The tags of a union's JSON Schema."""
    return frozenset(schema["discriminator"]["mapping"])
