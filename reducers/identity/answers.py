"""A judge's answers on pairs of reports: what is asked, what is stored, and which of them stand.

An answer cites its two reports by source, as a ruling does. One that no longer fits them, or that
cannot be read, changes nothing, and its question is open again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol, runtime_checkable

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.reducers.citations import Citation, Citations
from loopledger.reducers.findings import Finding, digest
from loopledger.reducers.history import History
from loopledger.reducers.identity.clusters import Constraint
from loopledger.reducers.rulings import Origin, recorded_rulings

_ID_CHARS = 12


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    """Data of a PAIR_ANSWER event.

    `origin` is stored only with an answer that a merge took over from a merge inside it.
    """

    executor: str
    same: bool
    reason: str
    reports: tuple[Citation, Citation]
    origin: Origin | None = None


class Question(msgspec.Struct, frozen=True):
    """Are these two reports one defect? The id stays the same from one merge to the next."""

    id: str
    a: Finding
    b: Finding
    score: float
    cited: tuple[Citation, Citation]

    def answer(self, executor: str, same: bool, reason: str) -> Answer:
        return Answer(executor, same, reason, self.cited)


class Unsettled(msgspec.Struct, frozen=True):
    """Pairs of positions in `reports`, with their scores. They are cited only when asked for."""

    reports: Sequence[Finding]
    pairs: Sequence[tuple[int, int, float]]


@runtime_checkable
class Judgeable(Protocol):
    """The view of a merge whose pairs a judge can settle."""

    @property
    def unsettled(self) -> Sequence[Unsettled]: ...


def open_questions(view: object) -> list[Question]:
    """Likeliest first. Each answer may settle others or open new ones, so ask again afterwards."""
    parts = view.unsettled if isinstance(view, Judgeable) else ()
    return sorted((q for part in parts for q in _questions(part)), key=lambda q: -q.score)


def _questions(unsettled: Unsettled) -> Iterator[Question]:
    citations = Citations(unsettled.reports)
    for first, second, score in unsettled.pairs:
        a, b = unsettled.reports[first], unsettled.reports[second]
        if a.sources and b.sources:
            cited = citations.cite(first), citations.cite(second)
            sides = sorted(
                digest(c.event, c.line, c.title, c.file, c.file_line, c.alias, c.twin)
                for c in cited
            )
            yield Question("Q-" + digest(*sides)[:_ID_CHARS], a, b, score, cited)


def recorded_answers(*histories: History) -> dict[Origin, Answer]:
    """Each once, in the order in which they were given."""
    found = {}
    for event in (e for one in histories for e in one.current if e.type == events.PAIR_ANSWER):
        with suppress(msgspec.ValidationError):
            answer = msgspec.json.decode(event.data, type=Answer)
            origin = answer.origin or Origin(event.run, event.seq, event.hash, event.actor)
            found[origin] = replace(answer, origin=origin)
    return dict(sorted(found.items(), key=lambda item: item[0].seq))


def constraints_on(reports: Sequence[Finding], *histories: History) -> list[Constraint]:
    """What people and judges said of these reports, the strongest first."""
    rulings = [r for one in histories for r in recorded_rulings(one)]
    links = [r for r in rulings if r.ruling.action in ("link", "unlink")]
    answers = recorded_answers(*histories).values()
    citations = Citations(reports if links or answers else ())
    constraints = []
    for link in sorted(links, key=lambda link: link.origin.seq)[::-1]:
        found = (map(citations.find, cited) for cited in link.ruling.findings)
        sets = [[index for index in each if index is not None] for each in found]
        why = f"linked by {link.reason}"
        constraints.append(Constraint(link.ruling.action == "link", sets, why, "person"))
    return constraints + _standing(answers, citations)


def _standing(answers: Iterable[Answer], citations: Citations) -> list[Constraint]:
    """An answer that contradicts earlier ones cancels them and itself: any could be wrong."""
    said: dict[int, dict[int, Answer]] = defaultdict(dict)
    for answer in answers:
        a, b = map(citations.find, answer.reports)
        if a is None or b is None or a == b:
            continue
        these, those = _said_to_be(a, said), _said_to_be(b, said)
        if answer.same:
            against = [(x, y) for x in these for y in those & said[x].keys() if not said[x][y].same]
        else:
            against = [(a, b)] if b in these else []
        if against:
            links = [(x, y) for x in these | those for y in said[x] if said[x][y].same]
            for x, y in (*against, *links):
                said[x].pop(y, None)
                said[y].pop(x, None)
        else:
            said[a][b] = said[b][a] = answer
    standing = sorted((one.same, a, b) for a in said for b, one in said[a].items() if a < b)
    return [
        Constraint(same, [[a], [b]], f"{said[a][b].executor}: {said[a][b].reason}", "judge")
        for same, a, b in standing
    ]


def _said_to_be(report: int, said: dict[int, dict[int, Answer]]) -> set[int]:
    """This report, and all that a chain of answers makes one with it."""
    found, waiting = {report}, [report]
    while waiting:
        more = {other for other, answer in said[waiting.pop()].items() if answer.same} - found
        found |= more
        waiting += more
    return found
