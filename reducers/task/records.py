"""The settings and records of a task run."""

from typing import Annotated, Final, Literal

import msgspec

from loopledger.reducers.records import Record, Text

CHECKED: Final = "checked"
CHECK_FIXED: Final = "check_fixed"

PROBES_MAX = 2
REPLANS_MAX = 2
RETRY_DEFAULT, RETRY_MIN, RETRY_MAX = 2, 1, 3
BUDGET_DEFAULT, BUDGET_MIN, BUDGET_MAX = 80_000, 10_000, 500_000
NODES_MAX = 500
CHECK_SECONDS_DEFAULT = 300.0
MINING_PARTS = ("literal", "goal", "scope", "anti_goals", "ambiguities", "understanding")
AXES = ("Complete", "Correct", "Quality", "Usable")

Priority = Literal["main", "boundary", "enhance"]
PRIORITIES: tuple[Priority, ...] = ("main", "boundary", "enhance")
Condition = Literal["a", "b", "c", "d"]
NODE_ID = r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}"
# In Python, `$` alone would let a final newline through.
NodeId = Annotated[str, msgspec.Meta(pattern=rf"^{NODE_ID}$(?!\n)")]
Tokens = Annotated[int, msgspec.Meta(ge=0, le=10**9)]


def retry_limit(given: int | str) -> int:
    try:
        return min(max(int(given), RETRY_MIN), RETRY_MAX)
    except ValueError:
        return RETRY_DEFAULT


def token_limit(given: int) -> int:
    return min(max(given, BUDGET_MIN), BUDGET_MAX)


class Settings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    requirement: Text
    retry: int | str = RETRY_DEFAULT
    budget: int = BUDGET_DEFAULT
    auto: bool = False
    check: Text | None = None
    check_timeout: Annotated[float, msgspec.Meta(gt=0, le=10**7)] = CHECK_SECONDS_DEFAULT

    def __post_init__(self) -> None:
        self.retry, self.budget = retry_limit(self.retry), token_limit(self.budget)


class Step(Record, frozen=True, kw_only=True):
    """`tokens` is what was spent since the last record that gave a figure."""

    tokens: Tokens = 0


class Probe(Step, frozen=True, kw_only=True, tag="probe"):
    """A cheap check of a risky assumption."""

    assumption: Text
    result: Text


class SkipProbes(Step, frozen=True, kw_only=True, tag="skip_probes"):
    """Why no probe is needed."""

    reason: Text


class Goal(msgspec.Struct, frozen=True):
    goal: Text
    next_action: Text


class Scope(msgspec.Struct, frozen=True):
    """An implicit condition. Without evidence it is an assumption."""

    condition: Text
    evidence: str = ""


class Ambiguity(msgspec.Struct, frozen=True):
    question: Text
    reading: Text


class Understanding(msgspec.Struct, frozen=True):
    misreading: Text
    weakest_evidence: Text
    disputed: Text


class Mining(Step, frozen=True, kw_only=True, tag="mining"):
    """Any of the six parts. A part that is given again replaces the earlier one."""

    literal: Text | None = None
    goal: Goal | None = None
    scope: list[Scope] | None = None
    anti_goals: list[Text] | None = None
    ambiguities: list[Ambiguity] | None = None
    understanding: Understanding | None = None

    def sizes(self) -> dict[str, int]:
        """The number of conclusions in each part given."""
        given = ((part, getattr(self, part)) for part in MINING_PARTS)
        return {p: len(v) if isinstance(v, list) else 1 for p, v in given if v is not None}


class Node(msgspec.Struct, frozen=True, kw_only=True):
    """`cites` names a mining conclusion, such as `goal` or `scope.2`. `estimate` is in tokens."""

    id: NodeId
    parent: NodeId | None = None
    goal: Text
    input: str = ""
    constraints: str = ""
    output: str = ""
    verification: Text
    priority: Priority = "main"
    high_risk: bool = False
    cites: str = ""
    justification: str = ""
    code: bool = False
    estimate: Tokens = 0


class Plan(Step, frozen=True, kw_only=True, tag="plan"):
    """The whole tree. Until it is confirmed, another plan replaces it at no cost."""

    restatement: Text
    nodes: Annotated[list[Node], msgspec.Meta(min_length=1, max_length=NODES_MAX)]


class Gate(Step, frozen=True, kw_only=True, tag="gate"):
    """The user's answer to the plan."""

    decision: Literal["proceed", "adjust", "cancel"]
    reason: str = ""


class Edit(Step, frozen=True, kw_only=True):
    change: Text
    reason: Text
    nodes: Annotated[list[Node], msgspec.Meta(max_length=NODES_MAX)] = msgspec.field(
        default_factory=list
    )
    remove: Annotated[list[NodeId], msgspec.Meta(max_length=NODES_MAX)] = msgspec.field(
        default_factory=list
    )


