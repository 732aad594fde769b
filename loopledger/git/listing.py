"""The files of a tree, kept as git lists them, since an append cannot afford a step for each."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping

from blake3 import blake3

from loopledger.git.repository import shown

LINK, SUBMODULE = "120000", "160000"
_MARKED = rb"\0([hsS]) [^\t]*\t([^\0]*)"


class Listing(Mapping[str, str]):
    """Each path's object id, from the rows of `git ls-files -z -v --stage`, in git's order.

    A row is a tag, the mode, the id and the stage, each of a fixed width, then a tab and the path.
    """

    def __init__(self, listed: bytes) -> None:
        # The tag and path of each file that git is told to pass over.
        self.marked: list[tuple[bytes, bytes]] = re.findall(_MARKED, b"\0" + listed)
        text = shown(re.sub(b"\0[hsS] ", b"\0H ", b"\0" + listed)[1:] if self.marked else listed)
        self._rows, self._tab = text.split("\0")[:-1], text.find("\t")
        self._modes = {mode for mode in (LINK, SUBMODULE) if f" {mode} " in text}
        self._digests: dict[tuple[str, tuple[str, ...]], str] = {}
        if "\\" in text:  # Spelling out bytes that are not UTF-8 changes their order.
            self._rows.sort(key=self._path)

    @classmethod
    def of_tree(cls, rows: Iterable[str]) -> "Listing":
        """From the rows of `git ls-tree -r`."""
        parts = (row.split("\t", 1) for row in rows)
        listed = (f"H {about[:6]} {about.rpartition(' ')[2]} 0\t{path}\0" for about, path in parts)
        return cls("".join(listed).encode())

    def __getitem__(self, path: str) -> str:
        at = bisect_left(self._rows, path, key=self._path)
        row = self._rows[at] if at < len(self._rows) else ""
        if self._path(row) != path or not row or row.startswith(SUBMODULE, 2):
            raise KeyError(path)
        return row[9 : self._tab - 2]

    def __iter__(self) -> Iterator[str]:
        """A submodule is no file."""
        start = self._tab + 1
        return iter([row[start:] for row in self._rows if not row.startswith(SUBMODULE, 2)])

    def __len__(self) -> int:
        return len(self._rows) - len(self.with_mode(SUBMODULE))

    def with_mode(self, mode: str) -> list[str]:
        rows = self._rows if mode in self._modes else ()
        return [self._path(row) for row in rows if row.startswith(mode, 2)]

    def digest(self, folder: str, excluded: tuple[str, ...]) -> str:
        """Of a file or folder, less what is excluded."""
        if (folder, excluded) not in self._digests:
            rows = self._rows[self._span(self._rows, folder)]
            for name in excluded:
                del rows[self._span(rows, name)]
            self._digests[folder, excluded] = blake3("\0".join(rows).encode()).hexdigest()
        return self._digests[folder, excluded]

    def _span(self, rows: list[str], name: str) -> slice:
        if not name:
            return slice(None)
        at = bisect_left(rows, name, key=self._path)
        if at < len(rows) and self._path(rows[at]) == name:
            return slice(at, at + 1)
        # In order, `0` follows the slash.
        return slice(*(bisect_left(rows, name + end, key=self._path) for end in "/0"))

    def _path(self, row: str) -> str:
        return row[self._tab + 1 :]
