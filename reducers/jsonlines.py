"""JSON and JSON Lines as models write them: whatever can be read is, and the rest is named."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from loopledger.ledger.limits import RECORD_DEPTH_MAX, is_too_deep
from loopledger.reducers.sources import SourceFile

_BLANK = re.compile(r"[\s,\ufeff]*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class ParsedObject(msgspec.Struct, frozen=True):
    """An object that starts on `line`.

    `problem` says what was wrong there. With `fields` None, the line could not be read at all.
    """

    line: int
    fields: dict[str, Any] | None
    problem: str | None = None


def read_rows(file: SourceFile) -> Iterator[ParsedObject]:
    """Every object in a file of JSON Lines, of pretty-printed objects, or of one array."""
    if not file.is_text:
        yield ParsedObject(1, None, "the file is not UTF-8 text; save it as UTF-8")
        return
    lines = file.lines
    number = 0
    while number < len(lines):
        text, span = lines[number], 1
        if text.rstrip() in ("{", "[", "[{"):
            span = _document_span(lines, number)
            text = "\n".join(lines[number : number + span])
        rows = list(parse_objects(text, number + 1))
        if span > 1 and rows and rows[0].fields is None:
            # Whole rows may stand inside the broken document: go on with its next line.
            rows, span = rows[:1], 1
        yield from rows
        number += span


def _document_span(lines: list[str], first: int) -> int:
    """Lines up to the closing bracket in the margin, as pretty-printers write it."""
    for last in range(first + 1, len(lines)):
        if lines[last].startswith(("}", "]")) and not lines[last].rstrip().endswith((",", "{")):
            return last - first + 1
        if lines[last].rstrip() == lines[first].rstrip():
            return last - first
    return len(lines) - first


def parse_objects(text: str, line: int = 1) -> Iterator[ParsedObject]:
    """The objects in `text`, which starts on `line`. Stops at the first that is broken."""
    repeated: list[str] = []

    def build(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        return fields if len(fields) == len(pairs) else _keep_repeats(pairs, repeated)

    decoder = json.JSONDecoder(
        object_pairs_hook=build, parse_constant=lambda _: None, parse_float=_finite, strict=False
    )
    position, problem = _skip_blank(text, 0), None
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            yield ParsedObject(
                line, None, f"not JSON: {getattr(error, 'msg', 'a value is too large')}"
            )
            return
        written = text[position:end]
        if written.count("{") + written.count("[") > RECORD_DEPTH_MAX and is_too_deep(value):
            yield ParsedObject(line, None, f"nested more than {RECORD_DEPTH_MAX} levels deep")
            return
        if _SURROGATE_ESCAPE.search(written):  # Half a pair could never be printed or stored.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        if repeated:
            problem = f"the key {repeated[0]!a} is given twice"
            repeated.clear()
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                yield ParsedObject(line, item, problem)
            else:
                yield ParsedObject(line, None, "not a JSON object")
        following = _skip_blank(text, end)
        line += text.count("\n", position, following)
        problem = None if "\n" in text[end:following] else "two JSON values share one line"
        position = following


def _keep_repeats(pairs: list[tuple[str, Any]], repeated: list[str]) -> dict[str, Any]:
    """The last value wins, as everywhere, but lists are joined: either may hold a finding."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        earlier = fields.get(key, value)
        if earlier != value:
            repeated.append(key)
        both_lists = isinstance(earlier, list) and isinstance(value, list)
        fields[key] = earlier + value if both_lists and earlier != value else value
    return fields


def _finite(text: str) -> float | None:
    value = float(text)
    return value if math.isfinite(value) else None


def _skip_blank(text: str, position: int) -> int:
    blank = _BLANK.match(text, position)
    return blank.end() if blank else position
