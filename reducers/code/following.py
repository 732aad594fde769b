"""Where cited lines are in a later version of their file."""

from collections.abc import Sequence

from msgspec.structs import replace

from loopledger.reducers.code.model import Code, Hunk
from loopledger.reducers.code.placing import CLIPPED, MASKED, FileText


def follow(origin: Code, path: str, text: FileText | None, hunks: Sequence[Hunk] | None) -> Code:
    """`origin` was found, and its file is now `text`, which differs from what it was.

    Without `hunks`, git no longer has the old version, and the recorded lines are looked for.
    """
    now = Code("found", path, text=origin.text)
    if origin.line is None:
        return replace(now, state="changed", reason="the file was edited")
    if text is None:
        return replace(now, state="unchecked", reason="the file can no longer be read as text")
    first, more = origin.line, (origin.end_line or origin.line) - origin.line
    if hunks is None:
        return _by_text(origin, now, text, more)
    shift, edit = 0, None
    for hunk in hunks:
        if hunk.old + hunk.removed <= first:
            shift += hunk.added - hunk.removed
        elif hunk.old <= first + more:
            edit = edit or hunk
    if edit is None:
        return replace(now, line=first + shift, end_line=first + shift + more)
    moved = [
        line
        for line in _copies(origin, text) or ()
        if any(hunk.new <= line and line + more < hunk.new + hunk.added for hunk in hunks)
    ]
    if len(moved) == 1:
        return replace(now, line=moved[0], end_line=moved[0] + more)
    near = max(1, min(first + shift, edit.new + max(edit.added - 1, 0), len(text.lines)))
    return replace(now, state="changed", line=near, reason="the lines were edited or removed")


def _by_text(origin: Code, now: Code, text: FileText, more: int) -> Code:
    copies = _copies(origin, text)
    if copies == []:
        return replace(now, state="changed", reason="the lines were edited or removed")
    if copies and len(copies) == 1:
        return replace(now, line=copies[0], end_line=copies[0] + more)
    reason = "this clone lacks the version that was cited, and its lines alone do not tell"
    return replace(now, state="unchecked", reason=reason)


def _copies(origin: Code, text: FileText) -> list[int] | None:
    """Each line at which the recorded lines stand, or None if they were not recorded whole."""
    recorded = origin.text or ""
    if not recorded.strip() or recorded.endswith(CLIPPED) or MASKED in recorded:
        return None
    lines = recorded.split("\n")
    return [
        index + 1
        for index, line in enumerate(text.lines)
        if line == lines[0] and text.lines[index : index + len(lines)] == lines
    ]
