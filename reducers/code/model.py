"""What the ledger records of a git work tree. Paths are from the repository's top, which is ""."""

import posixpath
from typing import Annotated, Any, Literal, get_args

import msgspec

State = Literal[
    "found", "changed", "file_missing", "line_missing", "quote_missing", "ambiguous", "unchecked"
]
STATES: tuple[State, ...] = get_args(State)
FALSE_STATES: tuple[State, ...] = ("file_missing", "line_missing", "quote_missing")
# Checked as it is read, since a bundle's ids may be handed to git.
ObjectId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]
_QUOTE_CHARS_MAX = 200


class Hunk(msgspec.Struct, frozen=True):
    """`removed` lines from `old` on became `added` lines from `new` on."""

    old: int
    removed: int
    new: int
    added: int


class Snapshot(msgspec.Struct, frozen=True):
    """A work tree at one moment, or a commit. `dirty` says that `tree` is not the commit's.

    The digests are of all files and of the target's, less the ledger's own. They can be compared
    where git no longer has the tree.
    """

    commit: ObjectId | None
    tree: ObjectId
    dirty: bool
    digest: str = ""
    target_digest: str = ""

    def __str__(self) -> str:
        if self.commit is None:
            return "the work tree, before its first commit"
        return f"commit {self.commit[:12]}" + " with uncommitted changes" * self.dirty


class Checkout(msgspec.Struct, frozen=True, kw_only=True):
    """Where a run's paths start from: the repository's `root`, and the `folder` it was started in.

    `excluded` holds the ledger's own files and folders, which are no change to the code.
    """

    root: str
    folder: str = ""
    target: str = ""
    excluded: tuple[str, ...] = ()
    merge_base: ObjectId | None = None

    def from_top(self, path: str) -> str:
        """Of an absolute path, or one from `folder`. Outside the repository it opens with `..`."""
        root = posixpath.join("/", self.root)
        inside = posixpath.relpath(posixpath.join(root, self.folder, path), root)
        return "" if inside == "." else inside


class Dismissal(msgspec.Struct, frozen=True):
    """A finding that a person dismissed in an earlier run."""

    title: str
    file: str
    reason: str


class Tie(Checkout, frozen=True, kw_only=True):
    """Data of a TIE event. `changed` holds the first files that differ from the merge base."""

    snapshot: Snapshot
    changed: tuple[str, ...] = ()
    changed_count: int = 0
    dismissed: tuple[Dismissal, ...] = ()


class Cited(msgspec.Struct, frozen=True, omit_defaults=True):
    """A place as a finding gives it."""

    file: str | None = None
    line: int | None = None
    end_line: int | None = None
    quote: str | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else str(self.file)

    def key(self) -> "Cited":
        """As it is stored: a quote's beginning tells it from another.

        It keeps its spaces, so that a redaction finds a text in it.
        """
        quote = (self.quote or "").strip()[:_QUOTE_CHARS_MAX]
        return Cited(self.file, self.line, self.end_line, quote or None)


class Code(msgspec.Struct, frozen=True):
    """What lies at a finding's place. `reason` explains any state but `found`.

    `blob` is the file at `path` in `tree`. `by` says whether this was seen as the finding was
    recorded, or in a later check. Once it was followed, `first` is where it was found.
    """

    state: State
    path: str | None = None
    line: int | None = None
    end_line: int | None = None
    commit: ObjectId | None = None
    text: str | None = None
    reason: str | None = None
    tree: ObjectId | None = None
    blob: ObjectId | None = None
    by: Literal["record", "check"] = "record"
    checked_at: str = ""
    first: "Code | None" = None

    @property
    def is_false(self) -> bool:
        return self.state in FALSE_STATES

    @property
    def origin(self) -> "Code | None":
        """Where the finding is followed from, if it was ever found."""
        return self.first or (self if self.state == "found" else None)


class Placed(msgspec.Struct, frozen=True, omit_defaults=True):
    """In a check, `event` is the one that raised the finding. In a record, `alias` is its id."""

    cited: Cited
    code: Code
    event: str = ""
    alias: str = ""


class Observation(msgspec.Struct, frozen=True, omit_defaults=True):
    """Data of an OBSERVATION event: for a `check`, or else for the records of its batch."""

    snapshot: Snapshot | None = None
    problem: str = ""
    check: bool = False


class Details(msgspec.Struct, frozen=True, omit_defaults=True):
    """Body of an OBSERVATION event.

    `reviewed` gives the file that each `filesReviewed` entry names, or None if there is none.
    `blobs` gives the version of each file cited so far, or None if it is gone.
    """

    placed: tuple[Placed, ...] = ()
    reviewed: dict[str, str | None] = {}
    blobs: dict[str, str | None] = {}


class RunCode(msgspec.Struct, frozen=True):
    """A run's code: `seen` by its last completed iteration, and as last `checked`.

    `absent` holds the `filesReviewed` entries of that iteration that name no file, and `unfixed`
    the ids of active findings whose resolution did not count. A `foreign` run
    came in a bundle, so its `root` is never opened. A merge has `lineages`. A run is `ahead` if
    it has since withdrawn a finding on other code, which no iteration has reviewed.
    """

    tie: Tie | None = None
    seen: Snapshot | None = None
    first_checked: Snapshot | None = None
    checked: Snapshot | None = None
    absent: tuple[str, ...] = ()
    unfixed: tuple[str, ...] = ()
    foreign: bool = False
    ahead: bool = False
    lineages: "dict[str, RunCode]" = {}

    @property
    def reviewed(self) -> Snapshot | None:
        """What a tied run is about, or a merge whose lineages all saw the same."""
        if self.tie:
            return self.seen or self.tie.snapshot
        seen = [one.reviewed for one in self.lineages.values()]
        return seen[0] if len({one and one.tree for one in seen}) == 1 else None

    @property
    def subject(self) -> Snapshot | None:
        """The code that the findings speak of: as it was reviewed, or else as first checked."""
        if own := self.reviewed or self.first_checked:
            return own
        seen = [subject for one in self.lineages.values() if (subject := one.subject)]
        return seen[0] if len({one.digest for one in seen}) == 1 else None

    @property
    def any_tied(self) -> "RunCode":
        """A merge has no tie of its own, so it goes by a lineage's."""
        return next((one for one in self.lineages.values() if one.tie), self)

    def status(self) -> dict[str, Any] | None:
        shown = self.reviewed or self.checked
        if shown is None:
            return None
        return {
            "commit": shown.commit,
            "tree": shown.tree,
            "dirty": shown.dirty,
            "tied": self.reviewed is not None,
            "merge_base": self.tie and self.tie.merge_base,
        }


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")
