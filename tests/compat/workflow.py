"""Makes the calls of spec-driven-loops' workflows in their order, and reads what they read."""

import json
from pathlib import Path

from click.testing import CliRunner

from loopledger.cli.main import group
from loopledger.reducers.deeploop.upstream_stems import STEMS
from tests.compat import unreplaced
from tests.compat.builders import iteration
from tests.compat.unreplaced import STANDARD, load
from tests.support import jsonl, write_tree

SPEC = "specs/cart"
CORE = ["spec_code", "checklist_evidence"]
MERGED = ("active_p0", "active_p1", "active_p2", "search_debt")
REVIEW_INPUTS = """activeP0 activeP1 evidenceBackedP0P1 securitySensitiveFixScope
    fixReplayRequiredRows fixReplayPassingRows searchDebt requiredBugClasses candidateCovered
    graphCoverageMode fallbackCoveredBugClasses unfinishedCoreProtocols"""
GRAPH_KEYS = {
    "graph_signals_json": dict,
    "graph_blockers_json": list,
    "graph_blockers_csv": str,
    "graph_stop_blocked": bool,
    "graph_decision_json": str,
    "graph_trace_json": list,
    "graph_convergence_score": float,
}
GRAPH_CODES = {"CONTINUE": "continue", "STOP_ALLOWED": "converged", "STOP_BLOCKED": "blocked"}


def run(*args, code=0):
    """In the current folder, which holds the ledger."""
    done = CliRunner().invoke(
        group, ["--ledger", ".loopledger", *map(str, args)], catch_exceptions=False
    )
    assert done.exit_code == code, done.output
    return done


def compat(*args, code=0):
    return json.loads(run("compat", *args, code=code).stdout)


