"""Recorded files, and pointers into them."""

from bisect import bisect_right
from functools import cached_property

import msgspec

from loopledger.ledger.events import FILE, Event


class Source(msgspec.Struct, frozen=True, gc=False):
    """Where something was read. A live record has no path or line; its narrative has both."""

    seq: int
    path: str | None
    line: int | None
    run: str
    event: str

    @classmethod
    def of(cls, event: Event, path: str | None = None, line: int | None = None) -> "Source":
        return cls(event.seq, path, line, event.run, event.hash)


def split_lines(text: str) -> list[str]:
    """Lines as an editor numbers them. `str.splitlines` also breaks at form feeds and U+2028."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def is_binary(content: bytes) -> bool:
    """Whether a NUL comes early, as in UTF-16 and most binary formats. A late one is damage."""
    return b"\0" in content[:1024]


class SourceFile:
    """One version of a file: the bodies of `events`, in order, since a file can grow."""

    def __init__(self, path: str, *events: Event) -> None:
        self.path = path
        self.events = events

    @classmethod
    def unrecorded(cls, path: str, content: bytes) -> "SourceFile":
        """A file that is in no chain, so its sources point at event 0."""
        blank = Event(
            FILE, b"{}", content, seq=0, run="", version=0, recorded_at="", actor="", hash=""
        )
        return cls(path, blank)

    @cached_property
    def content(self) -> bytes:
        return b"".join(event.body for event in self.events)

    @cached_property
    def text(self) -> str:
        return self.content.decode("utf-8-sig", errors="replace")

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @property
    def is_text(self) -> bool:
        return not is_binary(self.content)

    @property
    def undecoded_line(self) -> int | None:
        """The first line with bytes that are not UTF-8, which `text` has replaced."""
        try:
            self.content.decode()
        except UnicodeDecodeError as error:
            return len(self.content[: error.start + 1].splitlines())
        return None

    def source(self, line: int | None = None) -> Source:
        """Point at a line, counted from 1, and at the event that brought in its first byte."""
        index = bisect_right(self._first_lines, line) - 1 if line else -1
        return Source.of(self.events[index], self.path, line)

    @cached_property
    def _first_lines(self) -> list[int]:
        firsts, ended = [1], 0
        for event in self.events[:-1]:
            body = event.body
            ended += body.count(b"\n") + body.count(b"\r") - body.count(b"\r\n")
            firsts.append(ended + (1 if body.endswith((b"\n", b"\r")) else 2))
        return firsts


class Packet(msgspec.Struct, frozen=True):
    """The files of an imported run at one moment, by path relative to its folder.

    `log` is the file that made it a run: empty for a fan-out's root, and for a lineage that
    died before writing one. `replaced` lists the paths that the next import rewrote or removed.
    `skipped` are the links and special files, which were not read.
    """

    source: str
    log: str
    files: dict[str, SourceFile]
    replaced: tuple[str, ...] = ()
    skipped: tuple[Source, ...] = ()
