"""When each line of an edited file first came in. An edit records the whole file again."""

import re
from collections import Counter
from collections.abc import Sequence

from loopledger.reducers.sources import Packet, Source

# An item is numbered anew when another is put before it.
_NUMBER = re.compile(r"\A[\s#*|>-]*(?:[^\W\d]+ #?)?\d{1,4}(?:[.):]| ?\|)(?!\d)")
# What a formatter changes. A strike or a tick says something, so it stays.
_LAYOUT = str.maketrans("", "", " \t#*_`\\.:-+>")


class LineAges:
    """Over the revisions of one generation, oldest first."""

    def __init__(self, revisions: Sequence[Packet]) -> None:
        self._revisions = revisions
        self._by_path: dict[str, dict[Source, int]] = {}

    def first_seq(self, source: Source) -> int:
        if source.path is None:
            return source.seq
        if source.path not in self._by_path:
            self._by_path[source.path] = self._follow(source.path)
        return self._by_path[source.path].get(source, source.seq)

    def _follow(self, path: str) -> dict[Source, int]:
        ages: dict[Source, int] = {}
        known: dict[tuple[str, int], int] = {}
        contents, newest, newest_known = set[bytes](), b"", known
        for file in dict.fromkeys(p.files[path] for p in self._revisions if path in p.files):
            seen: Counter[str] = Counter()
            lines = {}
            for number, line in enumerate(file.lines, 1):
                if text := _NUMBER.sub("", line).translate(_LAYOUT):
                    seen[text] += 1
                    lines[text, seen[text]] = file.source(number)
            if file.content == newest:  # It is back after a visit to an older copy.
                known = newest_known
            # What keeps under half of the lines is a new text, and says all of it anew.
            if 2 * len(lines.keys() & known.keys()) < len(known):
                known = {}
            known = {key: known.get(key, source.seq) for key, source in lines.items()}
            if file.content not in contents:
                newest, newest_known = file.content, known
            contents.add(file.content)
            ages |= {source: known[key] for key, source in lines.items()}
        return ages
