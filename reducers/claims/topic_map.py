"""Reads `topic-map.md` into `ClaimsFacts`."""

import re
from typing import cast

from loopledger.reducers.claims.checks import check_round
from loopledger.reducers.claims.facts import ClaimsFacts
from loopledger.reducers.claims.model import DimensionState
from loopledger.reducers.markdown import scan, unescape
from loopledger.reducers.sources import SourceFile

_GAP = r"[\s*_`:=]{1,8}"
_DATE = re.compile(rf"\bdate{_GAP}([^\s|·;*`][^|·;*`]{{0,40}})", re.IGNORECASE)
_NEXT_FIELD = re.compile(r"\b(?:temporal|precision|loop|rounds)\b", re.IGNORECASE)
_PRECISION = re.compile(rf"precision{_GAP}(day|week|month|year)", re.IGNORECASE)
_CAP = re.compile(rf"\bloop[ _-]cap{_GAP}([0-9]{{1,6}})", re.IGNORECASE)
_ROUNDS = re.compile(rf"\b(rounds|loop){_GAP}([0-9]{{1,6}})", re.IGNORECASE)
_STATE = re.compile(r"[`*]{0,2}\[(new|open|saturated|dead[ -]end)\][`*]{0,2}", re.I | re.ASCII)
_HEADING = re.compile(r"#|\W{0,4}(?:open questions|dimensions)", re.IGNORECASE)


def read_topic_map(file: SourceFile, facts: ClaimsFacts) -> None:
    titled, heading = False, ""
    for line in scan(file.lines, read_code=True):
        text, is_item = line.content, line.kind == "item"
        if line.marker == "#" and not titled:
            facts.question, titled = unescape(line.text[1:].strip()), True
        elif not is_item and _HEADING.match(line.raw):
            heading = text.lower()
        elif is_item and "question" in heading:
            facts.open_questions.append(unescape(text))
        elif is_item and (state := _STATE.search(text)):
            name = text[state.end() :] if state.start() == 0 else text[: state.start()]
            name = facts.add_dimension(unescape(name.partition(" — ")[0].strip(" *`:–—")))
            facts.dimensions[name] = cast(DimensionState, state[1].lower().replace(" ", "-"))
        elif (
            line.kind == "text" and line.indent < 2 and facts.dimensions and "dimension" in heading
        ):
            heading = ""
        elif is_item and "dimension" in heading and line.indent < 2 and not _is_setting(text):
            facts.complete = False
            problem = "it has none of the states [new], [open], [saturated] and [dead-end]"
            message = f"{file.path}:{line.number} was not read: {problem}"
            facts.flag("malformed_line", "warning", message, file.source(line.number))
        elif not facts.dimensions:
            _read_settings(line.text, facts)
            _check_cap(facts, file, line.number, line.text)


def _is_setting(line: str) -> bool:
    return any(pattern.match(line.lstrip("*")) for pattern in (_DATE, _NEXT_FIELD))


def _read_settings(line: str, facts: ClaimsFacts) -> None:
    if date := _DATE.search(line):
        facts.date = unescape(_NEXT_FIELD.split(date[1])[0].strip(" ,.-–—")) or None
    if precision := _PRECISION.search(line):
        facts.precision = precision[1].lower()
    if cap := _CAP.search(line):
        facts.loop_cap = int(cap[1])
    if rounds := _ROUNDS.search(line):  # `loop` counts follow-ups, which come after the first pass.
        facts.state.rounds = int(rounds[2]) + (rounds[1].lower() == "loop")


def _check_cap(facts: ClaimsFacts, file: SourceFile, number: int, line: str) -> None:
    if facts.loop_cap is None or not (_CAP.search(line) or _ROUNDS.search(line)):
        return
    if breach := check_round(facts.state.rounds, facts.loop_cap):
        facts.flag(breach.rule, "warning", breach.message, file.source(number))
