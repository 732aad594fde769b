"""What a merge takes from a merge inside it, besides that one's lineages."""

from collections.abc import Sequence

from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.ledger.events import Within
from loopledger.reducers.history import History
from loopledger.reducers.identity.lineages import UNNAMED, missing_of
from loopledger.reducers.view import View

# A merge, with its view if it has files of its own, which can say more than its lineages do.
Inner = tuple[History, View | None]
_CARRIED = (events.RULING, events.PAIR_ANSWER, events.PASSAGE_ANSWER)


def merges_in(history: History) -> list[Within]:
    return history.merge.within or [] if history.merge else []


def as_within(history: History, view: View | None) -> Within:
    inherited = sorted({gate for one in merges_in(history) for gate in one.gates})
    return Within(history.run, len(history.events), list(getattr(view, "own_gates", inherited)))


def missing_in(history: History, view: View | None) -> Sequence[str]:
    """A fan-out's own files, which an outer merge does not see, can show that one is missing."""
    is_doubted = any(not doubt.lineage for doubt in getattr(view, "doubts", ()))
    return getattr(view, "missing", ()) or ([UNNAMED] if is_doubted else missing_of(history))


def caught_up(history: History, inner: Sequence[Inner]) -> History:
    """A merge as if it had taken over the rulings, answers, gates and gaps that these have now."""
    assert history.merge is not None
    acts = [event for one, _ in inner for event in one.current if event.type in _CARRIED]
    merge = replace(
        history.merge,
        missing=[*history.merge.missing, *(name for one in inner for name in missing_in(*one))],
        within=[*merges_in(history), *(as_within(*one) for one in inner)],
    )
    return replace(
        history, merge=merge, events=[*history.events, *acts], current=[*history.current, *acts]
    )
