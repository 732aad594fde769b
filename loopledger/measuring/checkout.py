"""Keeps a run to the checkout that it was started in, and its write set to what can be undone."""

import os
from pathlib import Path

from loopledger.access.handle import Ledger, backend
from loopledger.git.listing import SUBMODULE
from loopledger.git.worktree import WorkTree, globs
from loopledger.ledger.errors import BadInput, LedgerError
from loopledger.measuring.files import digest, matching
from loopledger.reducers.experiment.records import Settings


def check_checkout(ledger: Ledger, run: str, settings: Settings) -> None:
    """Refuse a caller in another work tree, clone or copy, who means the files there.

    A caller who stands in no copy of the project can only mean the run's own folder.
    """
    folder, here = Path(settings.folder or "").resolve(), Path.cwd()
    if not folder.is_dir():
        raise BadInput(f"the run's folder {folder} is gone; put it back, or start a new run")
    own, ours = WorkTree.containing(folder), WorkTree.containing(here)
    if own and ours:
        if own.top() == ours.top():
            return
        is_copy = bool(settings.tree and ours.holds(settings.tree))
        is_copy = is_copy or bool(own.first_commits() & ours.first_commits())
    elif here.is_relative_to(own.top() if own else folder):
        return
    else:
        is_copy = False
    if is_copy or _has_evaluator(here, folder, settings) or _is_copied(ledger, run, folder):
        raise BadInput(
            f"{run!r} belongs to {folder}, and this is another copy of that project, so nothing "
            "was measured or changed. Go there, or start a run for this copy"
        )


def _has_evaluator(here: Path, folder: Path, settings: Settings) -> bool:
    """Whether the caller is in a folder with the same scripts. Globs could take long to search."""
    fixed = settings.evaluator_files
    scripts = [name for name in fixed if (folder / name).is_file()]
    return bool(scripts) and any(
        all((place / name).is_file() and digest(place, name) == fixed[name] for name in scripts)
        and any((place / name).resolve() != (folder / name).resolve() for name in scripts)
        for place in (here, *here.parents)
        if not folder.is_relative_to(place)
    )


def _is_copied(ledger: Ledger, run: str, folder: Path) -> bool:
    """Whether the run's folder has a ledger of its own, of which this one is a copy."""
    places = (place / ".loopledger" for place in (folder, *folder.parents))
    nearest = next((place.resolve() for place in places if place.is_dir()), None)
    used = Path(backend(ledger).label)
    if nearest is None or nearest == used or not used.is_absolute():
        return False
    try:
        with Ledger(nearest) as other:
            theirs = next(iter(backend(other).chain.run_events(run)), None)
    except LedgerError:
        return False
    return theirs is not None and theirs.hash == backend(ledger).chain.event(run, 1).hash


def check_write_set(work: WorkTree, write_set: list[str]) -> tuple[list[str], list[str]]:
    """Why it cannot be undone, if git would not hold a pattern's files; and lesser warnings."""
    work.entries(globs(write_set))  # Git refuses a pattern beyond the repository.
    top = work.top()
    submodules = [top / p for p, entry in work.entries([":/"]).items() if entry.mode == SUBMODULE]
    nested, reached = [top / path for path in work.nested()], set()
    obstacles = []
    for pattern in write_set:
        place = Path(os.path.normpath(work.folder / pattern))
        files = matching(work.folder, pattern) if submodules or nested else []
        folders = {folder for file in files for folder in file.parents}
        if inside := [one for one in submodules if one in folders or place.is_relative_to(one)]:
            why = f"reaches into the submodule {inside[0]}. Leave that out, or start the run there"
        elif inside := [one for one in nested if place.is_relative_to(one)]:
            why = f"lies in another repository, {inside[0]}. Start the run there"
        elif place.parent.resolve() != place.parent:
            why = f"leads through a symbolic link. Name {place.resolve()} instead"
        elif place != top and work.ignores(place):
            why = "is ignored by git. Track it with `git add --force`"
        else:
            reached |= folders.intersection(nested)
            continue
        obstacles.append(f"a change to {pattern!r} could be neither seen nor undone: it {why}")
    return obstacles, [
        f"changes in the repository {one} are neither seen nor undone" for one in sorted(reached)
    ]
