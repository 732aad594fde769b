"""A run's findings across the versions of its files. Rewriting a file withdraws nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import inf

from loopledger.reducers.findings import SEVERITIES, Severity
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.index import CERTAIN, CLOSE, SAME, FindingIndex, Tracked
from loopledger.reducers.review.reading.mention import Mention
from loopledger.reducers.review.reading.places import nearness
from loopledger.reducers.review.reading.vocabulary import similarity
from loopledger.reducers.review.withdrawals import withdrawn
from loopledger.reducers.sources import Source


def keep_earlier(now: Folded, earlier: Sequence[Folded]) -> list[Source]:
    """`earlier` is oldest first. Returns where the findings stood that had to be kept."""
    vanished, later = list[Source](), dict[Tracked, Tracked]()
    for following, version in pairwise((now, *earlier[::-1])):
        found = _successors(now.index, olds := version.index.distinct())
        # Small edits add up, so what is not found at once is followed through the next version.
        free = set(later.values()) - set(found.values())
        steps = _successors(following.index, olds) if free and len(found) < len(olds) else {}
        later = {old: later[e] for old, e in steps.items() if later.get(e) in free} | found
        vanished += _keep_vanished(now, version, later)
    # A gate that asks for signatures must still see what the file held as a blocker.
    for old in (e for one in earlier[::-1] for e in one.index.distinct() if _held(e) != "P2"):
        if (entry := now.index.match(old.first, -1)) and _held(old) < _held(entry):
            entry.transitions[:0] = old.transitions
    return vanished


def _held(entry: Tracked) -> Severity:
    """How much it would weigh, were the run's own word to count for nothing."""
    step, own = withdrawn(entry.transitions), entry.severity if entry.status == "active" else "P2"
    return min(step.severity, own) if step else own


def _keep_vanished(
    now: Folded, earlier: Folded, successors: dict[Tracked, Tracked]
) -> Iterator[Source]:
    """What was open stays, at the severity that it had, and what was closed stays closed."""
    now.placed |= earlier.placed
    for old in earlier.index.distinct():
        entry = successors.get(old)
        is_behind = entry is not None and _is_behind(entry, old)
        is_kept = entry and min(entry.severities) <= old.severity and not is_behind
        if old.status != "active" and entry is None:
            now.index.add(old)
        elif old.status == "active" and not is_kept:
            yield old.first.source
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
        if entry := index.match(old.first, -1):
            is_same = old.first.alias in entry.aliases and old.titles[0] in entry.titles
            if is_same or nearness(old.first.place, entry.first.place) != "other file":
                heirs[entry].append(old)
    found = {
        max(olds, key=lambda old: (e.likeness(old.first.wording), *e.fit(old.first))): e
        for e, olds in heirs.items()
    }
    for old in (old for old in earlier if old not in found):
        free = (e for e in index.sharing_words(old.first.wording) if e not in heirs)
        if entry := next((e for e in free if _is_edited(old.first, e)), None):
            found[old], heirs[entry] = entry, [old]
    return found


def _is_edited(old: Mention, entry: Tracked) -> bool:
    """Whether only its line or a word of its title was put right."""
    at = nearness(old.place, entry.first.place)
    needed = {"same line": CLOSE, "other line": SAME}.get(at, inf)
    is_told_alike = similarity(old.gist, entry.first.gist) >= CERTAIN
    return is_told_alike and entry.likeness(old.wording) >= needed


def _is_behind(entry: Tracked, old: Tracked) -> bool:
    """Whether it is milder only for lack of the other's last steps, as in an older copy."""
    own, theirs = ([(s.change, s.severity) for s in one.transitions] for one in (entry, old))
    is_milder = entry.status != "active" or entry.severity > old.severity
    return is_milder and theirs[: len(own)] == own
