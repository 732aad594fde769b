"""The files of a commit, or of the work tree with all that is uncommitted or untracked."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from shutil import copy2, copyfileobj
from tempfile import TemporaryDirectory

from loopledger.git.listing import Listing
from loopledger.git.repository import GitFailed, Repository
from loopledger.reducers.code.model import Checkout, Snapshot, is_within

# Git holds each path that it is given against each file. Past this many, a whole search is quicker.
_NAMED_MAX = 150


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

        `meanwhile` is called while git looks for changes, which is most of the time.
        """
        # Running the code leaves bytecode behind, which is no change to it.
        left_out = [*(f":(exclude,literal){path}" for path in checkout.excluded), ":(exclude)*.pyc"]
        with TemporaryDirectory(prefix="loopledger-") as scratch:
            index = f"{scratch}/index"
            with _adding_all(repository, index, left_out):
                head, own = repository.lookup(["HEAD^{commit}", "HEAD^{tree}"])
                meanwhile()
            id, files = _written(repository, index)
            if hidden := _hidden(repository, files):
                for mark in ("--no-assume-unchanged", "--no-skip-worktree"):
                    repository.git("update-index", mark, "-z", "--stdin", stdin=hidden, index=index)
                _add_all(repository, index, left_out)
                id, files = _written(repository, index)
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


def _copy_index(repository: Repository, copy: Path, second: Path) -> None:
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
        copy2(copy, second)


def _add_all(repository: Repository, index: str, pathspecs: Sequence[str]) -> int:
    """Returns how many files it added."""
    # Exit code 1 is for a file that cannot be read, or a nested repository with no commit.
    add = ("add", "--all", "--ignore-errors", "--verbose", "--", *pathspecs)
    return (b"\n" + repository.git(*add, index=index, exit_max=1)).count(b"\nadd '")


@contextmanager
def _adding_all(repository: Repository, index: str, pathspecs: Sequence[str]) -> Iterator[None]:
    """Makes `index` alongside the block, with git seeking edits and new files at once.

    Unless each new file is then plainly added, one `git add` does it all again.
    """
    others = ("ls-files", "-z", "--others", "--exclude-standard", "--", *pathspecs)
    _copy_index(repository, Path(index), Path(before := f"{index}.before"))
    with ExitStack() as searches:
        searches.enter_context(repository.running("add", "--update", "--", *pathspecs, index=index))
        found = searches.enter_context(repository.running(*others, index=before))
        yield
        with suppress(GitFailed):
            searches.close()
            new = [f":(literal){os.fsdecode(path)}" for path in found[0].split(b"\0")[:-1]]
            if not new or (len(new) <= _NAMED_MAX and _add_all(repository, index, new) == len(new)):
                return
    with suppress(FileNotFoundError):
        Path(before).replace(index)
    _add_all(repository, index, pathspecs)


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
