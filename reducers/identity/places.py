"""Where a finding is, and how near that is to another."""

from typing import NamedTuple

from loopledger.reducers.findings import Finding

NEAR_LINES = 10
# A longer range is a whole function or file, and stands only for the lines that open it.
_RANGE_LINES_MAX = 20
# A shorter line, such as `return None`, could stand anywhere.
_TELLING_CHARS_MIN = 16


class Place(NamedTuple):
    """The path is empty, and the lines are 0, where they are not known.

    Where the ledger saw the code, `version` is the file's blob, and `text` the first line cited.
    """

    path: tuple[str, ...]
    line: int
    end_line: int
    version: str = ""
    text: str = ""
    is_absolute: bool = False


def place_of(finding: Finding) -> Place:
    """As git resolved and followed it, or else as it is written."""
    code = finding.code
    if code is None or not code.path or code.is_false:
        return _place(finding.file, finding.line, finding.end_line)
    lines = (code.line, code.end_line) if code.line else (finding.line, finding.end_line)
    text = (code.text or "").partition("\n")[0].strip() if code.line else ""
    return _place(code.path, *lines)._replace(
        version=code.blob or "", text=text if len(text) >= _TELLING_CHARS_MIN else ""
    )


def _place(file: str | None, line: int | None, end: int | None) -> Place:
    line = line or 0
    more = min(max((end or 0) - line, 0), _RANGE_LINES_MAX) if line else 0
    return Place(path_of(file), line, line + more, is_absolute=is_absolute(file or ""))


def path_of(file: str | None) -> tuple[str, ...]:
    return tuple(s for s in (file or "").replace("\\", "/").split("/") if s not in ("", "."))


def is_absolute(file: str) -> bool:
    return file.startswith("/") or file[1:3] == ":/"


def in_one_file(a: Place, b: Place) -> bool:
    """A path that git did not resolve may be the end of the other."""
    if a.path == b.path:
        return bool(a.path)
    depth = min(len(a.path), len(b.path))
    is_partial = depth > 0 and not min(a, b, key=lambda place: len(place.path)).version
    return is_partial and a.path[-depth:] == b.path[-depth:]


def lines_apart(a: Place, b: Place) -> int | None:
    """0 only for places that start on one line. None unless both are lines of one file."""
    if not (a.line and b.line and in_one_file(a, b)):
        return None
    if a.version != b.version and a.text and a.text == b.text:
        return 0  # An edit moved the line.
    return 0 if a.line == b.line else max(1, a.line - b.end_line, b.line - a.end_line)
