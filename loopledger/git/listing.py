"""The files of a tree, kept as git lists them, since an append cannot afford a step for each."""

import re
from collections.abc import Iterable, Iterator, Mapping

from blake3 import blake3

from loopledger.git.repository import shown

LINK, SUBMODULE = "120000", "160000"
_MARKS = (b"h", b"s", b"S")
_SUBMODULE = SUBMODULE.encode()


class Listing(Mapping[str, str]):
    """Each path's object id, from the rows of `git ls-files -z -v --stage`, in git's order.

    A row is a tag, the mode, the id and the stage, each of a fixed width, then a tab and the path.
    """

    def __init__(self, listed: bytes) -> None:
        self._tab = listed.find(b"\t")
        starts = (0, *(nul.end() for nul in re.finditer(b"\0(?!H 100)", listed)))
        # The first row, and each that is not a plain file's.
        odd = [listed[at : listed.index(0, at)] for at in starts if at < len(listed)]
        # The tag and path of each file that git is told to pass over.
        self.marked = [(row[:1], self._path(row)) for row in odd if row.startswith(_MARKS)]
        if self.marked:
            listed = re.sub(b"\0[hsS] ", b"\0H ", b"\0" + listed)[1:]
        if not listed.isascii() and (spelled := shown(listed).encode()) != listed:
            # Spelling out bytes that are not UTF-8 changes their order.
            listed = b"\0".join([*sorted(spelled.split(b"\0")[:-1], key=self._path), b""])
        self._listed, self._odd = listed, odd

    @classmethod
    def of_tree(cls, rows: Iterable[str]) -> "Listing":
        """From the rows of `git ls-tree -r`."""
        parts = (row.split("\t", 1) for row in rows)
        listed = (f"H {about[:6]} {about.rpartition(' ')[2]} 0\t{path}\0" for about, path in parts)
        return cls("".join(listed).encode())

    def __getitem__(self, path: str) -> str:
        wanted = path.encode(errors="surrogatepass")
        row = self._row(self._seek(wanted))
        if self._path(row) != wanted or not row or row.startswith(_SUBMODULE, 2):
            raise KeyError(path)
        return row[9 : self._tab - 2].decode()

    def __iter__(self) -> Iterator[str]:
        """A submodule is no file."""
        start, rows = self._tab + 1, self._listed.decode().split("\0")[:-1]
        return iter([row[start:] for row in rows if not row.startswith(SUBMODULE, 2)])

    def __len__(self) -> int:
        return self._listed.count(0) - len(self.with_mode(SUBMODULE))

    def with_mode(self, mode: str) -> list[str]:
        """For a mode other than a plain file's."""
        return [shown(self._path(row)) for row in self._odd if row.startswith(mode.encode(), 2)]

    def digest(self, folder: str, excluded: Iterable[str]) -> str:
        """Of the rows of a file or folder, less what is excluded, with a NUL between each two."""
        at, end = self._span(folder)
        hasher, view, between = blake3(), memoryview(self._listed), b""
        for start, stop in [*sorted(map(self._span, excluded)), (end, end)]:
            if at < (upto := min(start, end)):
                hasher.update(between).update(view[at : upto - 1])
                between = b"\0"
            at = max(at, stop)
        return hasher.hexdigest()

    def _span(self, name: str) -> tuple[int, int]:
        if not name:
            return 0, len(self._listed)
        path = name.encode(errors="surrogatepass")
        row = self._row(at := self._seek(path))
        if self._path(row) == path:
            return at, at + len(row) + 1
        return self._seek(path + b"/"), self._seek(path + b"0")  # In order, `0` follows the slash.

    def _seek(self, path: bytes) -> int:
        """Where the first row starts whose path does not come before this one."""
        listed, low, high = self._listed, 0, len(self._listed)
        while low < high:
            start = listed.rfind(0, 0, (low + high) // 2) + 1
            end = listed.index(0, start)
            if listed[start + self._tab + 1 : end] < path:
                low = end + 1
            else:
                high = start
        return low

    def _row(self, at: int) -> bytes:
        return self._listed[at : self._listed.find(0, at)]

    def _path(self, row: bytes) -> bytes:
        return row[self._tab + 1 :]