class Workflow:
    """One loop, or with `label` one lineage of a fan-out."""

    def __init__(self, kind, label=None):
        self.kind, self.label, self.count, self.reasons = kind, label, 0, []
        self.folder = Path(SPEC, kind, *(["lineages", label] if label else []))
        self.log = self.folder / f"deep-{kind}-state.jsonl"
        self.config = self.folder / f"deep-{kind}-config.json"
        name = "deep-review-findings-registry" if kind == "review" else "findings-registry"
        self.registry = self.folder / f"{name}.json"
        self.modes = {"convergenceMode": "default", "depthMode": "default"}

    def send(self, event):
        Path("event.json").write_text(json.dumps(event))
        where = ("--run-directory", self.folder, "--event-json", "event.json")
        assert compat("append-mode-event", "--mode", self.kind, *where)["ok"]

    def emit(self, name, **data):
        """Keys that nobody reads back, such as digests, get a filler."""
        stem = STEMS[self.kind][name]
        known = {"generation": 1, "iterationId": f"iteration-{self.count + 1}", "mode": self.kind}
        scope = {key: known.get(key, f"session-{self.label}") for key in stem.scope.split()}
        filled = {key: known.get(key, "none") for key in stem.data.split()} | data
        self.send({"stem": f"deep_{self.kind}.{name}", "scope": scope, "data": filled})

    def begin(self, questions=(), **more):
        config = {"mode": self.kind, "specFolder": SPEC, "maxIterations": 7, "topic": "Carts"}
        if self.kind == "review":
            config |= {"reviewTarget": "shop", "reviewScopeFiles": ["shop/"]}
            config |= {"reviewDimensions": STANDARD, "crossReference": {"core": CORE}}
        config |= more
        self.modes |= config.get("antiConvergence", {})
        boxes = "".join(f"- [ ] {question}\n" for question in questions)
        anchored = f"<!-- ANCHOR:key-questions -->\n## Key questions\n{boxes}"
        strategy = (
            f"# Strategy\n\n{anchored}<!-- /ANCHOR:key-questions -->\n" if boxes else "# Plan\n"
        )
        write_tree(self.folder, {self.config.name: json.dumps(config)})
        self.emit("run_initialized", maxIterations=config["maxIterations"], target={})
        empty = {"openFindings": []} if self.kind == "review" else {"keyFindings": []}
        seeds = {self.registry.name: json.dumps(empty), f"deep-{self.kind}-strategy.md": strategy}
        write_tree(self.folder, seeds)
        return self

    def converge(self, *flags):
        own = ["--persist-snapshot", "--iteration", self.count + 1]
        if self.kind == "review":
            own = ["--security-sensitive-fix-scope", "false"]
            own += ["--fix-replay-required-rows", 0, "--fix-replay-passing-rows", 0]
        answer = compat(
            *("convergence", "--spec-folder", SPEC, "--loop-type", self.kind, "--session-id", "s"),
            *("--convergence-mode", self.modes["convergenceMode"]),
            *("--depth-mode", self.modes["depthMode"], "--stop-decision"),
            *("--config-path", self.config, "--state-log", self.log),
            *("--registry-path", self.registry, "--iteration-count", self.count, *own, *flags),
        )
        assert {key: type(answer[key]) for key in GRAPH_KEYS} == GRAPH_KEYS
        counters, stop = answer["loop_counters_json"], answer["stop_decision"]
        assert type(counters["stuckCount"]) is type(counters["consecutiveFailureCount"]) is int
        assert all(gate.keys() >= {"pass", "skipped"} for gate in stop["gates"].values())
        if self.kind == "review":
            assert stop["inputs"]["review"].keys() == set(REVIEW_INPUTS.split())
        return answer

    def decide(self):
        """The check before an iteration, with the rows that it leads to."""
        answer = self.converge()
        stop, code = answer["stop_decision"], GRAPH_CODES[answer["graph_decision"]]
        self.reasons.append(stop["reasonDetail"])
        if self.kind == "review":
            graph = {"signals": answer["graph_signals_json"], "decision": code}
            self.emit("graph_convergence_evaluated", **graph)
        if stop["decision"] == "BLOCKED":
            self.emit("blocked_stop_recorded", blockedGateIds=stop["blockedBy"])
        elif stop["decision"] == "STUCK_RECOVERY" and self.kind == "review":
            self.emit("recovery_started", normalizedStopReason="stuckRecovery")
        elif stop["decision"] == "STUCK_RECOVERY":
            self.send({"type": "event", "event": "stuckRecovery", "run": self.count})
        return stop

    def iterate(self, narrative, **fields):
        self.count += 1
        row = iteration(self.count, kind=self.kind, **fields)
        left = {f"iterations/iteration-{self.count:03}.md": f"# Iteration\n\n{narrative}\n"}
        write_tree(self.folder, left | {f"deltas/iter-{self.count:03}.jsonl": jsonl(row)})
        self.send(row)
        packet = ("--loop-type", self.kind, "--artifact-dir", self.folder)
        checked = run("compat", "verify-iteration", *packet, "--iteration", self.count)
        assert checked.stdout.startswith("OK ")
        self.reduce()

    def review(self, dimension, *found, traced="pass", **more):
        results = [{"protocolId": p, "status": traced, "gateClass": "hard"} for p in CORE]
        checks = {"results": results if dimension == "traceability" else []}
        worst = min((finding["severity"] for finding in found), default="P2")
        line = {"P0": "FAIL", "P1": "CONDITIONAL", "P2": "PASS"}[worst]
        fields = {"dimensions": [dimension], "findingDetails": found, "traceabilityChecks": checks}
        self.iterate(f"Review verdict: {line}", **fields, **more)

    def reduce(self, *flags):
        lineage = ("--artifact-dir", self.folder) if self.label else ()
        return compat("reduce-state", SPEC, *lineage, "--create-missing-anchors", *flags)

    def review_to_the_end(self, findings=(), **options):
        """`findings` has those of each of the first iterations."""
        while (stop := self.decide())["decision"] != "STOP":
            missing = stop["gates"]["dimensionCoverageGate"]["missing"]
            found = findings[self.count] if self.count < len(findings) else ()
            self.review(missing[0] if missing else "security", *found, **options)
        failed = unreplaced.failed_terminal_gates(self.folder)
        self.emit("terminal_gates_recorded", failedRequiredGateIds=failed, gateResults=[])
        paths = ("--registry-path", self.registry, "--state-log", self.log)
        verdict = compat("review-verdict", *paths)
        self.reduce("--emit-resource-map")
        return self.close(verdict)

    def merge(self):
        return compat("fanout-merge", "--loop-type", self.kind, "--artifact-dir", self.folder)

    def merge_reviews(self):
        merged = self.merge()
        counts = [part for key in MERGED for part in (f"--{key.replace('_', '-')}", merged[key])]
        gates = json.dumps(merged["failed_required_gate_ids"])
        return self.close(compat("review-verdict", *counts, "--failed-gate-ids", gates))

    def close(self, verdict=None):
        assert unreplaced.closeout_misses(self.folder, self.kind) == []
        if verdict is None:
            metrics = load(self.registry)["metrics"]
            answered = metrics["resolvedQuestions"]
            total = answered + metrics["openQuestions"]
            return self.emit("synthesis_complete", answeredCount=answered, totalQuestions=total)
        counts = {f"activeP{n}": verdict[f"active_p{n}"] for n in range(3)}
        severities = [finding["severity"] for finding in load(self.registry)["openFindings"]]
        assert list(counts.values()) == [severities.count(f"P{n}") for n in range(3)]
        self.emit("synthesis_complete", verdict=verdict["verdict"], **counts)
        return verdict

    def next_focus(self):
        strategy = (self.folder / f"deep-{self.kind}-strategy.md").read_text()
        return strategy.split("ANCHOR:next-focus -->")[1].splitlines()[3]

    def status(self):
        return json.loads(run("status", self.folder, "--json").stdout)
