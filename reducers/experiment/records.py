"""What a live experiment stores: its settings, typed records, and the events of `measure`."""

from collections.abc import Iterable
from typing import Annotated, Final, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from loopledger.reducers.records import Record, Text

MEASURING: Final = "measuring"
MEASURED: Final = "measured"
INTERRUPTED: Final = "interrupted"

NOISE_RUNS_MAX = 25
CONFIRM_RUNS_DEFAULT = 5
# The exit code by which an evaluator says that it could not clean up after a time-out.
CLEANUP_UNVERIFIED = 125
# Far beyond any real metric, and low enough that sums and differences stay finite.
MAGNITUDE_MAX = 1e150

Direction = Literal["minimize", "maximize"]
KeepPolicy = Literal["score_improvement", "pass_only", "until"]
Role = Literal["evaluator", "confirmation", "guard"]
Judgement = Literal["baseline", "keep", "discard", "crash", "checks_failed"]
Value = Annotated[float, Meta(ge=-MAGNITUDE_MAX, le=MAGNITUDE_MAX)]
Number = Annotated[int, Meta(ge=0, le=10**9)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`evaluator_files` maps each fixed path to its digest; `tree` is git's tree at the start.

    `confirm_runs` is stored only if it was given, since an older release refuses to read it.
    """

    metric: Text
    direction: Direction
    target: Value | None = None
    max_iterations: Annotated[int, Meta(ge=1, le=10**9)] = 20
    min_delta: Annotated[float, Meta(ge=0, le=MAGNITUDE_MAX)] = 0.0
    evaluator: Text | None = None
    guard: Text | None = None
    timeout_seconds: Annotated[float, Meta(gt=0, le=10**7)] = 300.0
    noise_runs: Annotated[int, Meta(ge=1, le=NOISE_RUNS_MAX)] = 1
    confirm_runs: Annotated[int, Meta(ge=0, le=NOISE_RUNS_MAX)] | UnsetType = UNSET
    keep_policy: KeepPolicy = "score_improvement"
    folder: str | None = None
    evaluator_files: dict[str, str] = {}
    write_set: list[Text] = []
    tree: Annotated[str, Meta(pattern="^[0-9a-f]{40,64}$")] | None = None

    def __post_init__(self) -> None:
        if self.evaluator and not self.folder:
            raise ValueError("an evaluator needs a `folder`, which `start_experiment` fixes")
        if self.write_set and not self.tree:
            raise ValueError("a write set needs a `tree`, which `start_experiment` fixes")

    @property
    def is_until(self) -> bool:
        """Whether the evaluator is only to exit 0. The metric is then 1 for that, else 0."""
        return self.keep_policy == "until"

    def confirmations(self, noise_runs: int) -> int:
        given = self.confirm_runs
        return max(CONFIRM_RUNS_DEFAULT, noise_runs) if given is UNSET else given


class Experiment(Record, frozen=True, kw_only=True, tag="experiment"):
    """A result that the agent typed. With `supersedes`, a new result for that iteration."""

    status: Text
    metric: Value | None = None
    description: str = ""
    iteration: Number | None = None
    supersedes: Number | None = None
    hypothesis: str = ""
    commit: str | None = None
    metrics: dict[str, Value | None] = msgspec.field(default_factory=dict)


class Pivot(Record, frozen=True, kw_only=True, tag="pivot"):
    """A change of strategy. Without `deep`, it is as deep as the streak calls for."""

    strategy: Text
    previous: str = ""
    reason: str = ""
    deep: bool | None = None


class Inspection(msgspec.Struct, frozen=True, kw_only=True):
    """The folder at one moment. `outside` lists changed paths that are not in the write set.

    `tree` holds the files as git would commit them, and `exact` the write set byte for byte.
    """

    evaluator_files: dict[str, str]
    commit: str | None = None
    tree: str | None = None
    exact: str | None = None
    outside: list[str] = []


class Measuring(msgspec.Struct, frozen=True, kw_only=True):
    """Data of a MEASURING event. Its body is the diff from the tree `base` to the one seen.

    `watched` says that an INTERRUPTED event will follow if it is cut off.
    """

    description: str = ""
    hypothesis: str = ""
    supersedes: int | None = None
    seen: Inspection
    base: str | None = None
    watched: bool = False


class Interrupted(msgspec.Struct, frozen=True):
    """Data of an INTERRUPTED event: the MEASURING event of version `started` gets no result."""

    started: int


class Sample(msgspec.Struct, frozen=True, kw_only=True):
    """One run of a command. `problem` says why it gave no result."""

    role: Role
    exit_code: int
    seconds: float
    value: float | None = None
    passed: bool | None = None
    metrics: dict[str, float] = {}
    problem: str | None = None


class Measured(msgspec.Struct, frozen=True, kw_only=True):
    """Data of a MEASURED event, which ends the MEASURING event of version `started`.

    Its body is what the commands printed. `seen` is the folder after they ran. A confirmed
    `metric` is the mean of `confirmed_by` runs that played no part in choosing it. A `repeat`
    measured the last keep's files. `unmatched` has the write set's patterns that git knows no
    file for, and `prefix` is the run's folder from the repository's top.
    """

    started: int
    status: Judgement
    metric: float | None
    reason: str
    samples: list[Sample]
    seen: Inspection
    confirmed_by: int = 0
    repeat: bool = False
    unmatched: list[str] = []
    prefix: str | None = None


def values_of(samples: Iterable[Sample]) -> tuple[float, ...]:
    return tuple(sample.value for sample in samples if sample.value is not None)


class Estimate(msgspec.Struct, frozen=True):
    """`value` stands on `count` runs. `runs` are all the runs of that code, and give its noise."""

    value: float
    count: int
    runs: tuple[float, ...]


decode_record = msgspec.json.Decoder(Experiment | Pivot)
decode_measuring = msgspec.json.Decoder(Measuring).decode
decode_measured = msgspec.json.Decoder(Measured).decode
