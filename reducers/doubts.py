"""Doubts: the reasons why a blocker could be hidden, each of which keeps a run from passing."""

from typing import Any, Literal

import msgspec
from blake3 import blake3

from loopledger.reducers.sources import Source

_SHOWN_CHARS_MAX = 20_000
_FOR_A_JUDGE = ("unread", "around", "wider")

Sort = Literal[
    "passage",  # Text that raises the alarm, and that no finding accounts for.
    "no_result",  # An iteration or a report that does not say what it found.
    "unrated",  # Findings that are counted or listed without a severity.
    "absurd_count",
    "unread_file",
    "refused_blocker",
    "lost_rating",  # A person rated a finding worse, and the ruling now fits none.
    "unproven_fix",
    "incomplete",  # The record itself is damaged, contested or unfinished.
]

# Characters of a passage, from the first up to the second.
Span = tuple[int, int]


class Lifting(msgspec.Struct, frozen=True):
    """On whose word a doubt no longer stands."""

    by: Literal["judge", "person"]
    name: str
    reason: str

    def __str__(self) -> str:
        return f"a {self.by} ({self.name}): {self.reason}"


class Doubt(msgspec.Struct, frozen=True, kw_only=True):
    """`text` is the passage at `source`, where reading it could settle the doubt.

    `fingerprint` is a hash of all that the doubt is about, so a ruling covers no new text. A doubt
    without a source is lifted only by mending its cause. `lineage` is set in a merge. `unread` has
    the parts of the text that a judge may be asked about, and `around` what stands on each side.
    A judge sees no more than that, so once it has lifted this doubt, a `wider` one takes its place.
    """

    id: str
    sort: Sort
    message: str
    source: Source | None
    text: str
    fingerprint: str
    lineage: str | None = None
    lifted: Lifting | None = None
    unread: tuple[Span, ...] = ()
    around: tuple[str, str] = ("", "")
    wider: "Doubt | None" = None

    @classmethod
    def of(
        cls, sort: Sort, message: str, source: Source | None = None, text: str = "", about: str = ""
    ) -> "Doubt":
        """It is about its `text` and any `about`, or else about its message and its event."""
        fingerprint = _hash(text + about or f"{message} {source.event if source else ''}")
        is_readable = source and text.strip() and sort not in ("unread_file", "refused_blocker")
        return cls(
            id="D-" + _hash(sort, source and (source.path or source.event), fingerprint)[:8],
            sort=sort,
            message=message,
            source=source,
            text=text,
            unread=((0, len(text)),) if is_readable else (),
            fingerprint=fingerprint,
        )

    def in_lineage(self, label: str) -> "Doubt":
        return msgspec.structs.replace(
            self,
            id="D-" + _hash(label, self.id)[:8],
            message=f"{label}: {self.message}",
            lineage=label,
            wider=self.wider and self.wider.in_lineage(label),
        )

    def details(self) -> dict[str, Any]:
        """As `status --json` gives it."""
        fields = msgspec.structs.asdict(self) | {"text": self.text[:_SHOWN_CHARS_MAX]}
        return {key: value for key, value in fields.items() if key not in _FOR_A_JUDGE}

    def __str__(self) -> str:
        """For people: with the id, if a ruling can lift it."""
        if self.lifted:
            return f"{self.id}: {self.message}. Lifted by {self.lifted}"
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
