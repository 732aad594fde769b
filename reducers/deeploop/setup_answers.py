"""Reads the block of set-up answers that a prompt may carry.

PRE-BOUND SETUP ANSWERS:
  review_target: src/checkout  # a comment
  maxIterations: 5
"""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from loopledger.ledger.errors import BadInput

HEADING = "PRE-BOUND SETUP ANSWERS:"
_PAIR = re.compile(r"([A-Za-z_][\w.-]*+):(?:[ \t](.*))?")
_QUOTED = re.compile(r"""(?:"([^"]*+)"|'([^']*+)')\s*+(?:#.*)?""")


class Answer(NamedTuple):
    key: str
    value: str
    line: int


def read_answers(lines: Sequence[str], name: str, known: Container[str]) -> list[Answer]:
    """The block's answers, in order. `known` tells a misplaced key from the prompt's own prose."""
    headings = [n for n, line in enumerate(lines, 1) if _uncommented(line).upper() == HEADING]
    if not headings:
        raise BadInput(f"{name} has no line that reads {HEADING!r}")
    if len(headings) > 1:
        raise BadInput(
            f"{name}, line {headings[1]}: a second {HEADING!r} block (the first is at line "
            f"{headings[0]}); keep one"
        )
    answers: dict[str, Answer] = {}
    for answer in _block(lines, headings[0], name, known):
        if answer.key in answers:
            raise BadInput(
                f"{name}, line {answer.line}: {answer.key} is already given at line "
                f"{answers[answer.key].line}; keep one"
            )
        answers[answer.key] = answer
    return list(answers.values())


def _block(
    lines: Sequence[str], heading: int, name: str, known: Container[str]
) -> Iterator[Answer]:
    margin = _indent(lines[heading - 1])
    after_blank = False
    for number, line in enumerate(lines[heading:], heading + 1):
        text, indent = line.strip(), _indent(line)
        if not text or text.startswith("#"):
            after_blank = after_blank or not text
            continue
        pair, inside = _PAIR.fullmatch(text), len(indent) > len(margin)
        if pair and indent == margin + "  ":
            after_blank = False
            yield Answer(pair[1], _value(pair[2] or ""), number)
        elif text.partition(":")[0] in known or (
            inside and (not after_blank or _has_key(lines[number - 1 :], margin, known))
        ):
            raise BadInput(
                f"{name}, line {number}: expected `key: value`, indented by two spaces, but "
                f"found {line[:60]!r}"
            )
        else:
            return


def _has_key(rest: Sequence[str], margin: str, known: Container[str]) -> bool:
    """Whether a setting stands in these indented lines, and would be lost if they were prose."""
    indented = takewhile(lambda line: not line.strip() or len(_indent(line)) > len(margin), rest)
    return any(re.split(r"\W", line.strip(), maxsplit=1)[0] in known for line in indented)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _uncommented(text: str) -> str:
    """A `#` opens a comment only after a space, so that `C#` survives."""
    return re.split(r"(?:^|\s)#", text, maxsplit=1)[0].strip()


def _value(text: str) -> str:
    quoted = _QUOTED.fullmatch(text.strip())
    return (quoted[1] or quoted[2] or "") if quoted else _uncommented(text)
