"""Reads a live run: replays it through the rules, and keeps the words that they do not."""

import re

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.ledger.events import Event
from loopledger.reducers.history import History
from loopledger.reducers.records import record_of
from loopledger.reducers.sources import Source
from loopledger.reducers.task import records as r
from loopledger.reducers.task import rules
from loopledger.reducers.task.model import (
    NOT_MET,
    Check,
    Conclusion,
    Delivery,
    Outcome,
    TaskFacts,
    TrailRow,
)
from loopledger.reducers.task.state import edited, effective_stop, retries_spent
from loopledger.reducers.view import Flag, Level

_SLUG_CHARS_MAX = 40
_RESTATEMENT_LINES_MAX = 5
_LIKELY_ERRORS_MIN = 3
_OUTPUT_BYTES_MAX = 4000


def slug_of(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower()).strip("-")[:_SLUG_CHARS_MAX].rstrip("-") or "task"


def read(history: History) -> TaskFacts:
    reader = _Reader(history)
    for event in history.current:
        reader.take(event)
    return reader.facts


class _Reader:
    """Each record is read against the state before it."""

    def __init__(self, history: History) -> None:
        self._state = rules.initial_state(history.life.settings)
        self._source = Source.of(history.current[0])
        self._actor = ""
        self._methods: dict[str, list[str]] = {}
        self._open_retries: dict[str, int] = {}
        self._has_check = bool(history.life.settings.get("check"))
        self._check: Check | None = None
        self._fixed = rules.fixed_check(history.events)
        self._failed_commands: dict[str, str] = {}
        self._check_change: str | None = None
        self._generation = history.life.generation
        self.facts = TaskFacts(
            state=self._state,
            source=self._source,
            requirement=history.life.settings["requirement"],
            slug=slug_of(history.run),
        )

    def take(self, event: Event) -> None:
        self._source, self._actor = Source.of(event), event.actor
        if event.type != events.REFUSAL:
            self.facts.timestamp = f"{event.recorded_at[:19]}Z"
        record = record_of(event, r.DECODER)
        if record is None:
            self._life(event)
        elif isinstance(record, r.Work):
            self._work(record)
        elif isinstance(record, r.Remark):
            self._remark(record)
        else:
            self._planning(record)
        rules.evolve(self._state, event)
        self._check = None
        if ran := rules.check_in(event):
            output = event.body[-_OUTPUT_BYTES_MAX:].decode(errors="replace")
            self._check = Check(ran.command, ran.exit_code, output, self._source)
            self._check_change = self._change_in(ran)
            if ran.exit_code:
                self._failed_commands[ran.node] = ran.command

    def _change_in(self, ran: r.Checked) -> str | None:
        """How this check is another than the one that was set, or that failed before."""
        if self._failed_commands.get(ran.node, ran.command) != ran.command:
            return "by another command than the one that had failed"
        if (fixed := self._fixed) is None:
            return None
        if ran.folder != fixed.folder:
            return f"its check ran in {ran.folder}, and the run began in {fixed.folder}"
        edited = sorted(name for name, _ in ran.scripts.items() ^ fixed.scripts.items())
        return f"the check's script {edited[0]} is not as it was at the start" if edited else None

    def _row(self, section: str, *cells: str) -> None:
        self.facts.trail[section].append(TrailRow(cells, self._source))

    def _flag(self, code: str, message: str, level: Level = "warning") -> None:
        self.facts.flags.append(Flag(code, level, message, (self._source,)))

    def _halt(self, what: str, reason: str, needs: list[str]) -> None:
        self._row("Gates and stops", what, self._actor, reason)
        self.facts.stop_reason, self.facts.stop_needs = reason, needs

    def _life(self, event: Event) -> None:
        fields = event.fields() if event.type != events.RECORD else {}
        reason = fields.get("reason", "")
        if event.type == events.REFUSAL:
            refusal = msgspec.json.decode(event.data, type=events.Refusal)
            if refusal.rule.endswith("_spent"):
                self._flag("brake_held", f"A record was refused: {refusal.message}", "note")
        elif event.type == events.RESTART:
            message = f"{event.actor} began generation {self._generation}, with every limit at zero"
            self._flag("brakes_reset", message)
        elif event.type == events.RESUME:
            self._row("Gates and stops", "resume", event.actor, reason)
            if not self._state.awaits_ruling:
                self.facts.stop_reason, self.facts.stop_needs = "", []
            if extend := fields.get("extend"):
                budget = self._state.budget
                message = f"{event.actor} raised the budget from {budget:,} to {budget + extend:,}"
                self._flag("budget_extended", message)
        elif event.type in (events.PAUSE, events.CLOSE):
            self._row("Gates and stops", event.type, event.actor, reason)
            if not effective_stop(self._state):
                self.facts.stop_reason = reason

    def _remark(self, record: r.Remark) -> None:
        match record:
            case r.Assumption():
                rejected = "; ".join(f"{a.alternative} ({a.reason})" for a in record.rejected)
                self._row("Assumptions", record.assumption, rejected)
                if not rejected:
                    message = f"No rejected alternative is given for: {record.assumption}"
                    self._flag("alternatives_missing", message, "note")
            case r.Conflict():
                self._row("Conflict rulings", record.conflict, record.ruling, record.basis)
            case r.Unverified():
                self._row("Unverified items", record.item, record.reason)
            case r.Discretion():
                self._row("Discretion reasons", record.choice, record.reason)

    def _planning(self, record: r.AnyRecord) -> None:
        match record:
            case r.Probe():
                self._row("Probes", record.assumption, record.result)
            case r.SkipProbes():
                self._row("Discretion reasons", "Skipped the probes", record.reason)
            case r.Mining():
                self._mining(record)
            case r.Plan():
                self._plan(record)
            case r.Gate(decision="cancel"):
                self._halt("gate: cancel", record.reason, [])
            case r.Gate():
                self._row("Gates and stops", f"gate: {record.decision}", self._actor, record.reason)
            case r.Edit():
                self._edit(record)
            case r.Stop():
                self._stop(record)
            case r.Deliver():
                self._deliver(record)

    def _deliver(self, record: r.Deliver) -> None:
        before = self.facts.delivery.self_check if self.facts.delivery else []
        failing = {row.item for row in record.self_check if not row.passed}
        if cleared := [row.item for row in before if not row.passed and row.item not in failing]:
            message = (
                f"A second delivery no longer fails {', '.join(cleared)}, with no work between"
            )
            self._flag("self_check_softened", message)
        checks = msgspec.structs.asdict(record.integration) | {"reread": record.reread}
        self.facts.delivery = Delivery(record.deliverable, checks, record.self_check, self._source)

    def _mining(self, record: r.Mining) -> None:
        goal, gate = record.goal, record.understanding
        texts = {
            "literal": [record.literal or ""],
            "goal": [f"{goal.goal} (next action: {goal.next_action})"] if goal else [],
            "scope": [
                f"{s.condition} ({f'evidence: {s.evidence}' if s.evidence.strip() else 'assumed'})"
                for s in record.scope or ()
            ],
            "anti_goals": record.anti_goals or [],
            "ambiguities": [f"{a.question} Read as: {a.reading}" for a in record.ambiguities or ()],
        }
        if gate:
            texts["understanding"] = [
                f"likeliest misreading: {gate.misreading}; weakest evidence: "
                f"{gate.weakest_evidence}; most disputable: {gate.disputed}"
            ]
        for part in record.sizes():
            self.facts.mining[part] = [TrailRow((text,), self._source) for text in texts[part]]
        for scope in record.scope or ():
            if not scope.evidence.strip():
                self._row("Assumptions", scope.condition, "")
        if record.scope is not None and len(record.scope) < 3:
            self._flag("mining_thin", f"The scope needs 3 conditions, and has {len(record.scope)}")
        if record.anti_goals is not None and len(record.anti_goals) not in (1, 2):
            self._flag("mining_thin", f"There are {len(record.anti_goals)} anti-goals, not 1 or 2")

    def _plan(self, plan: r.Plan) -> None:
        self.facts.restatement = plan.restatement
        self.facts.nodes = {node.id: (node, self._source) for node in plan.nodes}
        if (lines := len(plan.restatement.strip().splitlines())) > _RESTATEMENT_LINES_MAX:
            message = f"The restatement has {lines} lines, over {_RESTATEMENT_LINES_MAX}"
            self._flag("restatement_long", message, "note")

    def _edit(self, edit: r.Edit) -> None:
        trigger = edit.trigger if isinstance(edit, r.Replan) else "user_correction"
        self._row("Plan changes", edit.change, trigger.replace("_", " "), edit.reason)
        self.facts.nodes |= {node.id: (node, self._source) for node in edit.nodes}
        if isinstance(edit, r.Correction):
            message = f"{self._actor} rebuilt {edit.node} as the user's correction, at no replan"
            self._flag("user_correction", message)
        after = edited(self._state.tree, edit)
        for node, slot in self._state.tree.items():
            if node not in after and slot.status != "done":
                message = f"{node} was removed from the plan while {slot.status}: {edit.reason}"
                self._flag("node_dropped", message)

    def _stop(self, stop: r.Stop) -> None:
        self._halt(f"stop {stop.condition}", stop.reason, stop.needs)
        state = self._state
        spent = [n for n in state.tree if retries_spent(state, n) >= state.retry]
        stuck = [node for node in spent if state.tree[node].status == "failed"]
        lacks_input = stop.needs or any(self.facts.needs.get(node) for node in stuck)
        if stop.condition == "b" and not (stuck and lacks_input):
            message = "Stop b needs both a subtree whose retries are spent and a missing input"
            self._flag("stop_unfounded", message)

    def _work(self, record: r.Work) -> None:
        node = record.node
        match record:
            case r.Begin() | r.Retry():
                self._attempt(record)
            case r.Verify():
                self._verify(record)
            case r.Cut():
                self._row("Cuts", node, record.constraint)
            case r.GiveUp():
                self._settle_retry(node, "given up")
                self.facts.needs[node] = record.needs
                lists = (self._methods.get(node, []), record.needs, record.reusable)
                self._row("Failed subtrees", node, record.reason, *map("; ".join, lists))
                self._conclude(node, record.reason, "given up", "failed")

    def _attempt(self, record: r.Begin | r.Retry) -> None:
        node, tried = record.node, self._methods.setdefault(record.node, [])
        if isinstance(record, r.Retry):
            self._settle_retry(node, "abandoned")
            self._open_retries[node] = len(self.facts.trail["Retries"])
            change = " → ".join([*tried[-1:], record.method])
            self._row("Retries", node, str(len(tried) + 1), change, "open")
        tried.append(record.method)

    def _settle_retry(self, node: str, outcome: str) -> None:
        if (index := self._open_retries.pop(node, None)) is not None:
            rows = self.facts.trail["Retries"]
            rows[index] = replace(rows[index], cells=(*rows[index].cells[:-1], outcome))

    def _verify(self, verify: r.Verify) -> None:
        node = self.facts.nodes[verify.node][0]
        self._settle_retry(node.id, "passed" if verify.passed else "failed")
        doubts = {}
        if verify.by == "self_check" and len(verify.likely_errors) < _LIKELY_ERRORS_MIN:
            doubts["self_check_weak"] = "self-checked without naming 3 likely errors"
        if node.code and verify.reviewer.strip() in ("", self._actor):
            doubts["reviewer_missing"] = "changes code, and names no separate reviewer"
        claimed = verify.by == "programmatic" and self._check is None
        if self._check is None and (self._has_check or (claimed and self._state.exit_codes)):
            doubts["check_claimed"] = "that is a claim: the ledger did not run its check"
        if self._check and self._check_change:
            doubts["check_changed"] = self._check_change
        caveats = [*filter(None, [verify.caveat.strip()]), *doubts.values()]
        if verify.passed:
            for code, doubt in doubts.items():
                self._flag(code, f"{node.id} passed, but {doubt}")
            for caveat in caveats:
                self._row("Unverified items", node.id, caveat)
        outcome: Outcome = "failed" if not verify.passed else "caveat" if caveats else "passed"
        text = verify.conclusion.strip() or ("" if verify.passed else NOT_MET) + node.goal
        self._conclude(node.id, text, verify.evidence, outcome, claimed)

    def _conclude(
        self, node: str, text: str, evidence: str, outcome: Outcome, claimed: bool = False
    ) -> None:
        self.facts.conclusions.pop(node, None)  # Keeps them in the order of finishing.
        self.facts.conclusions[node] = Conclusion(
            text, evidence, outcome, self._source, self._check, claimed
        )
