"""What the live reader and the folder reader both fill in, before anything is judged."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from loopledger.reducers.claims import model
from loopledger.reducers.claims.checks import Breach, check_citation, parse_pointer, quote_start
from loopledger.reducers.claims.records import Verdict
from loopledger.reducers.claims.rules import State
from loopledger.reducers.sources import Source, SourceFile
from loopledger.reducers.view import Flag, Level

EXCERPT_LINES_MAX = 40
EXCERPT_LINE_CHARS_MAX = 2000
_CHARS_BEFORE_QUOTE = 200
_WORD = re.compile(r"[^\W_]+")

Progress = Literal["mid_round", "adding", "settled"]


def slug(name: str) -> str:
    return "-".join(_WORD.findall(name.casefold())) or name.strip()


class ClaimsFacts:
    """`state` is that of the rules, which holds the sources' lines and the count of rounds.

    `progress` says whether a round is under way, and else whether the last added anything.
    """

    def __init__(self, question: str, imported: bool) -> None:
        self.question, self.imported = question, imported
        self.date: str | None = None
        self.precision: str | None = None
        self.loop_cap: int | None = None
        self.state = State()
        self.progress: Progress = "mid_round"
        self.complete = True
        self.sources: dict[str, model.RawSource] = {}
        self.claims: dict[str, model.Claim] = {}
        self.conflicts: dict[str, model.Conflict] = {}
        self.dimensions: dict[str, model.DimensionState] = {}
        self.rounds: list[model.Round] = []
        self.open_questions: list[str] = []
        self.flags: list[Flag] = []
        self._files: dict[str, SourceFile] = {}
        self._by_slug: dict[str, str] = {}
        self._by_first_word: dict[str, list[str]] = defaultdict(list)

    def flag(self, code: str, level: Level, message: str, *sources: Source) -> None:
        self.flags.append(Flag(code, level, message, sources))

    def add_file(self, file: SourceFile) -> None:
        text, lines = (file.text, file.lines) if file.is_text else ("", [])
        self.sources[file.path] = model.RawSource(name=file.path, text=text, source=file.source())
        self.state.sources[file.path], self._files[file.path] = lines, file

    def add_dimension(self, name: str) -> str:
        """The dimension's name as first spelt."""
        key = slug(name)
        if key not in self._by_slug:
            self._by_slug[key] = name
            self._by_first_word[key.partition("-")[0]].append(name)
            self.dimensions[name] = "new"
        return self._by_slug[key]

    def dimension_of(self, citation: model.Citation) -> str:
        """The dimension that `raw/<dimension-slug>-<n>.md` names, or else the bare slug."""
        stem = (citation.name or "").rpartition("/")[2].rsplit(".", 1)[0]
        key = slug(stem)
        start, _, number = key.rpartition("-")
        key = start if start and number.isdigit() else key
        alike = self._by_first_word.get(key, [])
        return self._by_slug.get(key) or (alike[0] if len(alike) == 1 else key)

    def cite(self, written: str, quote: str | None, by: str, where: Source) -> model.Citation:
        """Look a pointer up, and flag it if the evidence is not there."""
        pointer, breach = parse_pointer(written), check_citation(self.state.sources, written, quote)
        file = self._files.get(pointer.name) if pointer else None
        if file and not file.is_text:
            breach = Breach("pointer_dangling", f"cannot confirm {pointer}, which was not read")
            self.flag(breach.rule, "warning", f"{by}: {breach.message}", where)
        elif breach:
            self.flag(breach.rule, "critical", f"{by}: {breach.message}", where)
        if pointer is None or breach:
            name, problem = pointer.name if pointer else None, breach.message if breach else None
            return model.Citation(pointer=written, quote=quote, name=name, problem=problem)
        name, lines = (
            pointer.name,
            self.state.sources[pointer.name][pointer.first - 1 : pointer.last],
        )
        skipped, shown = _excerpt(lines, quote)
        first = pointer.first + skipped
        stored = self.sources[name].source
        return model.Citation(
            pointer=str(pointer),
            quote=quote,
            name=name,
            first=first,
            lines=shown,
            truncated=shown != tuple(lines),
            source=file.source(first)
            if file
            else Source(stored.seq, name, first, stored.run, stored.event),
        )

    def add_review(self, id: str, review: model.Review) -> None:
        claim = self.claims[id]
        if claim.reviews and _is_softened(before := claim.reviews[-1], review):
            message = f"{id} went from {before.verdict} to {review.verdict} on the same lines"
            self.flag("verdict_softened", "warning", message, before.source, review.source)
        reviews = (*claim.reviews, review)
        self.claims[id] = replace(claim, reviews=reviews, confidence=review.confidence)

    def is_open(self, conflict: model.Conflict) -> bool:
        winners = [conflict.stronger] if conflict.stronger else conflict.claims
        upheld = all(evidenced_verdict(self.claims[id]) in model.UPHELD for id in winners)
        return not (conflict.resolved_at and upheld)

    def in_open_conflict(self) -> set[str]:
        return {id for one in self.conflicts.values() if self.is_open(one) for id in one.claims}


def _excerpt(lines: Sequence[str], quote: str | None) -> tuple[int, tuple[str, ...]]:
    """How many lines are skipped, and those shown: the first, unless they lack the quote."""

    def cut(some: Sequence[str]) -> tuple[str, ...]:
        return tuple(line[:EXCERPT_LINE_CHARS_MAX] for line in some[:EXCERPT_LINES_MAX])

    if not quote or quote_start(quote, "\n".join(cut(lines))) is not None:
        return 0, cut(lines)
    text = "\n".join(lines)
    before = text[: quote_start(quote, text) or 0]
    row, lead = before.count("\n"), len(before.rpartition("\n")[2]) - _CHARS_BEFORE_QUOTE
    first = f"…{lines[row][lead:]}" if lead > 0 else lines[row]
    return row, cut([first, *lines[row + 1 :]])


def _is_softened(before: model.Review, after: model.Review) -> bool:
    """By a kinder verdict from no line that the last one had not seen."""
    old, new = (parse_pointer(one.citation.pointer) for one in (before, after))
    same_lines = before.citation.pointer == after.citation.pointer
    if old and new and old.name == new.name:
        same_lines = old.first <= new.first and new.last <= old.last
    return same_lines and model.VERDICTS.index(after.verdict) < model.VERDICTS.index(before.verdict)


def evidenced_verdict(claim: model.Claim) -> Verdict | None:
    """The last review's verdict. Without its evidence, for or against, it settles nothing."""
    if not claim.reviews:
        return None
    review = claim.reviews[-1]
    return "Uncertain" if review.citation.problem else review.verdict


def in_dispute(claim: model.Claim, in_open_conflict: set[str]) -> bool:
    unsettled = evidenced_verdict(claim) in (None, "Uncertain")
    return claim.id in in_open_conflict or (model.CONTESTED in claim.tags and unsettled)
