"""The pieces of Markdown's syntax that the readers of several loops need."""

import re
from itertools import islice

_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")
_ESCAPE_OR_BAR = re.compile(r"\\.|\|")


def unescape(text: str) -> str:
    return "".join(_ESCAPED.split(text))


def is_rule(line: str) -> bool:
    """Whether this is a line of dashes, such as stands under a table's header."""
    return "-" in line and not line.strip("|-: \t")


def split_row(line: str, bars_max: int | None = None) -> list[str]:
    """The cells of a table's row, as written. The last holds whatever lies past `bars_max`."""
    line = line.strip()
    found = (match.start() for match in _ESCAPE_OR_BAR.finditer(line) if match[0] == "|")
    bars = list(islice(found, bars_max))
    cells = [line[start + 1 : end] for start, end in zip([-1, *bars], [*bars, None], strict=True)]
    return cells[not cells[0] : None if cells[-1] else -1]
