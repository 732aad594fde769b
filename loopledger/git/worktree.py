"""The state of a git work tree, and which of its changes lie in a write set.

A state is a git tree of every file that is tracked or not ignored. It is made through an index
of our own, so the user's index, branch and stash are left alone, and neither commits nor
`assume-unchanged` can hide a change.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from loopledger.ledger.errors import BadInput
from loopledger.processes import commands

DIFF_BYTES_MAX = 4 << 20
CACHES = ("__pycache__", ".pytest_cache")
_GIT_SECONDS = 600.0
_LISTING_BYTES_MAX = 256 << 20
_EVERYTHING = ":/"
_IGNORE_RULES = ":(top,glob)**/.gitignore"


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

    def snapshot(self, since: str | None = None) -> str:
        """The present state. Files of the state `since` count even if they are ignored by now."""
        caches = [f":(top,exclude,glob)**/{name}/**" for name in CACHES]
        with self._index(since or self.commit() or "--empty") as index:
            self._git("add", "--all", "--", _EVERYTHING, *caches, index=index)
            return self._git("write-tree", index=index).decode().strip()

    def keep_ref(self, state: str) -> None:
        """Keep `git gc` from dropping a state that will be compared with later."""
        self._git("update-ref", f"refs/loopledger/{state}", state)

    def diff(self, before: str, after: str) -> bytes:
        options = ("--patch", "--binary", before, after, "--", _EVERYTHING)
        return self._git("diff-tree", *options, bytes_max=DIFF_BYTES_MAX)

    def outside(self, before: str, after: str, write_set: Sequence[str]) -> list[str]:
        """Paths, from the repository's top, that changed and are not in the write set."""
        inside = self._changes(before, after, _globs(write_set))
        return sorted(self._changes(before, after, [_EVERYTHING]).keys() - inside.keys())

    def undo(self, state: str, write_set: Sequence[str]) -> list[str]:
        """Put the write set back as it was in `state`, and return the paths that changed.

        Ignore rules go back first. Under changed rules an ignored file would look new, and go.
        """
        present, undone = self.snapshot(state), []
        if rules := self._changes(state, present, [_IGNORE_RULES]):
            if not rules.keys() <= self._changes(state, present, _globs(write_set)).keys():
                raise BadInput(f"{min(rules)} changed, so nothing was undone; put it back first")
            undone = self._restore(state, rules)
            present = self.snapshot(state)
        changes = self._changes(state, present, _globs(write_set))
        return sorted(undone + self._restore(state, changes))

    def check(self, write_set: Sequence[str]) -> None:
        """Raise BadInput for a pattern that git cannot use, such as one beyond the repository."""
        self._git("ls-files", "--", *_globs(write_set))

    def _restore(self, state: str, changes: dict[str, str]) -> list[str]:
        top = Path(os.fsdecode(self._git("rev-parse", "--show-toplevel").removesuffix(b"\n")))
        for path in (top / name for name, change in changes.items() if change == "A"):
            if path.is_symlink() or path.is_file():  # A nested repository is left in place.
                path.unlink()
        restored = b"".join(os.fsencode(p) + b"\0" for p, how in changes.items() if how != "A")
        with self._index(state) as index:
            whole = WorkTree(top)._git  # noqa: SLF001 (of this class)
            whole("checkout-index", "-f", "-z", "--stdin", index=index, stdin=restored)
        return list(changes)

    def _changes(self, before: str, after: str, pathspecs: Sequence[str]) -> dict[str, str]:
        """Each changed path, with git's letter for the change."""
        if not pathspecs:
            return {}
        listing = self._git(
            "diff-tree", "-r", "-z", "--name-status", before, after, "--", *pathspecs
        )
        fields = os.fsdecode(listing).split("\0")
        return dict(zip(fields[1::2], fields[::2], strict=False))

    @contextmanager
    def _index(self, state: str) -> Iterator[str]:
        with tempfile.TemporaryDirectory(prefix="loopledger-") as scratch:
            index = f"{scratch}/index"
            self._git("read-tree", state, index=index)
            yield index

    def _try(self, *arguments: str) -> str | None:
        with suppress(BadInput):
            return self._git(*arguments).decode(errors="replace").strip()
        return None

    def _git(
        self,
        *arguments: str,
        index: str | None = None,
        stdin: bytes = b"",
        bytes_max: int = _LISTING_BYTES_MAX,
    ) -> bytes:
        done = commands.run(
            ["git", "--no-replace-objects", *arguments],
            timeout_seconds=_GIT_SECONDS,
            cwd=self.folder,
            env={"GIT_INDEX_FILE": index} if index else None,
            stdin=stdin,
            output_bytes_max=bytes_max,
        )
        if done.exit_code:
            said = done.stderr.decode(errors="replace").strip()[-300:] or done.ending
            raise BadInput(f"`git {arguments[0]}` failed in {self.folder}: {said}")
        return done.stdout


def _globs(write_set: Sequence[str]) -> list[str]:
    return [f":(glob){pattern}" for pattern in write_set]