class Replan(Edit, frozen=True, kw_only=True, tag="replan"):
    """Adds or replaces `nodes`, and removes the subtrees in `remove`."""

    trigger: Literal["gate_failure", "missed_dependency", "overturned_assumption"]


class Correction(Edit, frozen=True, kw_only=True, tag="correction"):
    """The user's own edit of the subtree under `node`, while the run is stopped for them."""

    node: NodeId


class Work(Step, frozen=True, kw_only=True):
    node: NodeId


class Begin(Work, frozen=True, kw_only=True, tag="begin"):
    """The first attempt at a node."""

    method: Text


class Retry(Work, frozen=True, kw_only=True, tag="retry"):
    """Another attempt, by a method that the node has not seen."""

    method: Text


class Redispatch(Work, frozen=True, kw_only=True, tag="redispatch"):
    """The one free repeat of a dispatch that never reached its worker."""

    reason: Text


class Output(Work, frozen=True, kw_only=True, tag="output"):
    """What the worker returned. The node is not done until it is verified."""

    summary: Text


class Verify(Work, frozen=True, kw_only=True, tag="verify"):
    """A node's verification. For a parent: whether its children add up to its goal."""

    passed: bool
    by: Literal["programmatic", "third_party", "self_check"]
    evidence: Text
    conclusion: str = ""
    caveat: str = ""
    likely_errors: list[Text] = msgspec.field(default_factory=list)
    reviewer: str = ""


class CheckFixed(msgspec.Struct, frozen=True, kw_only=True):
    """Data of a CHECK_FIXED event: where a run with a check began, and its scripts' digests."""

    folder: str
    scripts: dict[str, str]


class Checked(msgspec.Struct, frozen=True, kw_only=True):
    """Data of a CHECKED event, whose body is what the command printed.

    The ledger writes it in one batch with the `verify` that follows, which is then no claim.
    """

    node: str
    command: str
    folder: str
    exit_code: int
    seconds: float
    scripts: dict[str, str] = {}


class GiveUp(Work, frozen=True, kw_only=True, tag="give_up"):
    """Fails a subtree, or says of a failed one what would recover it and what can be reused."""

    reason: Text
    needs: list[Text] = msgspec.field(default_factory=list)
    reusable: list[Text] = msgspec.field(default_factory=list)


class Cut(Work, frozen=True, kw_only=True, tag="cut"):
    """Drops a subtree because of an outside hard constraint."""

    constraint: Text


class Stop(Step, frozen=True, kw_only=True, tag="stop"):
    """a: major conflict. b: retries spent and an input missing. c: budget. d: the user halts."""

    condition: Condition
    reason: Text
    needs: list[Text] = msgspec.field(default_factory=list)


class Integration(msgspec.Struct, frozen=True):
    format: Text
    semantics: Text
    units: Text


class Acceptance(msgspec.Struct, frozen=True):
    item: Text
    passed: bool
    evidence: Text
    remedy: str = ""


class Deliver(Step, frozen=True, kw_only=True, tag="deliver"):
    """`self_check` has the items Complete, Correct, Quality and Usable, and may add more."""

    deliverable: Text
    integration: Integration
    reread: Text
    self_check: list[Acceptance]


class Alternative(msgspec.Struct, frozen=True):
    alternative: Text
    reason: Text


class Assumption(Step, frozen=True, kw_only=True, tag="assumption"):
    """What is taken as true, and the readings that were rejected."""

    assumption: Text
    rejected: list[Alternative] = msgspec.field(default_factory=list)


class Conflict(Step, frozen=True, kw_only=True, tag="conflict"):
    """A conflict and how it was settled. During stop a, it is the user's ruling."""

    conflict: Text
    ruling: Text
    basis: Text


class Unverified(Step, frozen=True, kw_only=True, tag="unverified"):
    """Something that could not be checked."""

    item: Text
    reason: Text


class Discretion(Step, frozen=True, kw_only=True, tag="discretion"):
    """A free choice, such as ignoring an instruction inside the request."""

    choice: Text
    reason: Text


class Usage(Step, frozen=True, kw_only=True, tag="usage"):
    """Tokens spent, and nothing else."""

    tokens: Tokens


Remark = Assumption | Conflict | Unverified | Discretion | Usage
Planning = Probe | SkipProbes | Mining | Plan | Gate | Replan | Correction
Execution = Begin | Retry | Redispatch | Output | Verify | GiveUp | Cut
AnyRecord = Planning | Execution | Stop | Deliver | Remark

DECODER: msgspec.json.Decoder[AnyRecord] = msgspec.json.Decoder(AnyRecord)
