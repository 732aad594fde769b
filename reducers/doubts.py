"""Doubts: the reasons why a blocker could be hidden, each of which keeps a run from passing."""

from typing import Literal

import msgspec
from blake3 import blake3

from loopledger.reducers.sources import Source

PASSAGE_CHARS_MAX = 20_000

Sort = Literal[
    "passage",  # Text that raises the alarm, and that no finding accounts for.
    "no_result",  # An iteration or a report that does not say what it found.
    "unrated",  # Findings that are counted or listed without a severity.
    "absurd_count",
    "unread_file",
    "refused_blocker",
    "unproven_fix",
    "incomplete",  # The record itself is damaged, contested or unfinished.
]


class Doubt(msgspec.Struct, frozen=True, kw_only=True):
    """`text` is the passage at `source`, where reading it could settle the doubt.

    `fingerprint` is a hash of all that the doubt is about, so a ruling covers no new text. A doubt
    without a source is lifted only by mending its cause. `lineage` is set in a merge.
    """

    id: str
    sort: Sort
    message: str
    source: Source | None
    text: str
    fingerprint: str
    lineage: str | None = None

    @classmethod
    def of(
        cls, sort: Sort, message: str, source: Source | None = None, text: str = "", about: str = ""
    ) -> "Doubt":
        """Without a `text`, it is `about` something else, by default its message and its event."""
        fingerprint = _hash(text or about or f"{message} {source.event if source else ''}")
        return cls(
            id="D-" + _hash(sort, source and (source.path or source.event), fingerprint)[:8],
            sort=sort,
            message=message,
            source=source,
            text=text[:PASSAGE_CHARS_MAX],
            fingerprint=fingerprint,
        )

    def in_lineage(self, label: str) -> "Doubt":
        return msgspec.structs.replace(
            self,
            id="D-" + _hash(label, self.id)[:8],
            message=f"{label}: {self.message}",
            lineage=label,
        )

    def __str__(self) -> str:
        """For people: with the id, if a ruling can lift it."""
        return f"{self.id}: {self.message}" if self.source else self.message


class DoubtCitation(msgspec.Struct, frozen=True):
    """A doubt as a ruling stores it: by its source and its text, since readers improve."""

    run: str
    event: str
    path: str | None
    line: int | None
    fingerprint: str
    message: str

    @classmethod
    def of(cls, doubt: Doubt) -> "DoubtCitation":
        at = doubt.source
        assert at is not None
        return cls(at.run, at.event, at.path, at.line, doubt.fingerprint, doubt.message)

    def places(self) -> list[tuple[str, str | None, str]]:
        """The same text in the same event, or in a later version of the same file."""
        holders = (self.event, self.run) if self.path else (self.event,)
        return [(holder, self.path, self.fingerprint) for holder in holders]


def _hash(*parts: object) -> str:
    return blake3(ascii(parts).encode()).hexdigest()[:32]
