"""Walks a review iteration by iteration, gathering the facts that its gates need."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from loopledger.reducers.code.recorded import Recorded
from loopledger.reducers.deeploop.convergence import Decision, is_evidence
from loopledger.reducers.deeploop.convergence_run import Turn, Walk, turns
from loopledger.reducers.deeploop.fields import as_dict, as_list, as_strings, pick, text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.findings import Counts, Finding
from loopledger.reducers.review import gates
from loopledger.reducers.review.coverage import Coverage
from loopledger.reducers.review.gates import Facts, SearchFacts, Tally
from loopledger.reducers.review.reading.vocabulary import id_key
from loopledger.reducers.review.search import Search
from loopledger.reducers.review.timeline import Timeline, is_located
from loopledger.reducers.sources import Source
from loopledger.reducers.wording import listed

_COVER_KEYS = {"dimension": "`dimensions`", "file": "`filesReviewed`"}


class ReviewStep(msgspec.Struct, frozen=True, kw_only=True):
    """An iteration. `active` is as it stood after it."""

    number: int
    status: str
    focus: str
    dimensions: tuple[str, ...]
    source: Source
    ratio: float
    claimed_ratio: float | None
    new: Counts
    active: Counts
    resolved: tuple[str, ...]


class _Replay(NamedTuple):
    """The greater of two is the later one, or the one that failed."""

    at: float
    failed: bool
    name: str


def names_of(findings: Sequence[Finding]) -> dict[str, str]:
    """By id, a name that means only that finding: the run's own, unless another shares it."""
    holders = Counter(id_key(alias) for finding in findings for alias in set(finding.aliases))
    return {
        finding.id: next((a for a in finding.aliases if holders[id_key(a)] == 1), finding.id)
        for finding in findings
    }


