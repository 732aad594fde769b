"""Which repository a run is about, and which of its files are the ledger's own."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from loopledger.access.handle import Ledger, backend
from loopledger.git.repository import GitFailed, Repository, shown
from loopledger.reducers.code.model import Checkout, RunCode, Tie, is_within


def here(ledger: Ledger) -> tuple[Repository, Checkout]:
    """The repository around the working folder."""
    repository = Repository.containing(Path.cwd())
    folder = from_top(repository, Path.cwd()) or ""
    excluded = inside(repository, ledger_files(ledger))
    return repository, Checkout(root=shown(repository.root), folder=folder, excluded=excluded)


def repository_of(tie: Tie) -> Repository:
    """Where a tied run was started or, if that is gone, a clone of it around the working folder."""
    if (Path(tie.root) / ".git").exists():
        return Repository(Path(tie.root))
    with suppress(GitFailed):
        around = Repository.containing(Path.cwd())
        if shown(around.root) == tie.root or around.has(tie.snapshot.commit):
            return around
    raise GitFailed(f"{tie.root} is no longer a git work tree, and this folder is no clone of it")


def repository_for(code: RunCode) -> Repository:
    """The one that the user stands in, unless the run is tied to another that is still there.

    A run from a bundle never chooses the repository.
    """
    tie = None if code.foreign else code.tie
    if tie is None or not (Path(tie.root) / ".git").exists():
        return Repository.containing(Path.cwd())
    with suppress(GitFailed):
        around = Repository.containing(Path.cwd())
        if around.has(tie.snapshot.commit):
            return around
    return Repository(Path(tie.root))


def ledger_files(ledger: Ledger) -> list[Path]:
    """Its folder, unless it is in PostgreSQL."""
    folder = Path(backend(ledger).label)
    return [folder] if folder.is_absolute() else []


def from_top(repository: Repository, path: Path) -> str | None:
    """None outside the repository."""
    real = path.resolve()
    if not real.is_relative_to(repository.root):
        return None
    return "" if real == repository.root else shown(real.relative_to(repository.root))


def inside(repository: Repository, paths: Iterable[Path], target: str = "") -> tuple[str, ...]:
    """Those that can be left out of the repository without leaving out the target."""
    found = (from_top(repository, path) for path in paths)
    return tuple(path for path in found if path and not is_within(target, path))
