"""A review's stop decision: three signals and nine gates, as a pure function of `Facts`."""

import msgspec

from loopledger.reducers.deeploop import convergence
from loopledger.reducers.deeploop.convergence import (
    STOP_SCORE,
    Decision,
    Gate,
    Policy,
    Signal,
    Trend,
    rounded,
)
from loopledger.reducers.deeploop.convergence_graph import Bound, Graph
from loopledger.reducers.wording import listed

DEFAULTS = Policy(max_iterations=7, min_iterations=2, threshold=0.10, stuck_threshold=2)
GRAPH_BOUNDS = {
    "dimensionCoverage": Bound(0.8, blocking=True),
    "findingStability": Bound(0.7),
    "p0ResolutionRate": Bound(0.9, blocking=True),
    "evidenceDensity": Bound(1.0),
    "hotspotSaturation": Bound(0.6),
}
_LIST_THEM = (
    "List the findings that were only counted in `findingDetails`, each with its path:line, "
    'and say that they are not new: `"findingsNew": {"P0": 0, "P1": 0, "P2": 0}`.'
)


class Tally(msgspec.Struct, frozen=True):
    """How many there are of something, and the first few by name. False when there are none."""

    count: int = 0
    names: str = ""

    @classmethod
    def of(cls, names: "dict[str, None] | list[str]") -> "Tally":
        return cls(len(names), listed(names, len(names)))

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        return f"{self.count} ({self.names})" if self.names else str(self.count)


class SearchFacts(msgspec.Struct, frozen=True, kw_only=True):
    trivial: bool = False
    mode: str = ""
    debt: Tally = Tally()
    uncovered: Tally = Tally()
    uncited: Tally = Tally()


class Facts(msgspec.Struct, frozen=True, kw_only=True):
    """Where a review stands. Findings are the active ones, and `p0` and `p1` count unitemised.

    `unadjudicated` is empty where the run's own last adjudication did not fail. `search` is None
    before schema version 2. `cover_keys` names the keys of a record that cover what is uncovered.
    """

    cells: int
    uncovered: Tally = Tally()
    cover_keys: str = "`dimensions`"
    open_protocols: Tally = Tally()
    age: int = 0
    p0: Tally = Tally()
    p1: Tally = Tally()
    unlocated: Tally = Tally()
    unadjudicated: Tally = Tally()
    security_sensitive: bool = False
    replays_required: int = 0
    unreplayed: Tally = Tally()
    search: SearchFacts | None = None
    graph: Graph | None = None

    @property
    def age_required(self) -> int:
        return 2 if self.security_sensitive else 1


def is_stalled(ratio: float, policy: Policy) -> bool:
    return rounded(ratio) <= rounded(0.5 * policy.threshold)


def assess(policy: Policy, trend: Trend, facts: Facts) -> Decision:
    coverage = coverage_gate(facts)
    share = rounded(1 - facts.uncovered.count / facts.cells) if facts.cells else 1.0
    signals = (
        convergence.rolling_mean(trend, 2, 0.8 * policy.threshold, inclusive=True),
        convergence.noise_floor(trend, 3, 0.25),
        Signal("dimensionCoverage", 0.45, coverage.passed, share, 1.0, coverage.detail),
    )
    score = convergence.stop_score(signals)
    candidate = "composite_converged" if score >= STOP_SCORE else None
    if coverage.passed and not (facts.p0 or facts.p1):
        candidate = "all_dimensions_clean"
    gates = (
        _gate(
            "convergenceGate",
            candidate is not None,
            f"stop score {score:.2f}; needs {STOP_SCORE:.2f}, or full coverage and no P0 or P1",
            "Go on until iterations find little that is new.",
        ),
        coverage,
        blocker_gate(facts),
        evidence_gate(facts),
        _hotspot_gate(facts.graph),
        _gate(
            "claimAdjudicationGate",
            not facts.unadjudicated,
            f"active P0 and P1 awaiting adjudication: {facts.unadjudicated.count}",
            f"Send an `adjudication` record for {facts.unadjudicated.names or 'each P0 and P1'}.",
        ),
        _replay_gate(facts),
        _candidate_gate(facts.search),
        _fallback_gate(facts.search),
    )
    graph = facts.graph.decision if facts.graph else None
    return convergence.decide(
        policy, trend, signals, candidate, gates, gates_block=True, graph=graph
    )


