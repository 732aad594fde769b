"""The strategy file, which a person and the ledger write together.

The ledger owns what stands between `<!-- ANCHOR:id -->` and `<!-- /ANCHOR:id -->` for the ids that
it fills. Every other character stays. A section whose anchors are missing or broken is added at
the end, since nobody can tell where the person's text would begin.
"""

import re
from collections.abc import Iterator, Sequence

from loopledger.projections import markdown
from loopledger.projections.document import Section
from loopledger.reducers.markdown import code_blocks, scan_line

_MARKER = re.compile(r"<!-- *(/?)ANCHOR: *([\w-]+) *-->")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
# People also put questions here by hand, and one that the ledger has not seen must survive.
_SHARED_ANCHOR = "key-questions"


def update(existing: str | None, title: str, sections: Sequence[Section]) -> str:
    """`existing` with these anchored sections brought up to date, or a new file."""
    text = existing or (
        f"# {markdown.escape(title)}\n\n"
        "Sections between ANCHOR comments are rewritten from the ledger. Write anywhere else.\n"
    )
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = _LINE.findall(text)
    owned = {section.anchor: section for section in sections}
    parts, done, seen = [], 0, set()
    for anchor, first, last in _spans(lines):
        if anchor in owned:
            body = _body(owned[anchor], lines[first + 1 : last])
            parts += [*lines[done : first + 1], *(line + newline for line in body)]
            done = last
            seen.add(anchor)
    text = "".join([*parts, *lines[done:]])
    for section in sections:
        if section.anchor not in seen:
            added = markdown.render_blocks([section]).replace("\n", newline)
            text += newline * (1 if text.endswith("\n") else 2) + added + newline
    return text


def _spans(lines: list[str]) -> Iterator[tuple[str, int, int]]:
    """Each pair of anchors with no other marker between them, and the lines that they stand on."""
    quoted = {number for block in code_blocks(lines).items() for number in range(*block)}
    opened = None
    for number, line in enumerate(lines):
        if number in quoted or "ANCHOR" not in line:
            continue
        marker = _MARKER.fullmatch(line.strip().lstrip("\ufeff"))
        if marker and marker[1] and opened and opened[0] == marker[2]:
            yield marker[2], opened[1], number
        if _MARKER.search(line.replace("\\<", "")):
            opened = (marker[2], number) if marker and not marker[1] else None


def _body(section: Section, before: list[str]) -> list[str]:
    body = markdown.render_blocks([section]).split("\n")[1:-1]
    if section.anchor != _SHARED_ANCHOR:
        return body
    known = set(map(_question, body)) | {None}
    return [*body, *(line.rstrip("\r\n") for line in before if _question(line) not in known)]


def _question(line: str) -> str | None:
    box = scan_line(line).checkbox
    return "".join(filter(str.isalnum, box[1])).casefold() if box else None
