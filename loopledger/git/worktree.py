"""The state of a git work tree, and which of its changes lie in a write set.

A state is a git tree of every file that is tracked or not ignored, nested repositories aside. It
is made through an index of our own, so the user's index, branch and stash are left alone, and
neither commits nor `assume-unchanged` can hide a change.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from loopledger.git.repository import GitFailed, Repository
from loopledger.processes.commands import Capture

DIFF_BYTES_MAX = 4 << 20
CACHES = ("__pycache__", ".pytest_cache")
_EVERYTHING = ":/"


class Staged(msgspec.Struct, frozen=True):
    mode: str
    blob: str


class WorkTree(msgspec.Struct, frozen=True):
    """A write set is a list of files, folders and git globs, relative to `folder`."""

    folder: Path

    @classmethod
    def containing(cls, folder: Path) -> "WorkTree | None":
        """None outside a repository, and in a folder that the repository ignores."""
        if shutil.which("git") is None:
            return None
        tree = cls(folder)
        is_inside = tree._try("rev-parse", "--is-inside-work-tree") == "true"
        is_top = is_inside and not tree._try("rev-parse", "--show-prefix")
        return tree if is_top or (is_inside and not tree._try("check-ignore", ".")) else None

    def commit(self) -> str | None:
        return self._try("rev-parse", "--quiet", "--verify", "HEAD^{commit}")

    def top(self) -> Path:
        return Path(os.fsdecode(self.git("rev-parse", "--show-toplevel").removesuffix(b"\n")))

    def holds(self, state: str) -> bool:
        return self._try("cat-file", "-t", state) is not None

    def first_commits(self) -> set[str]:
        return set((self._try("rev-list", "--max-parents=0", "HEAD", "--") or "").split())

    def snapshot(self, since: str | None = None) -> str:
        """The present state. Files of the state `since` count even if they are ignored by now."""
        with self.index(since or self.commit() or "--empty") as index:
            self._spare_sparse_files(index)
            left_out = [f":(top,exclude,glob)**/{name}/**" for name in CACHES]
            left_out += [f":(top,exclude,literal){path}" for path in self.nested(index)]
            self.git("add", "--all", "--", _EVERYTHING, *left_out, index=index)
            return self.git("write-tree", "--missing-ok", index=index).decode().strip()

    def nested(self, index: str = "") -> list[str]:
        """Repositories that lie in this one, neither ignored nor tracked, from its top."""
        others = self._listed("--others", "--exclude-standard", "--", _EVERYTHING, index=index)
        return [path.removesuffix("/") for path in others if path.endswith("/")]

    def entries(self, pathspecs: Sequence[str], index: str = "") -> dict[str, Staged]:
        """By path from the top."""
        rows = (
            row.split("\t", 1) for row in self._listed("--stage", "--", *pathspecs, index=index)
        )
        return {path: Staged(*fields.split()[:2]) for fields, path in rows}

    def knows(self, pattern: str, state: str) -> bool:
        """Whether it matches a file that is tracked, or in the state."""
        return bool(self._listed(f"--with-tree={state}", "--", *globs([pattern])))

    def ignores(self, path: Path) -> bool:
        return self._try("check-ignore", "--", str(path)) is not None

    def keep_ref(self, state: str) -> None:
        """Keep `git gc` from dropping a state that will be compared with later."""
        self.git("update-ref", f"refs/loopledger/{state}", state)

    def diff(self, before: str, after: str) -> bytes:
        options = ("--patch", "--binary", before, after, "--", _EVERYTHING)
        return Capture(DIFF_BYTES_MAX, self.git("diff-tree", *options)).content()

    def outside(self, before: str, after: str, write_set: Sequence[str]) -> list[str]:
        """Paths, from the repository's top, that changed and are not in the write set."""
        inside = self.changes(before, after, globs(write_set))
        return sorted(set(self.changes(before, after, [_EVERYTHING])).difference(inside))

    def changes(self, before: str, after: str, pathspecs: Sequence[str]) -> list[str]:
        if not pathspecs:
            return []
        listing = self.git("diff-tree", "-r", "-z", "--name-only", before, after, "--", *pathspecs)
        return os.fsdecode(listing).split("\0")[:-1]

    @contextmanager
    def index(self, state: str) -> Iterator[str]:
        """An index of our own, which holds the state."""
        with tempfile.TemporaryDirectory(prefix="loopledger-") as scratch:
            index = f"{scratch}/index"
            self.git("read-tree", state, index=index)
            yield index

    def _spare_sparse_files(self, index: str) -> None:
        """What a sparse checkout leaves out has not been deleted."""
        # Every value, since `Repository` turns the setting off.
        if "true" not in (self._try("config", "--bool", "--get-all", "core.sparseCheckout") or ""):
            return
        top = WorkTree(self.top())
        skipped = {row[2:] for row in self._listed("-t", "--", _EVERYTHING) if row[0] in "Ss"}
        absent = skipped.intersection(self._listed("--deleted", "--", _EVERYTHING, index=index))
        paths = b"".join(os.fsencode(path) + b"\0" for path in absent)
        top.git("update-index", "--skip-worktree", "-z", "--stdin", index=index, stdin=paths)

    def _listed(self, *arguments: str, index: str = "") -> list[str]:
        listing = self.git("ls-files", "-z", "--full-name", *arguments, index=index)
        return os.fsdecode(listing).split("\0")[:-1]

    def _try(self, *arguments: str) -> str | None:
        with suppress(GitFailed):
            return self.git(*arguments).decode(errors="replace").strip()
        return None

    def git(self, *arguments: str, index: str = "", stdin: bytes = b"") -> bytes:
        return Repository(self.folder).git(*arguments, index=index, stdin=stdin)


def globs(write_set: Sequence[str]) -> list[str]:
    return [f":(glob){pattern}" for pattern in write_set]