def _gate(name: str, passed: bool, detail: str, advice: str) -> Gate:
    return Gate(name, passed, detail, "" if passed else advice)


def coverage_gate(facts: Facts) -> Gate:
    detail = (
        f"{facts.cells - facts.uncovered.count} of {facts.cells} cells covered; "
        f"traceability protocols open: {facts.open_protocols.count}; "
        f"stabilisation passes: {facts.age} of {facts.age_required}"
    )
    advice = ""
    if facts.uncovered:
        advice = f"Cover {facts.uncovered.names}, and say so in {facts.cover_keys}."
    elif facts.open_protocols:
        advice = f"Get these to pass in `traceabilityChecks`: {facts.open_protocols.names}."
    elif facts.age < facts.age_required:
        advice = (
            f"All is covered. Make stabilisation pass {facts.age + 1} of {facts.age_required}: "
            "one more iteration, which looks for what was missed."
        )
    return Gate("dimensionCoverageGate", not advice, detail, advice)


def blocker_gate(facts: Facts) -> Gate:
    advice = (
        f"Fix or disprove each active P0: {facts.p0.names}. Then name it in `resolvedFindings`, "
        "or in an `adjudication` record."
    )
    detail = f"active P0: {facts.p0.count}"
    return _gate("p0ResolutionGate", not facts.p0, detail, advice if facts.p0.names else _LIST_THEM)


def evidence_gate(facts: Facts) -> Gate:
    names = facts.unlocated.names
    advice = f"Give {names} again in `findingDetails`: `file` as path:line, `refines` as its id."
    return _gate(
        "evidenceDensityGate",
        not facts.unlocated,
        f"active P0 and P1 without a file and line: {facts.unlocated.count}",
        advice if names else _LIST_THEM,
    )


def _hotspot_gate(graph: Graph | None) -> Gate:
    name = "hotspotSaturationGate"
    for signal in graph.signals if graph else ():
        if signal.name == "hotspotSaturation":
            detail = f"saturation {signal.value:.3g}; needs {signal.threshold:.3g}"
            advice = "Review the hotspots under a second dimension, and send new `graphSignals`."
            return _gate(name, signal.met, detail, advice)
    return Gate(name, True, "no hotspots were supplied")


def _replay_gate(facts: Facts) -> Gate:
    name, required = "fixCompletenessReplayGate", facts.replays_required
    if not facts.security_sensitive:
        return Gate(name, True, "not security-sensitive")
    detail = f"{required - facts.unreplayed.count} of {required} fixes replayed"
    advice = (
        f"Check these fixes again, in `fixReplay`: {facts.unreplayed.names or facts.unreplayed}."
    )
    return _gate(name, not facts.unreplayed, detail, advice)


def _candidate_gate(search: SearchFacts | None) -> Gate:
    name = "candidateCoverageGate"
    if search is None or search.trivial:
        return Gate(name, True, "the scope is trivial" if search else "no bug-class search")
    detail = f"bug classes in debt: {search.debt}; required and uncovered: {search.uncovered}"
    advice = f"Search for {search.uncovered.names}, and list each in `searchCoverage.covered`."
    if search.debt:
        advice = f"Finish the search for {search.debt.names}, and say how in `searchLedger`."
    return _gate(name, not (search.debt or search.uncovered), detail, advice)


def _fallback_gate(search: SearchFacts | None) -> Gate:
    name = "graphlessFallbackGate"
    if search is None or search.mode in ("", "graph"):
        return Gate(name, True, "no fallback is in use")
    if search.mode != "graphless_fallback":
        advice = "Search with a graph, or as `graphless_fallback` with cited searches."
        return Gate(name, False, f"the search mode is {search.mode}", advice)
    detail = f"required bug classes without a cited search: {search.uncited}"
    advice = (
        f"Cite a search for {search.uncited.names}, in `searchLedger[].searchActions[]"
        ".evidenceRefs`."
    )
    return _gate(name, not search.uncited, detail, advice)