class Progress(Walk):
    """`facts` and `decision` are the present ones. `trend` lets a caller decide on other facts.

    `doubts` names the findings that stand resolved, though a replay failed or is owed.
    """

    def __init__(
        self,
        log: Log,
        findings: Sequence[Finding],
        unitemised: Counts,
        recorded: Recorded | None = None,
        origins: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(log, gates.DEFAULTS, gates.GRAPH_BOUNDS)
        # A lineage gives up the spec folder of its fan-out, but answers to that spec all the same.
        has_spec = log.config.get("spec_folder") or (origins or {}).get("spec_folder") == "drive"
        self.coverage = Coverage(log.config, log.live, bool(has_spec), recorded or Recorded(()))
        self._findings, self._unitemised = findings, unitemised
        self._sensitive = log.live and log.config.get("security_sensitive") is True
        self._timeline = Timeline(findings, log.iterations)
        self._search = Search()
        self._adjudication_failed = False
        self._replays: dict[str, _Replay] = {}
        self.steps = tuple(self._step(*numbered) for numbered in enumerate(turns(log)))
        self._count_failed_attempts()
        self.facts = self._present_facts()
        self.doubts = tuple(self._unproven_fixes())
        self.decision: Decision = gates.assess(self.policy, self.trend, self.facts)

    def _step(self, position: int, turn: Turn) -> ReviewStep:
        iteration, moved = turn.iteration, self._timeline.advance(position)
        ratio, dimensions = moved.ratio, iteration.dimensions
        if self._log.live:
            dimensions = tuple(name.lower() for name in as_strings(turn.fields.get("dimensions")))
        if any(self._unitemised.values()):  # Findings that cannot be listed cannot be weighed.
            ratio = max(ratio, iteration.ratio or 0.0)
        self.trend.add(iteration.status, ratio, gates.is_stalled(ratio, self.policy))
        if is_evidence(iteration.status):
            self._take_evidence(turn, dimensions)
        self._take_events(turn)
        decision = gates.assess(self.policy, self.trend, self._facts_so_far())
        self._note_decision(iteration.number, decision)
        return ReviewStep(
            number=iteration.number,
            status=iteration.status,
            focus=iteration.focus,
            dimensions=dimensions,
            source=iteration.source,
            ratio=ratio,
            claimed_ratio=iteration.ratio,
            new=moved.new,
            active=dict(self._timeline.active),
            resolved=moved.resolved,
        )

    def _take_evidence(self, turn: Turn, dimensions: tuple[str, ...]) -> None:
        self.coverage.add(turn, dimensions)
        self._search.add(turn.fields)
        at = self._moment(turn.iteration.source, turn.iteration.number)
        for given in map(as_dict, as_list(pick(turn.fields, "fixReplay"))):
            name = text_of(given, "findingId")
            replay, key = _Replay(at, text_of(given, "result") != "pass", name), id_key(name)
            self._replays[key] = max(replay, self._replays.get(key, replay))

    def _moment(self, source: Source, number: int | None) -> float:
        """The chain orders a live run. An import goes by numbers, and its rulings come last."""
        if self._log.live:
            return source.seq
        return math.inf if number is None else number

    def _take_events(self, turn: Turn) -> None:
        super()._take_events(turn)
        for row in turn.after:
            if row.name == "claim_adjudication":
                self._adjudication_failed = row.fields.get("passed") is False

    def _facts_so_far(self) -> Facts:
        coverage, search, hidden = self.coverage, self._search, self._unitemised
        p0, p1 = (self._timeline.active[level] + hidden[level] for level in ("P0", "P1"))
        searched = SearchFacts(
            trivial=search.trivial,
            mode=search.mode,
            debt=Tally.of(search.debt),
            uncovered=Tally.of(search.uncovered),
            uncited=Tally.of(search.uncited),
        )
        return Facts(
            cells=len(coverage.cells),
            uncovered=Tally.of(coverage.uncovered),
            open_protocols=Tally.of(coverage.open_protocols),
            age=coverage.age,
            p0=Tally(p0),
            p1=Tally(p1),
            unlocated=Tally(self._timeline.unlocated + hidden["P0"] + hidden["P1"]),
            unadjudicated=Tally(p0 + p1 if self._adjudication_failed else 0),
            security_sensitive=self._sensitive,
            search=searched if search.applies else None,
            graph=self._graph,
        )

    def _present_facts(self) -> Facts:
        """From the findings as they stand, later rulings included, and with their names."""
        blockers = [f for f in self._findings if f.status == "active" and f.severity != "P2"]
        hidden_p0, hidden_p1 = self._unitemised["P0"], self._unitemised["P1"]
        if self._log.live:
            unadjudicated = self._tally(f for f in blockers if not f.adjudicated)
        elif self._adjudication_failed:
            unadjudicated = self._tally(blockers, hidden_p0 + hidden_p1)
        else:
            unadjudicated = Tally()
        groups = (self.coverage.cells[cell].group for cell in self.coverage.uncovered)
        required, unreplayed = self._replay_rows() if self._sensitive else (0, [])
        return replace(
            self._facts_so_far(),
            p0=self._tally((f for f in blockers if f.severity == "P0"), hidden_p0),
            p1=self._tally((f for f in blockers if f.severity == "P1"), hidden_p1),
            unlocated=self._tally(
                (f for f in blockers if not is_located(f)), hidden_p0 + hidden_p1
            ),
            unadjudicated=unadjudicated,
            replays_required=required,
            unreplayed=Tally.of(unreplayed),
            cover_keys=" or ".join(dict.fromkeys(_COVER_KEYS.get(g, "`coverage`") for g in groups)),
        )

    def _replay_rows(self) -> tuple[int, list[str]]:
        """How many replays are needed, and those that have not passed since their fix."""
        fixes = [f for f in self._findings if f.status == "resolved" and _needs_replay(f)]
        holders = Counter(id_key(alias) for finding in fixes for alias in finding.aliases)
        others, unreplayed = dict(self._replays), []
        for finding in fixes:
            # An alias that two fixes share proves neither.
            keys = (key for key in _keys_of(finding) if holders[key] <= 1)
            last = max((others.pop(key) for key in keys if key in others), default=None)
            if last is None or last.failed or last.at < self._fixed_at(finding):
                unreplayed.append(self._names[finding.id])
        failed = [replay.name for replay in others.values() if replay.failed]
        return len(fixes) + len(failed), unreplayed + failed

    def _unproven_fixes(self) -> Iterator[str]:
        if unreplayed := self.facts.unreplayed:
            yield f"fixes of a security-sensitive review lack a passing replay: {unreplayed.names}"
            return
        for finding in self._findings if self._replays else ():
            if finding.status != "resolved" or finding.severity == "P2":
                continue
            tried = (self._replays[key] for key in _keys_of(finding) if key in self._replays)
            last = max(tried, default=None)
            if last and last.failed and last.at >= self._fixed_at(finding):
                yield (
                    f"the fix of the {finding.severity} {self._names[finding.id]} failed its "
                    "replay, and it was neither raised again nor replayed with a pass"
                )

    def _fixed_at(self, finding: Finding) -> float:
        fixes = (step for step in finding.transitions if step.change == "resolved")
        return max((self._moment(step.source, step.iteration) for step in fixes), default=0)

    @cached_property
    def _names(self) -> dict[str, str]:
        return names_of(self._findings)

    def _tally(self, findings: Iterable[Finding], unitemised: int = 0) -> Tally:
        found = list(findings)
        names = (f"{self._names[finding.id]} ({finding.title[:60]})" for finding in found)
        return Tally(len(found) + unitemised, listed(names, len(found) + unitemised))


def _keys_of(finding: Finding) -> Iterator[str]:
    return map(id_key, (*finding.aliases, finding.id))


def _needs_replay(finding: Finding) -> bool:
    return finding.severity != "P2" or (finding.dimension or "").lower() == "security"
