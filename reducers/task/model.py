"""A task run as plain data: what a live run and a checkpoint are both read into."""

from typing import Any, Literal, Self

import msgspec
from msgspec.structs import replace

from loopledger.reducers.history import History
from loopledger.reducers.sources import Packet, Source
from loopledger.reducers.task.records import Acceptance, Condition, Node, Priority
from loopledger.reducers.task.state import State
from loopledger.reducers.task.tree import Status
from loopledger.reducers.view import Flag, View

Phase = Literal["probe", "mine", "plan", "execute", "deliver"]
Outcome = Literal["passed", "caveat", "failed"]
OUTCOME_MARKS: dict[Outcome, str] = {"passed": "✅", "caveat": "⚠️", "failed": "❌"}
COMPLETED, PARTIAL = "Completed", "Partially Completed"

MINING_TITLES = {
    "literal": "Literal requirement",
    "goal": "True goal",
    "scope": "Implicit scope",
    "anti_goals": "Anti-goals",
    "ambiguities": "Ambiguities",
    "understanding": "Understanding gate",
}
# The sections of the audit trail, and the columns of each.
TRAIL = {
    "Retries": ("Node", "Attempt", "Method change", "Outcome"),
    "Unverified items": ("Item", "Reason"),
    "Assumptions": ("Assumption", "Rejected alternatives"),
    "Conflict rulings": ("Conflict", "Ruling", "Basis"),
    "Plan changes": ("Change", "Trigger", "Reason"),
    "Discretion reasons": ("Choice", "Reason"),
    "Failed subtrees": ("Node", "Reason", "Methods tried", "Inputs needed", "Reusable"),
    "Cuts": ("Node", "Constraint"),
    "Probes": ("Assumption", "Result"),
    "Gates and stops": ("Event", "By", "Reason"),
    "Other": ("Entry",),
}


class TrailRow(msgspec.Struct, frozen=True):
    """A line of the audit trail, with a cell for each column of its section."""

    cells: tuple[str, ...]
    source: Source


class Check(msgspec.Struct, frozen=True):
    """A command that the ledger ran. `output` is the end of what it printed."""

    command: str
    exit_code: int
    output: str
    source: Source


# Where no conclusion was given the goal stands in for it, behind this if the node failed.
NOT_MET = "Not met: "


class Conclusion(msgspec.Struct, frozen=True):
    """`claimed` marks a programmatic result that was typed, and that the ledger did not see."""

    text: str
    evidence: str
    outcome: Outcome
    source: Source
    check: Check | None = None
    claimed: bool = False

    def beside(self, goal: str) -> str:
        """What to show next to the goal: the text or, if that only repeats it, the evidence."""
        return self.evidence if self.text.removeprefix(NOT_MET) == goal else self.text

    @property
    def basis(self) -> str:
        return "checked" if self.check else "claimed" if self.claimed else ""


class Delivery(msgspec.Struct, frozen=True):
    deliverable: str
    checks: dict[str, str]
    self_check: list[Acceptance]
    source: Source


class TaskFacts(msgspec.Struct, kw_only=True):
    """What a reader gathers. `doubted` says that a node could be hidden or misread.

    `unreadable` says why a checkpoint's front matter, and so its status, could not be read.
    """

    state: State
    source: Source
    requirement: str = ""
    slug: str = ""
    timestamp: str = ""
    restatement: str = ""
    mining: dict[str, list[TrailRow]] = {}
    nodes: dict[str, tuple[Node, Source]] = {}
    conclusions: dict[str, Conclusion] = {}
    trail: dict[str, list[TrailRow]] = msgspec.field(default_factory=lambda: {s: [] for s in TRAIL})
    needs: dict[str, list[str]] = {}
    stop_reason: str = ""
    stop_needs: list[str] = []
    stopped: bool = False
    delivery: Delivery | None = None
    doubted: bool = False
    unreadable: str = ""
    flags: list[Flag] = []


class NodeView(msgspec.Struct, frozen=True, kw_only=True):
    """A node as it stands. `inherited` holds its ancestors' constraints, from the top down."""

    id: str
    parent: str | None
    level: int
    goal: str
    input: str
    constraints: str
    inherited: tuple[str, ...]
    output: str
    verification: str
    priority: Priority
    high_risk: bool
    cites: str
    justification: str
    status: Status
    retries: int
    conclusion: Conclusion | None
    source: Source

    @property
    def is_verified(self) -> bool:
        """A checkpoint may say `done` of a node whose verification is missing, or failed."""
        passed = self.conclusion is not None and self.conclusion.outcome != "failed"
        return passed and self.status == "done"


class Limit(msgspec.Struct, frozen=True):
    """`spent` is None where nothing says: a checkpoint holds no token count."""

    spent: int | None
    limit: int


class Limits(msgspec.Struct, frozen=True):
    """`retries` has the nodes that were retried, with what was spent on each one itself."""

    probes: Limit
    replans: Limit
    tokens: Limit
    retries: dict[str, Limit]


class RecoveryCard(msgspec.Struct, frozen=True):
    condition: Condition | None
    reason: str
    breakpoint: str
    completed_branches: tuple[str, ...]
    next_step: str
    required_inputs: tuple[str, ...]
    checkpoint: str
    resume: str


class TaskView(View, frozen=True, kw_only=True):
    """`verdict` is None while the work goes on. `nodes` has each parent before its children."""

    requirement: str
    slug: str
    timestamp: str
    settings: dict[str, Any]
    phase: Phase
    verdict: str | None
    restatement: str
    mining: dict[str, list[TrailRow]]
    nodes: tuple[NodeView, ...]
    next_node: str | None
    limits: Limits
    trail: dict[str, list[TrailRow]]
    delivery: Delivery | None
    recovery: RecoveryCard | None
    has_check: bool = False

    @property
    def trail_columns(self) -> dict[str, tuple[str, ...]]:
        return TRAIL

    @property
    def unfinished(self) -> list[str]:
        return [node.id for node in self.nodes if not node.is_verified]

    def status(self) -> dict[str, Any]:
        return super().status() | {
            "requirement": self.requirement,
            "settings": self.settings,
            "phase": self.phase,
            "next_node": self.next_node,
            "brakes": self.limits,
            "nodes": self.nodes,
            **self.closing(),
        }

    def in_doubt(self, reasons: tuple[str, ...]) -> Self:
        return replace(self, verdict=PARTIAL) if self.verdict == COMPLETED else self

    def growing_logs(self, history: History) -> list[list[Packet]]:
        """A checkpoint is rewritten at every step."""
        return []

    def headline(self) -> str:
        done = len(self.nodes) - len(self.unfinished)
        progress = f", {done}/{len(self.nodes)} done" if self.nodes else ""
        return f"{self.verdict or self.phase}{progress}"

    def closing(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "unfinished": self.unfinished, "recovery": self.recovery}
