"""The files of a commit, or of the work tree with all that is uncommitted or untracked."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory

from loopledger.git.listing import Listing
from loopledger.git.repository import GitFailed, Repository
from loopledger.reducers.code.model import Checkout, Snapshot, is_within


class Tree:
    def __init__(
        self,
        repository: Repository,
        files: Listing,
        id: str,
        commit: str | None,
        dirty: bool = False,
    ) -> None:
        self.repository, self.files = repository, files
        self.id, self.commit, self._dirty = id, commit, dirty

    @classmethod
    def stored(cls, repository: Repository, commit: str | None, id: str | None = None) -> "Tree":
        """A commit's tree, or the tree `id` that was seen on top of it."""
        found, own = repository.lookup([f"{id or commit}^{{tree}}", f"{commit}^{{tree}}"])
        if found is None:
            raise GitFailed(f"this clone does not have {id or commit}")
        files = Listing.of_tree(repository.paths("ls-tree", "-r", found[0]))
        return cls(repository, files, found[0], commit, found != own)

    @classmethod
    def working(
        cls,
        repository: Repository,
        checkout: Checkout,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> "Tree":
        """Made in a copy of the user's index, whose file times spare git from reading each file.

        `meanwhile` is called once, if possible while git leaves a core idle.
        """
        # Running the code leaves bytecode behind, which is no change to it.
        left_out = [*(f":(exclude,literal){path}" for path in checkout.excluded), ":(exclude)*.pyc"]

        @cache
        def heads() -> list[tuple[str, int] | None]:
            meanwhile()
            return repository.lookup(["HEAD^{commit}", "HEAD^{tree}"])

        with TemporaryDirectory(prefix="loopledger-") as scratch:
            index = f"{scratch}/index"
            with repository.running("config", "--bool", "core.ignoreCase", exit_max=1) as folds:
                _copy_index(repository, Path(index))
            # Only `git add` gives a new file the case of its tracked folder.
            if b"true" in folds[0] or not _add_changed(repository, index, left_out, heads):
                _add_all(repository, index, left_out)
            id, files = _written(repository, index)
            if hidden := _hidden(repository, files):
                for mark in ("--no-assume-unchanged", "--no-skip-worktree"):
                    repository.git("update-index", mark, "-z", "--stdin", stdin=hidden, index=index)
                _add_all(repository, index, left_out)
                id, files = _written(repository, index)
        head, own = heads()
        return cls(repository, files, id, head[0] if head else None, not own or own[0] != id)

    def snapshot(self, checkout: Checkout) -> Snapshot:
        digests = (self.files.digest(folder, checkout.excluded) for folder in ("", checkout.target))
        return Snapshot(self.commit, self.id, self._dirty, *digests)

    def blob(self, path: str | None) -> str | None:
        return self.files.get(path) if path else None

    def path_of(self, blob: str | None) -> str | None:
        """The one file with this content."""
        paths = self._by_blob.get(blob or "", [])
        return paths[0] if len(paths) == 1 else None

    @cached_property
    def _by_blob(self) -> dict[str, list[str]]:
        by_blob: dict[str, list[str]] = {}
        for path, id in self.files.items():
            by_blob.setdefault(id, []).append(path)
        return by_blob


def within(paths: Iterable[str], folder: str, excluded: Sequence[str]) -> list[str]:
    """The paths in a folder, less those that are, or are in, an excluded one."""
    return [
        path
        for path in paths
        if is_within(path, folder) and not any(is_within(path, name) for name in excluded)
    ]


def _copy_index(repository: Repository, copy: Path) -> None:
    index = repository.root / ".git/index"
    if not index.parent.is_dir():  # A linked work tree, or a submodule.
        given = repository.git("rev-parse", "--git-path", "index").removesuffix(b"\n")
        index = repository.root / os.fsdecode(given)
    with suppress(FileNotFoundError), index.open("rb") as file:
        with copy.open("wb") as copied:
            copyfileobj(file, copied)
        # Git rereads a file that is as new as the index, so the copy must be no newer.
        written = os.fstat(file.fileno()).st_mtime_ns
        os.utime(copy, ns=(written, written))


def _add_all(repository: Repository, index: str, pathspecs: Sequence[str]) -> None:
    # Exit code 1 is for a file that cannot be read, or a nested repository with no commit.
    repository.git("add", "--all", "--ignore-errors", "--", *pathspecs, index=index, exit_max=1)


def _add_changed(
    repository: Repository, index: str, pathspecs: Sequence[str], meanwhile: Callable[[], object]
) -> bool:
    """Quicker than `git add`, as edits and new files are sought at once. False if it cannot do."""
    edits = ("diff-files", "-z", "--name-status", "--ignore-submodules=dirty", "--", *pathspecs)
    others = ("ls-files", "-z", "--others", "--exclude-standard", "--", *pathspecs)
    with suppress(GitFailed):
        with repository.running(*edits, index=index) as edited:
            new = repository.git(*others, index=index)
        fields = os.fsdecode(edited[0]).split("\0")
        paths = fields[1::2] + os.fsdecode(new).split("\0")[:-1]
        # Only `git add` keeps the mode of a file in conflict.
        if "U" not in fields[::2] and all(_is_plain(repository.root / path) for path in paths):
            smaller = ["--index-version=4"] if paths else []  # It is then written twice.
            update = ("update-index", *smaller, "--add", "--remove", "--replace", "--", *paths)
            with repository.running(*update, index=index):
                meanwhile()
            return True
    return False


def _is_plain(path: Path) -> bool:
    """A folder is a nested repository or replaces a file, and attributes bear on other files."""
    return path.name != ".gitattributes" and not os.path.isdir(path)  # noqa: PTH112 (never raises)


def _written(repository: Repository, index: str) -> tuple[str, Listing]:
    """The id of the index's tree, and its files."""
    with repository.running("write-tree", "--missing-ok", index=index) as written:
        files = Listing(repository.git("ls-files", "-z", "-v", "--stage", index=index))
    return written[0].decode().strip(), files


def _hidden(repository: Repository, files: Listing) -> bytes:
    """The files on disk that are marked for git to pass over, as input for `update-index -z`."""
    root = os.fsencode(repository.root) + b"/"
    # A sparse checkout marks the files that it leaves out.
    return b"\0".join(
        path for tag, path in files.marked if tag == b"h" or os.path.lexists(root + path)
    )
