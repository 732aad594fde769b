"""A fan-out's merged registry and attribution table, under spec-driven-loops's keys."""

from collections.abc import Iterable, Sequence
from typing import Any

from loopledger.projections import markdown
from loopledger.projections.document import Cell, Document, Table
from loopledger.projections.layouts import deeploop, packets, research_report, review_registry
from loopledger.projections.layouts.review_registry import PROTOCOL_RESULTS, SEARCH_LISTS
from loopledger.reducers.deeploop.fields import as_dict, text_of
from loopledger.reducers.deeploop.rows import read_document
from loopledger.reducers.research.merge import Merged, ResearchMerge
from loopledger.reducers.research.view import ResearchView
from loopledger.reducers.review.merge import ReviewMerge
from loopledger.reducers.review.view import ReviewView
from loopledger.reducers.sources import Packet

Fields = dict[str, Any]
_HEADERS = ("Label", "Kind", "Model", "Iterations", "Convergence", "Salvaged", "Verdict")


class Leaf:
    """A lineage, with the registry that its own view gives."""

    def __init__(self, label: str, view: ReviewView | ResearchView, packet: Packet | None) -> None:
        self.label, self.view = label, view
        self.registry = packets.registry(view)
        metadata = read_document(packet.files.get("invocation-metadata.json")) if packet else None
        config = view.log.config
        own = as_dict(config.get("executor")) or {"kind": text_of(config, "executor")}
        said = (metadata or {}) | as_dict((metadata or {}).get("effectiveConfig"))
        said |= as_dict(said.get("executor"))
        keys = ("kind", "model", "reasoningEffort")
        self.executor = {key: text_of(said, key) or text_of(own, key) or None for key in keys}

    @property
    def score(self) -> float:
        return float(self.registry.get("metrics", self.registry)["convergenceScore"])


def review(view: ReviewMerge, leaves: Sequence[Leaf]) -> Fields:
    entries = [review_registry.entry(f) | {"_lineages": f.lineages} for f in view.findings]
    active = [entry for entry in entries if entry["status"] == "active"]
    own = [leaf.registry for leaf in leaves if isinstance(leaf.view, ReviewView)]
    reviews = [leaf.view for leaf in leaves if isinstance(leaf.view, ReviewView)]
    covered: dict[str, bool] = {}
    for name, done in (pair for one in own for pair in one["dimensionCoverage"].items()):
        covered[name] = covered.get(name, False) or done
    searched = {key: _union(one["candidateCoverage"][key] for one in own) for key in SEARCH_LISTS}
    return _origins(leaves) | {
        "mergedVerdict": view.verdict,
        "complete": view.complete,
        "doubts": [doubt.message for doubt in view.doubts],
        "failedRequiredGateIds": view.failed_gates,
        "openFindings": active,
        "resolvedFindings": [entry for entry in entries if entry["status"] != "active"],
        "findingsBySeverity": view.active,
        "unitemisedBySeverity": view.unitemised,
        "openFindingsCount": len(active),
        "resolvedFindingsCount": len(entries) - len(active),
        **{f"active{severity}": count for severity, count in view.outstanding.items()},
        "searchDebt": [{"bugClass": name} for name in view.search_debt],
        "dimensionCoverage": covered,
        "traceability": _traceability(own, _union(map(review_registry.core_protocols, reviews))),
        "searchCoverage": searched,
        "candidateCoverage": searched,
        "ruledOutCandidates": [search for one in own for search in one["ruledOutCandidates"]],
    }


def research(view: ResearchMerge, leaves: Sequence[Leaf]) -> Fields:
    questions = _entries("question", view.questions)
    answered = [bool(question.answered_by) for question in view.questions]
    lists = {
        "openQuestions": [q for q, done in zip(questions, answered, strict=True) if not done],
        "resolvedQuestions": [q for q, done in zip(questions, answered, strict=True) if done],
        "keyFindings": _entries("finding", view.key_findings),
    }
    own = [leaf.registry["metrics"] for leaf in leaves if isinstance(leaf.view, ResearchView)]
    metrics = {key: len(entries) for key, entries in lists.items()} | {
        "iterationsCompleted": sum(one["iterationsCompleted"] for one in own),
        "sourceFindings": sum(one["sourceFindings"] for one in own),
        "convergenceScore": round(sum(one["convergenceScore"] for one in own) / (len(own) or 1), 3),
    }
    rest = {"ruledOutDirections": _entries("ruled-out", view.ruled_out), "doubts": view.doubts}
    return _origins(leaves) | lists | rest | {"metrics": metrics}


def attribution(leaves: Sequence[Leaf]) -> str:
    rows: list[Sequence[Cell]] = [
        (
            *(leaf.label, leaf.executor["kind"], leaf.executor["model"], leaf.view.iterations),
            *(round(leaf.score, 3), None, leaf.registry.get("verdict")),
        )
        for leaf in leaves
    ]
    return markdown.render(Document("Fan-out attribution", [Table(_HEADERS, rows)]))


def resource_map(leaves: Sequence[Leaf]) -> str:
    """The sources that a research fan-out cites."""
    citing: dict[str, list[str]] = {}
    for leaf in leaves:
        for name in research_report.cited(leaf.view) if isinstance(leaf.view, ResearchView) else ():
            citing.setdefault(name, []).append(leaf.label)
    rows = [(name, ", ".join(labels)) for name, labels in sorted(citing.items())]
    table = Table(("Source", "Cited by"), rows, "No lineage cites a source.")
    return deeploop.generated("Resource map of the fan-out", [table])


def _origins(leaves: Sequence[Leaf]) -> Fields:
    return {
        "mergedFrom": [leaf.label for leaf in leaves],
        "lineageExecutors": {leaf.label: leaf.executor for leaf in leaves},
    }


def _entries(prefix: str, united: Sequence[Merged]) -> list[Fields]:
    return [
        {
            "id": f"{prefix}-{place}",
            "text": one.text,
            "wordings": list(dict.fromkeys(statement.text for statement in one.statements)),
            "sources": _union(statement.citations for statement in one.statements),
            "_lineages": one.lineages,
        }
        for place, one in enumerate(united, 1)
    ]


def _union(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(item for items in lists for item in items))


def _traceability(registries: Sequence[Fields], core: Sequence[str]) -> Fields:
    """Of each protocol, the worst result that any lineage got."""
    results = [result for one in registries for result in one["traceability"]["results"]]
    rank = {status: place for place, status in enumerate(PROTOCOL_RESULTS)}
    worst: dict[str, Fields] = {}
    for result in sorted(results, key=lambda one: rank.get(one["status"], 0)):
        worst.setdefault(result["protocolId"], result)
    return review_registry.traceability([worst[name] for name in sorted(worst)], core)
