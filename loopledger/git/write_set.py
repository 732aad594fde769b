"""Holds the files of a write set byte for byte, and puts them back.

Git's own trees cannot: `add` converts line ends, runs filters and drops most permissions. An exact
state is a tag object. Its tree has the write set's files as they are on disk, and its message is
a JSON object with the permissions of each that has neither 644 nor 755.
"""

import json
import os
import stat
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from loopledger.git.listing import LINK, SUBMODULE
from loopledger.git.worktree import Staged, WorkTree, globs
from loopledger.ledger.errors import BadInput

_PLAIN, _EXECUTABLE = "100644", "100755"
_IGNORE_RULES = ":(top,glob)**/.gitignore"
_TAG = "object {}\ntype tree\ntag files\ntagger loopledger <> 0 +0000\n\n{}\n"


class Undone(msgspec.Struct, frozen=True):
    """The paths that were put back, and the ref that holds them as they were before that."""

    paths: list[str] = []
    ref: str | None = None


class _File(msgspec.Struct, frozen=True):
    """A symbolic link has no permissions."""

    blob: str
    permissions: int | None


class WriteSet:
    """Files, folders and git globs, relative to the work tree's folder."""

    def __init__(self, work: WorkTree, patterns: Sequence[str]) -> None:
        self._work, self._pathspecs = work, globs(patterns)
        self._top = WorkTree(work.top())

    def capture(self, tree: str) -> str:
        """The exact state of the files on disk, of which `tree` is a snapshot."""
        with self._work.index(tree) as index:
            listed, found = self._work.entries(self._pathspecs, index), {}
            for path in listed:
                with suppress(FileNotFoundError):  # As in a sparse checkout.
                    if stat.S_ISREG(mode := (self._top.folder / path).lstat().st_mode):
                        found[path] = stat.S_IMODE(mode)
            names = b"".join(map(_quoted_line, found))
            blobs = self._top.git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names)
            rows = b"".join(
                os.fsencode(f"{raw.mode} {raw.blob}\t{path}\0")
                for (path, mode), blob in zip(found.items(), blobs.decode().split(), strict=True)
                if (raw := Staged(_EXECUTABLE if mode & 0o100 else _PLAIN, blob)) != listed[path]
            )
            if rows:
                self._top.git("update-index", "-z", "--index-info", index=index, stdin=rows)
                tree = self._top.git("write-tree", "--missing-ok", index=index).decode().strip()
        unusual = {path: mode for path, mode in found.items() if mode not in (0o644, 0o755)}
        tag = _TAG.format(tree, json.dumps(unusual)).encode()
        return (
            self._top.git("hash-object", "-w", "-t", "tag", "--stdin", stdin=tag).decode().strip()
        )

    def undo(self, tree: str, exact: str | None) -> Undone:
        """Go back to a state. Without `exact`, the files are as git would check `tree` out.

        Ignore rules go back first. Under changed rules an ignored file would look new, and go.
        """
        present, first = self._work.snapshot(tree), Undone()
        if rules := self._work.changes(tree, present, [_IGNORE_RULES]):
            if not set(rules) <= set(self._work.changes(tree, present, self._pathspecs)):
                raise BadInput(f"{min(rules)} changed, so nothing was undone; put it back first")
            first = self._restore(tree, exact, present, only=rules)
            present = self._work.snapshot(tree)
        rest = self._restore(tree, exact, present)
        return Undone(sorted({*first.paths, *rest.paths}), rest.ref or first.ref)

    def _restore(
        self, tree: str, exact: str | None, present: str, only: Collection[str] = ()
    ) -> Undone:
        held = self.capture(present)
        wanted, found = self._files(exact or tree), self._files(held if exact else present)
        paths = [p for p in only or sorted({*wanted, *found}) if wanted.get(p) != found.get(p)]
        if not paths:
            return Undone()
        added = {self._top.folder / path for path in paths if path not in wanted}
        restored = [path for path in paths if path in wanted]
        try:
            for path in restored:
                self._check_way(self._top.folder / path, added)
            self._work.keep_ref(held)
            for file in added:
                self._remove(file)
            for path in restored:
                self._write(path, wanted[path], is_raw=exact is not None)
        except OSError as error:
            raise BadInput(f"the change could not be wholly undone: {error}") from None
        return Undone(paths, f"refs/loopledger/{held}")

    def _files(self, state: str) -> dict[str, _File]:
        with self._work.index(state) as index:
            entries = self._work.entries(self._pathspecs, index)
        is_exact = self._top.git("cat-file", "-t", state) == b"tag\n"
        message = self._top.git("cat-file", "tag", state).splitlines()[-1] if is_exact else b"{}"
        unusual = json.loads(message)
        return {
            path: _File(
                one.blob, None if one.mode == LINK else unusual.get(path, int(one.mode[3:], 8))
            )
            for path, one in entries.items()
            if one.mode != SUBMODULE
        }

    def _check_way(self, file: Path, added: set[Path]) -> None:
        """Nothing that git does not hold may be removed, or followed, to make room for a file."""
        above = [p for p in file.parents if self._top.folder in p.parents]
        if added.intersection(above):
            return
        in_the_way = [p for p in above if not _is_folder(p) and os.path.lexists(p)]
        if not in_the_way and _is_folder(file):
            in_the_way = [p for p in file.rglob("*") if not _is_folder(p) and p not in added]
        if in_the_way:
            raise BadInput(f"{in_the_way[0]} is in the way of undoing {file}; move it first")

    def _remove(self, file: Path) -> None:
        """With the folders that it leaves empty, short of the run's own and the caller's."""
        file.unlink()
        with suppress(OSError):
            for folder in file.parents:
                if any(own.is_relative_to(folder) for own in (self._work.folder, Path.cwd())):
                    break
                folder.rmdir()

    def _write(self, path: str, content: _File, is_raw: bool) -> None:
        """By renaming, so that neither a kill nor a hard link leaves any file half written."""
        file = self._top.folder / path
        if _is_folder(file):
            for folder in [*sorted(file.rglob("*"), reverse=True), file]:
                folder.rmdir()
        file.parent.mkdir(parents=True, exist_ok=True)
        how = ["blob"] if is_raw else ["--filters", f"--path={path}"]
        data = self._top.git("cat-file", *how, content.blob)
        with tempfile.TemporaryDirectory(prefix=".loopledger-", dir=file.parent) as scratch:
            new = Path(scratch, "file")
            if content.permissions is None:
                new.symlink_to(os.fsdecode(data))
            else:
                new.write_bytes(data)
                new.chmod(content.permissions)
            new.replace(file)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _quoted_line(path: str) -> bytes:
    """As git reads a name that may hold a line break."""
    escaped = (b"\\%03o" % c if c in b'"\\\n\r' else bytes([c]) for c in os.fsencode(path))
    return b'"' + b"".join(escaped) + b'"\n'
