"""Our own restatement of the two scripts that stay upstream's. They read files, and no ledger."""

import json

STANDARD = ["correctness", "security", "traceability", "maintainability"]
NAMING = ("id", "findingId", "title", "summary", "text", "finding", "description")


def load(path):
    return json.loads(path.read_text())


def last_attempts(log):
    rows = map(json.loads, log.read_text().splitlines())
    return list({row["iteration"]: row for row in rows if row["type"] == "iteration"}.values())


def failed_terminal_gates(folder):
    config = load(folder / "deep-review-config.json")
    registry = load(folder / "deep-review-findings-registry.json")
    found, counts = registry["openFindings"], registry["findingsBySeverity"]
    cited = [f for f in found if f["severity"] != "P2" and f["file"] and f["line"]]
    dimensions = config.get("reviewDimensions", STANDARD)
    rows = last_attempts(folder / "deep-review-state.jsonl")
    done = [row for row in rows if row["status"] == "complete"]
    before_last = {name for row in done[:-1] for name in row["dimensions"]}
    traced = registry["traceability"]
    has_result = {result["protocolId"] for result in traced["results"]}
    is_traced = "traceability" not in dimensions or (
        traced["summary"].get("gatingFailures") == 0
        and has_result >= set(config["crossReference"]["core"])
    )
    passes = {
        "evidence": len(cited) >= counts["P0"] + counts["P1"],
        "scope": all(f["file"].startswith(tuple(config["reviewScopeFiles"])) for f in cited),
        "coverage": is_traced
        and all(registry["dimensionCoverage"].get(name) is True for name in dimensions)
        and before_last >= set(dimensions),
    }
    return [gate for gate, passed in passes.items() if not passed]


def names(finding):
    given = [finding] if isinstance(finding, str) else map(finding.get, NAMING)
    return [" ".join(name.lower().split()) for name in given if name]


def closeout_misses(folder, kind):
    """Empty for `synthesis_complete`."""
    log = f"deep-{kind}-state.jsonl"
    logs = sorted(folder.glob(f"lineages/*/{log}")) or [folder / log]
    rows = [row for one in logs for row in last_attempts(one)]
    if kind == "review":
        registry = load(folder / "deep-review-findings-registry.json")
        lists = ("openFindings", "resolvedFindings", "repeatedFindings")
        entries = [entry for name in lists for entry in registry.get(name, [])]
        listed = [row.get("findingDetails") or [] for row in rows]
    else:
        registry = load(folder / "findings-registry.json")
        entries = registry["keyFindings"]
        listed = [row.get("keyFindings") or row.get("findings") or [] for row in rows]
    reported = [names(finding) for findings in listed for finding in findings]
    known = {name for entry in entries for name in names(entry)}
    misses = [own[0] for own in reported if known.isdisjoint(own)]
    if len({names(entry)[0] for entry in entries}) < len({own[0] for own in reported}):
        misses.append("too few entries")
    counted = sum(r.get("findingsCount", 0) for r, own in zip(rows, listed, strict=True) if not own)
    if kind == "research" and registry["metrics"]["sourceFindings"] < counted:
        misses.append("too few source findings")
    return misses
