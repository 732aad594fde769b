"""The files of a commit, or of the work tree with all that is uncommitted or untracked."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from blake3 import blake3

from loopledger.git.repository import GitFailed, Repository, shown
from loopledger.ledger.masking import mask
from loopledger.reducers.code.model import Checkout, Snapshot
from loopledger.reducers.code.paths import Paths
from loopledger.reducers.code.placing import FileText, is_text

_LINK, _SUBMODULE = "120000", "160000"


class Tree:
    """`files` gives each path's mode and object id, with a space between."""

    def __init__(
        self,
        repository: Repository,
        files: dict[str, str],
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
        rows = (row.split("\t", 1) for row in repository.paths("ls-tree", "-r", found[0]))
        files = {path: f"{about[:6]} {about.rpartition(' ')[2]}" for about, path in rows}
        return cls(repository, files, found[0], commit, found != own)

    @classmethod
    def working(cls, repository: Repository, excluded: Iterable[str]) -> "Tree":
        """Made in a copy of the user's index, whose file times spare git from reading each file."""
        # Running the code leaves bytecode behind, which is no change to it.
        left_out = [*(f":(exclude,literal){path}" for path in excluded), ":(exclude)*.pyc"]
        # Exit code 1 is for a file that cannot be read, or a nested repository with no commit.
        add = ("add", "--all", "--ignore-errors", "--", *left_out)
        with TemporaryDirectory(prefix="loopledger-") as scratch:
            index = f"{scratch}/index"
            _copy_index(repository, Path(index))
            repository.git(*add, index=index, exit_max=1)
            listing = repository.git("ls-files", "-z", "-v", "--stage", index=index)
            if _unhide(repository, listing, index):
                repository.git(*add, index=index, exit_max=1)
                listing = repository.git("ls-files", "-z", "-v", "--stage", index=index)
            id = repository.git("write-tree", "--missing-ok", index=index).decode().strip()
        head, own = repository.lookup(["HEAD^{commit}", "HEAD^{tree}"])
        tab = listing.find(b"\t")  # Each row is a tag, the mode, the id, the stage and the path.
        files = {row[tab + 1 :]: row[2 : tab - 2] for row in shown(listing).split("\0")[:-1]}
        return cls(repository, files, id, head[0] if head else None, not own or own[0] != id)

    def snapshot(self, checkout: Checkout) -> Snapshot:
        whole = self.digest("", checkout.excluded)
        target = self.digest(checkout.target, checkout.excluded) if checkout.target else whole
        return Snapshot(self.commit, self.id, self._dirty, whole, target)

    def digest(self, folder: str, excluded: Iterable[str]) -> str:
        paths = within(self.files, folder, excluded)
        return blake3("\0".join([*paths, *map(self.files.__getitem__, paths)]).encode()).hexdigest()

    def blob(self, path: str | None) -> str | None:
        about = self.files.get(path or "", _SUBMODULE)
        return None if about.startswith(_SUBMODULE) else about[7:]

    def path_of(self, blob: str | None) -> str | None:
        """The one file with this content."""
        paths = self._by_blob.get(blob or "", [])
        return paths[0] if len(paths) == 1 else None

    @cached_property
    def _by_blob(self) -> dict[str, list[str]]:
        by_blob: dict[str, list[str]] = {}
        for path, about in self.files.items():
            by_blob.setdefault(about[7:], []).append(path)
        return by_blob

    def texts(self, paths: Iterable[str]) -> dict[str, FileText]:
        """Of those that can be read as text."""
        ids = {path: id for path in paths if (id := self.blob(path))}
        contents = self.repository.blobs(ids.values())
        texts = {
            id: FileText(data, mask(data)[0]) for id, data in contents.items() if is_text(data)
        }
        return {path: texts[id] for path, id in ids.items() if id in texts}

    def paths(self, checkout: Checkout) -> Paths:
        special = {path: about for path, about in self.files.items() if about >= _LINK}
        submodules = {path for path, about in special.items() if about.startswith(_SUBMODULE)}
        ids = {path: about[7:] for path, about in special.items() if path not in submodules}
        targets = self.repository.blobs(ids.values())
        links = {path: shown(targets.get(id, b"/")) for path, id in ids.items()}
        files = (
            {p: about for p, about in self.files.items() if p not in submodules}
            if submodules
            else self.files
        )
        return Paths(files, checkout, links, submodules)


def within(paths: Iterable[str], folder: str, excluded: Iterable[str]) -> list[str]:
    """The paths in a folder, less those that are, or are in, an excluded one."""
    names = tuple(excluded)
    folders, prefix = tuple(f"{name}/" for name in names), f"{folder}/"
    if folder:
        paths = [path for path in paths if path.startswith(prefix) or path == folder]
    return [p for p in paths if not (p.startswith(names) and f"{p}/".startswith(folders))]


def _copy_index(repository: Repository, copy: Path) -> None:
    index = repository.root / ".git/index"
    if not index.parent.is_dir():  # A linked work tree, or a submodule.
        given = repository.git("rev-parse", "--git-path", "index").removesuffix(b"\n")
        index = repository.root / os.fsdecode(given)
    with suppress(FileNotFoundError), index.open("rb") as file:
        copy.write_bytes(file.read())
        # Git rereads a file that is as new as the index, so the copy must be no newer.
        written = os.fstat(file.fileno()).st_mtime_ns
        os.utime(copy, ns=(written, written))


def _unhide(repository: Repository, listing: bytes, index: str) -> bool:
    """Clear the marks that make git pass over a file on disk. Returns whether there were any."""
    marked = re.findall(rb"\0([hsS]) [^\t]*\t([^\0]*)", b"\0" + listing)
    root = os.fsencode(repository.root)
    # A sparse checkout marks the files that it leaves out.
    paths = [path for tag, path in marked if tag == b"h" or os.path.lexists(root + b"/" + path)]
    for flag in ("--no-assume-unchanged", "--no-skip-worktree") if paths else ():
        repository.git("update-index", flag, "-z", "--stdin", stdin=b"\0".join(paths), index=index)
    return bool(paths)
