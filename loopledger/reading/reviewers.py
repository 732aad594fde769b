"""Which reviewer is worth its cost."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from loopledger.access.handle import Ledger
from loopledger.ledger.errors import BadInput
from loopledger.projections.document import Document
from loopledger.projections.reviewers import credits_of, table
from loopledger.reading.replay import Progress, Replay
from loopledger.reducers.review.merge import ReviewMerge
from loopledger.reducers.review.reviewers import Reviewer, by_executor


def reviewers(
    ledger: Ledger,
    run: str | None = None,
    *,
    at: int | None = None,
    progress: Progress | None = None,
) -> list[dict[str, Any]]:
    """What became of the findings of each lineage of a merge, or of each executor in the ledger."""
    replay = Replay(ledger, at)
    if run is None:
        found = by_executor(replay.project(credits_of, replay.histories(progress=progress)))
    elif isinstance(view := replay.read_named(run).view, ReviewMerge):
        found = view.reviewers
    else:
        raise BadInput(f"{view.run!r} is not a merge of reviews; name one, or no run at all")
    return [msgspec.structs.asdict(one) for one in found]


def reviewers_table(entries: Sequence[Mapping[str, Any]]) -> Document:
    return Document("", [table(msgspec.convert(entries, list[Reviewer]))])
