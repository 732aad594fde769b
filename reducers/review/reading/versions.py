"""A run's findings across the versions of its files. Rewriting a file withdraws nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from loopledger.reducers.findings import SEVERITIES, Severity
from loopledger.reducers.redaction import fits
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.index import FindingIndex
from loopledger.reducers.review.reading.places import nearness
from loopledger.reducers.review.reading.tracked import CLOSE, Tracked
from loopledger.reducers.review.withdrawals import withdrawn
from loopledger.reducers.sources import Source


def keep_earlier(now: Folded, earlier: Sequence[Folded]) -> list[tuple[Source, Tracked]]:
    """`earlier` is oldest first. Returns each finding that had to be kept, and where it stood."""
    vanished = [kept for old in earlier[::-1] for kept in _keep_vanished(now, old)]
    # A gate that asks for signatures must still see what the file held as a blocker.
    for old in (e for one in earlier[::-1] for e in one.index.distinct() if _held(e) != "P2"):
        if (entry := now.index.match(old.first, -1)) and _held(old) < _held(entry):
            entry.transitions[:0] = old.transitions
    return vanished


def _held(entry: Tracked) -> Severity:
    """How much it would weigh, were the run's own word to count for nothing."""
    step, own = withdrawn(entry.transitions), entry.severity if entry.status == "active" else "P2"
    return min(step.severity, own) if step else own


def _keep_vanished(now: Folded, earlier: Folded) -> Iterator[tuple[Source, Tracked]]:
    """What was open stays, at the severity that it had, and what was closed stays closed."""
    successors = _successors(now.index, earlier.index.distinct())
    now.placed |= earlier.placed
    for old in earlier.index.distinct():
        entry = successors.get(old)
        is_behind = entry is not None and _is_behind(entry, old)
        is_kept = entry and min(entry.severities) <= old.severity and not is_behind
        if old.status != "active" and entry is None:
            now.index.add(old)
        elif old.status != "active" and entry and entry.status == "active":
            # It is open again on lines as old as a `resolve`, so the event alone must date it.
            entry.sources[replace(old.transitions[-1].source, path=None, line=None)] = None
        elif old.status == "active" and not is_kept:
            yield old.first.source, entry or old
            if entry:
                now.active[entry.severity] -= entry.status == "active"
                at, why = old.transitions[-1].source, "as it stood before its source was rewritten"
                entry.rerate(old.severity, at, None, why)
                if is_behind and entry.status != "active":
                    entry.record("reopened", at, None, why)
            else:
                entry = now.index.add(old)
                now.missing[old.severity] = max(0, now.missing[old.severity] - 1)
            now.ever[old.severity] += 1
            now.active[old.severity] += entry.status == "active"
    for severity in SEVERITIES:
        listed_since = max(0, now.ever[severity] - earlier.ever[severity])
        if (missing := earlier.missing[severity] - listed_since) > now.missing[severity]:
            now.missing[severity] = missing
            now.counted_at += earlier.counted_at


def _successors(index: FindingIndex, earlier: Sequence[Tracked]) -> dict[Tracked, Tracked]:
    """What became of the entries of a file's earlier version. Each is that of one at most."""
    heirs: dict[Tracked, list[Tracked]] = defaultdict(list)
    for old in earlier:
        if entry := index.match(old.first, -1) or _redacted(index, old):
            is_same = old.first.alias in entry.aliases and old.titles[0] in entry.titles
            if is_same or nearness(old.first.place, entry.first.place) != "other file":
                heirs[entry].append(old)
    return {
        max(olds, key=lambda old: (e.likeness(old.first.wording), *e.fit(old.first))): e
        for e, olds in heirs.items()
    }


def _redacted(index: FindingIndex, old: Tracked) -> Tracked | None:
    """The same finding, with a secret taken out of its title."""
    placed = (e for e in index.sharing_words(old.titles[0]) if e.first.place == old.first.place)
    return next((e for e in placed if fits(e.titles[0], old.titles[0])), None)


def may_be_reworded(entry: Tracked, index: FindingIndex) -> bool:
    """Whether a later version raised one like it, as after its line or title was put right."""
    later = (e for e in index.alike(entry.titles[0]) if e.first.source.seq > entry.first.source.seq)
    as_bad = (e for e in later if e.status != "dismissed" and e.severity <= entry.severity)
    return any(e.likeness(entry.titles[0]) >= CLOSE for e in as_bad)


def _is_behind(entry: Tracked, old: Tracked) -> bool:
    """Whether it is milder only for lack of the other's last steps, as in an older copy."""
    own, theirs = ([(s.change, s.severity) for s in one.transitions] for one in (entry, old))
    is_milder = entry.status != "active" or entry.severity > old.severity
    return is_milder and theirs[: len(own)] == own
