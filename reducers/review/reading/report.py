"""The findings of a plain report, which has no counts to go by and often lists each twice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from loopledger.reducers.findings import Severity
from loopledger.reducers.review.reading.folding import Folded
from loopledger.reducers.review.reading.index import FindingIndex
from loopledger.reducers.review.reading.mention import NOWHERE, Mention, Outcome, Strength
from loopledger.reducers.review.reading.passages import Document
from loopledger.reducers.review.reading.similarity import (
    other_file,
    other_line,
    same_line,
    similarity,
)
from loopledger.reducers.review.reading.statements import all_closed, sentences
from loopledger.reducers.review.reading.terms import Sieve, has, terms_of, words_in
from loopledger.reducers.review.reading.vocabulary import id_key

_COMPARED_MAX = 100
_ALIKE, _CERTAIN = 0.45, 0.8
_DETAILS, _TABLE, _RECAP, _PLAN, _ASIDE = range(5)
_ALL = Sieve("all")
# The mentions of one finding, the fullest first.
Group = list[Mention]


def fold_report(document: Document, mentions: Sequence[Mention]) -> Folded:
    folded, groups = Folded(FindingIndex(exact=False)), _Groups()
    ranked = sorted(_rated_by_initial(document, mentions), key=_list_of)
    for (rank, _), listed in groupby(ranked, key=_list_of):
        groups.add(list(listed), rank)
    closures = list(_closures(document))
    for group in sorted(groups.all, key=lambda group: group[0].source.line or 0):
        _enter(folded, group, closures)
    return folded


def _list_of(mention: Mention) -> tuple[int, int]:
    """How surely its list is one of findings, and which list that is."""
    where, said = mention.setting or NOWHERE, mention.outcome and mention.outcome.kind
    if not mention.wording or (said == "passed" and where.zone != "findings"):
        rank = _ASIDE
    elif said == "recurs" or where.zone in ("findings", "neutral"):
        listed = mention.strength is not Strength.WEAK or mention.marked or mention.closes
        rank = _TABLE if where.form == "row" else _DETAILS
        rank = rank if listed or said == "recurs" else _RECAP if mention.place else _ASIDE
    elif "quiet" in where.topics:
        rank = _RECAP if said == "upheld" else _ASIDE
    elif where.zone == "recheck":
        rank = _RECAP if mention.strength is not Strength.WEAK or said else _ASIDE
    else:
        rank = _PLAN if "plan" in where.topics else _RECAP
    return rank, where.section if rank else 0


class _Groups:
    def __init__(self) -> None:
        self.all: list[Group] = []
        self._by_key: dict[str, list[Group]] = {}
        self._counts: Counter[Severity | None] = Counter()

    def add(self, listed: list[Mention], rank: int) -> None:
        """A later list adds only as many findings of a severity as it has beyond the earlier."""
        earlier, unmatched = self.all[:_COMPARED_MAX] if rank else [], []
        for mention in listed:
            if twin := self._twin(mention, earlier, rank):
                twin.append(mention)
            elif rank == _DETAILS or (mention.closes and mention.wording):
                self._open(mention)
            else:
                unmatched.append(mention)
        restates = rank > _TABLE or 3 * len(unmatched) <= 2 * len(listed)
        room = Counter(mention.severity for mention in listed) - self._counts
        for mention in unmatched if rank < _PLAN or (rank == _PLAN and not earlier) else ():
            if not restates or room[mention.severity] > 0:
                room[mention.severity] -= 1
                self._open(mention)

    def _open(self, mention: Mention) -> None:
        self.all.append(group := [mention])
        self._counts[mention.severity] += 1
        for key in _keys(mention):
            self._by_key.setdefault(key, []).append(group)

    def _twin(self, mention: Mention, earlier: list[Group], rank: int) -> Group | None:
        """The finding that a mention restates. To close one takes more than to restate it."""
        is_past = "past" in (mention.setting or NOWHERE).topics
        keyed = [group for key in _keys(mention) for group in self._by_key.get(key, [])[-8:]]
        best, best_score = None, 0.0
        for group in (*keyed, *earlier):
            first = group[0]
            alike = similarity(mention.wording, first.wording)
            same_id = bool(mention.alias) and id_key(mention.alias or "") == id_key(
                first.alias or ""
            )
            same_number = bool(mention.number) and mention.number == first.number
            apart = other_file(mention.place, first.place)
            if rank == _DETAILS:
                fits = alike >= _ALIKE if same_id else alike > 0.99 and bool(first.place)
                fits = fits and not (apart or other_line(mention.place, first.place))
            elif mention.closes and is_past:
                fits = alike >= _CERTAIN and not apart
            elif same_id:
                fits = alike > 0 or not mention.closes or len(mention.wording.split()) < 3
            elif mention.alias and first.alias:
                fits = False
            else:
                hinted = same_number or same_line(mention.place, first.place)
                fits = not apart and alike >= (
                    0.2 if hinted else _CERTAIN if mention.closes else _ALIKE
                )
            score = 1 + alike + same_id + same_number / 2
            if fits and score > best_score:
                best, best_score = group, score
        return best


def _keys(mention: Mention) -> list[str]:
    return [id_key(key) for key in (mention.alias, mention.wording) if key]


def _enter(
    folded: Folded, group: Group, closures: Sequence[tuple[int, set[Severity], Mention]]
) -> None:
    """A finding's own label outranks a summary's. It is closed only if nothing says otherwise."""
    rated = next((mention for mention in group if mention.severity), None)
    said = [mention.outcome.kind for mention in group if mention.outcome]
    closing = next((mention for mention in group if mention.closes), None)
    if closing is None and said[:1] == ["passed"] and group[0].outcome:
        closing = replace(group[0], outcome=Outcome("resolved", "ticked off"))
    if rated is None and closing is None:
        return
    severity = (rated and rated.severity) or "P2"
    if closing is None and not said:
        line = group[0].source.line or 0
        closing = next((m for at, closed, m in closures if at > line and severity in closed), None)
    first = replace(
        group[0], severity=severity, off_scale=rated.off_scale if rated else "no severity"
    )
    entry = folded.index.add(first, severity, 0)
    for mention in (first, *(replace(other, severity=None) for other in group[1:])):
        entry.attach(mention, 1)
        folded.index.register(entry, mention)
        entry.apply_mention(mention, 1, may_reopen=False)
        if mention.outcome and mention.outcome.kind == "rerated":
            entry.apply_outcome(mention, mention.outcome, 1)
        folded.placed.add(mention.source)
    if closing and closing.outcome and "recurs" not in said:
        entry.apply_outcome(closing, closing.outcome, 1)
    entry.mentions = []
    folded.ever[severity] += 1
    folded.active[entry.severity] += entry.status == "active"


def _closures(document: Document) -> Iterator[tuple[int, set[Severity], Mention]]:
    """`All findings are fixed`, of those above it, or of all as the title or status.

    Said of an earlier review, it closes none."""
    if any(at.topics >= {"new", "noun"} for at in document.lines):
        return
    covered: set[Severity] = set()
    for at in reversed(document.lines):
        if _ALL.passes(at.text) and "plan" not in at.topics and "[ ]" not in at.text:
            for sentence in sentences(terms_of(at.text[:600])):
                closed = set() if has(sentence, "past", "denial", "scope") else all_closed(sentence)
                if closed - covered:
                    covered |= closed
                    source, why = document.file.source(at.line.number), at.text[:200]
                    said = Mention(
                        source=source, strength=Strength.WEAK, outcome=Outcome("resolved", why)
                    )
                    is_status = at.line.marker == "#" or has(words_in(sentence)[:1], "status")
                    yield (
                        len(document.file.lines) + 1 if is_status else at.line.number,
                        closed,
                        said,
                    )


def _rated_by_initial(document: Document, mentions: Sequence[Mention]) -> Iterator[Mention]:
    """`H2` is a high finding in a report that counts `3 high`."""
    initials = {}
    for at in document.lines if any(m.alias and not m.severity for m in mentions) else ():
        terms = terms_of(at.text[:300])
        for index, term in enumerate(terms):
            beside = [t for t in terms[max(0, index - 1) : index + 4] if t.number]
            if term.severity and term.rank == 1 and beside:
                initials[term.text[0].upper()] = term
    for mention in mentions:
        rating = initials.get((mention.alias or "").rstrip("0123456789-"))
        if rating and not mention.severity and mention.marked:
            mention = replace(mention, severity=rating.severity, off_scale=rating.off_scale)
        yield mention
