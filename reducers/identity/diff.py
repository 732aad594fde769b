"""Follows findings from one run to the next, across edits that move their lines."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from rapidfuzz import fuzz

from loopledger.reducers.code.model import Code
from loopledger.reducers.findings import Finding, is_far
from loopledger.reducers.history import History
from loopledger.reducers.identity.answers import constraints_on
from loopledger.reducers.identity.clusters import Constraint, Decider, cluster
from loopledger.reducers.identity.features import wording_of
from loopledger.reducers.identity.places import path_of

# Flagged code that is less alike than this is other code, even under the same message.
_SNIPPET_RATIO_MIN = 70
_SNIPPET_CHARS_MAX = 400


class Match(NamedTuple):
    position: int
    by: Decider


def follow(
    before: Sequence[Finding],
    after: Sequence[Finding],
    merges: Sequence[History] = (),
    followed: Sequence[Code | None] = (),
) -> dict[int, Match]:
    """For each position in `after` whose defect is also in `before`, its position there.

    What judges and people said in `merges` decides between findings that are worded differently.
    `followed` gives, for each of `before`, what became of its lines in the later run's code.
    """
    if any(followed):
        olds = [_at(finding, code) for finding, code in zip(before, followed, strict=True)]
        matching = _Matching(olds, [_at(f, f.code and f.code.origin) for f in after])
    else:
        matching = _Matching(before, after)
    matching.pair_equals(lambda f: (_title_key(f), _code(f), f.line_hash), only_equal_numbers=True)
    matching.shift_lines()
    matching.pair_equals(lambda f: (_title_key(f), _code(f)))
    matching.pair_equals(_title_key)
    matching.pair_rewordings(constraints_on([*before, *after], *merges))
    return {new: Match(old, matching.by.get(new, "rule")) for new, old in matching.origins.items()}


class _Matching:
    def __init__(self, before: Sequence[Finding], after: Sequence[Finding]) -> None:
        self._before, self._after = list(before), after
        self.origins: dict[int, int] = {}
        self.by: dict[int, Decider] = {}

    def pair_equals(
        self, key: Callable[[Finding], Hashable], only_equal_numbers: bool = False
    ) -> None:
        """Pair findings with one key: in file order if none came or went, else nearest first."""
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        unpaired = self._unpaired()
        for side, findings in enumerate((self._before, self._after)):
            for index in unpaired[side]:
                groups[key(findings[index])][side].append(index)
        for olds, news in groups.values():
            if len(olds) == len(news):
                self._pair(iter(zip(olds, news, strict=True)))
            elif not only_equal_numbers:
                self._pair(self._nearest_first(olds, news))

    def shift_lines(self) -> None:
        """Move each earlier finding as far as the nearest paired one above it has moved."""
        moves: dict[tuple[str, ...], list[tuple[int, int]]] = defaultdict(list)
        for new, old in self.origins.items():
            was, now = self._before[old], self._after[new]
            if was.line and now.line:
                moves[path_of(was.file)].append((was.line, now.line - was.line))
        for in_file in moves.values():
            in_file.sort()
        for index in self._unpaired()[0]:
            finding = self._before[index]
            if finding.line and (in_file := moves.get(path_of(finding.file), [])):
                above = bisect_right(in_file, finding.line, key=lambda move: move[0]) - 1
                shift = in_file[max(above, 0)][1]
                end = finding.end_line and finding.end_line + shift
                code = finding.code and replace(
                    finding.code, line=finding.line + shift, end_line=end
                )
                self._before[index] = replace(
                    finding, line=finding.line + shift, end_line=end, code=code
                )

    def pair_rewordings(self, constraints: Sequence[Constraint]) -> None:
        """Constraints count the findings of both runs in one series, the earlier run's first."""
        olds, news = self._unpaired()
        both, split = [*self._before, *self._after], len(self._before)
        left = [*olds, *(split + new for new in news)]
        at = {index: position for position, index in enumerate(left)}
        said = [
            replace(one, sets=[[at[index] for index in each if index in at] for each in one.sets])
            for one in constraints
        ]
        owners = ["before"] * len(olds) + ["after"] * len(news)
        clustering = cluster([both[index] for index in left], owners, said)
        for pair in (pair for pair in clustering.joined if pair.by != "rule"):
            self.by[left[max(pair.first, pair.second)] - split] = pair.by
        ends = ((left[group[0]], left[group[-1]]) for group in clustering.groups)
        self._pair((old, new - split) for old, new in ends if old < split <= new)

    def _pair(self, offered: Iterator[tuple[int, int]]) -> None:
        taken = set()
        for old, new in offered:
            free = old not in taken and new not in self.origins
            if free and _may_be_one_code(self._before[old], self._after[new]):
                self.origins[new] = old
                taken.add(old)

    def _nearest_first(self, olds: list[int], news: list[int]) -> Iterator[tuple[int, int]]:
        lines = [self._before[old].line or 0 for old in olds]
        offers = []
        for rank, new in enumerate(news):
            line = self._after[new].line or 0
            at = bisect_left(lines, line)
            # The one of equal rank is offered too, for findings that share a line or have none.
            for near in {at - 1, at, rank}:
                if 0 <= near < len(olds):
                    offers.append((abs(lines[near] - line), olds[near], new))
        return ((old, new) for _, old, new in sorted(offers))

    def _unpaired(self) -> tuple[list[int], list[int]]:
        """Of each side, in line order."""
        paired = set(self.origins.values())
        olds = (i for i in range(len(self._before)) if i not in paired)
        news = (i for i in range(len(self._after)) if i not in self.origins)
        return (
            sorted(olds, key=lambda i: self._before[i].line or 0),
            sorted(news, key=lambda i: self._after[i].line or 0),
        )


def _at(finding: Finding, code: Code | None) -> Finding:
    """As if it cited this place. A scanner's lines are exact, so they stand for a missing quote."""
    if code is None or code.state == "unchecked":
        return finding
    return replace(
        finding,
        file=code.path,
        line=code.line or finding.line,
        end_line=code.end_line,
        snippet=finding.snippet or (code.text if finding.rule else None),
        code=code,
    )


def _title_key(finding: Finding) -> Hashable:
    return path_of(finding.file), finding.rule, wording_of(finding.title)


def _code(finding: Finding) -> str:
    return " ".join((finding.snippet or "")[:_SNIPPET_CHARS_MAX].split())


def _may_be_one_code(a: Finding, b: Finding) -> bool:
    # A hash also changes with the lines nearby, so alone it does not part two findings.
    if a.line_hash and b.line_hash not in (None, a.line_hash) and is_far(a.line, b.line):
        return False
    return not (a.snippet and b.snippet) or fuzz.ratio(_code(a), _code(b)) >= _SNIPPET_RATIO_MIN
