"""Where a finding is, and how near that is to another."""

from typing import NamedTuple

from loopledger.reducers.findings import Finding

NEAR_LINES = 10
# A longer range is a whole function or file, and stands only for the lines that open it.
_RANGE_LINES_MAX = 20


class Place(NamedTuple):
    """The path is empty, and the lines are 0, where they are not known."""

    path: tuple[str, ...]
    line: int
    end_line: int


def place_of(finding: Finding) -> Place:
    line = finding.line or 0
    more = min(max((finding.end_line or 0) - line, 0), _RANGE_LINES_MAX) if line else 0
    return Place(path_of(finding.file), line, line + more)


def path_of(file: str | None) -> tuple[str, ...]:
    return tuple(s for s in (file or "").replace("\\", "/").split("/") if s not in ("", "."))


def in_one_file(a: Place, b: Place) -> bool:
    """One path may be the end of the other."""
    if a.path == b.path:
        return bool(a.path)
    depth = min(len(a.path), len(b.path))
    return depth > 0 and a.path[-depth:] == b.path[-depth:]


def lines_apart(a: Place, b: Place) -> int | None:
    """0 only for places that start on one line. None unless both are lines of one file."""
    if not (a.line and b.line and in_one_file(a, b)):
        return None
    return 0 if a.line == b.line else max(1, a.line - b.end_line, b.line - a.end_line)
