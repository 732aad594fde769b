"""Which run a source on disk is, wherever it, its repository or the ledger has moved.

A run's first import is keyed by its log's path: in its repository, else from the ledger's root,
else absolute. Release 0.1 always took one of the last two. Each is an ending of the absolute
path, so the endings find every run that may be meant, and what those recorded decides.
"""

import os
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache
from itertools import count
from pathlib import Path

import msgspec
from blake3 import blake3

from loopledger.access.handle import Ledger, backend
from loopledger.git.checkouts import ledger_files
from loopledger.git.identity import identify
from loopledger.ledger import codec, events
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry, FilePart, Import, RepositoryId
from loopledger.ledger.masking import mask
from loopledger.ledger.reading import read_file
from loopledger.ledger.work_trees import in_main_work_tree, top_of

# Keys in this scope tie the place of a log to its run. No run can have this name.
KEY_SCOPE = ""


class _Match(Enum):
    SAME_PLACE = auto()
    MOVED = auto()
    UNCLEAR = auto()
    OTHER = auto()


class Earlier(msgspec.Struct):
    """Where a run was last imported from. `log` is its last part, with the whole log's digest."""

    run: str
    key: str
    opening: Import
    repository: RepositoryId | None = None
    log: FilePart | None = None


class Sources:
    def __init__(self, ledger: Ledger) -> None:
        self._backend, self._is_folder = backend(ledger), bool(ledger_files(ledger))
        self._identify = cache(identify)

    def with_repository(self, opening: Entry, folder: Path) -> Entry:
        """An IMPORT entry that also says which repository its files are from."""
        repository = self._repository(folder)
        fields = opening.fields() | {"repository": repository}
        return Entry.of(opening.type, fields) if repository else opening

    def _repository(self, path: Path) -> RepositoryId | None:
        return self._identify(top) if (top := top_of(path)) else None

    def place(self, path: Path) -> str:
        """From the ledger's root if it lies below that, in any work tree; else absolute."""
        root = self._backend.root
        below = (one for one in (path, in_main_work_tree(path)) if one.is_relative_to(root))
        return str(one.relative_to(root) if (one := next(below, None)) else path)

    def free_key(self, path: Path) -> str:
        keys = _numbered(self._in_repository(path) or self.place(path))
        return next(key for key in keys if self._run_at(key) is None)

    def find(
        self, path: Path, goes_on: Callable[[Earlier], bool] | None = None
    ) -> tuple[str | None, list[Earlier]]:
        """The run of this log, or folder without one. Failing that, those that it may be.

        `goes_on` says whether the source carries on from a run. By default its log decides.
        """
        found: dict[_Match, list[Earlier]] = {match: [] for match in _Match}
        for earlier in self._candidates(path):
            match = self._match(path, earlier, goes_on or (lambda one: _log_goes_on(path, one)))
            if match is _Match.SAME_PLACE:
                return earlier.run, []
            found[match].append(earlier)
        moved = found[_Match.MOVED]
        return (moved[0].run, []) if len(moved) == 1 else (None, moved or found[_Match.UNCLEAR])

    def _match(self, path: Path, earlier: Earlier, goes_on: Callable[[Earlier], bool]) -> _Match:
        source = Path(earlier.opening.source)
        if path in (source, source / earlier.opening.log):
            # Build machines check every repository out at one path.
            is_other = _are_same(self._repository(path), earlier.repository) is False
            return _Match.UNCLEAR if is_other and not goes_on(earlier) else _Match.SAME_PLACE
        is_gone = not os.path.lexists(source)
        theirs = earlier.repository or (None if is_gone else self._repository(source))
        same = _are_same(self._repository(path), theirs)
        in_repository = earlier.key == self._in_repository(path)
        at_root = earlier.key == self.place(path)
        if same is False:
            return _Match.OTHER
        if not (in_repository or at_root):
            # Only with its whole project: a folder that was put in an archive is another run.
            log = source if source.name == earlier.opening.log else source / earlier.opening.log
            project = str(log).removesuffix(earlier.key)
            is_moved = earlier.log and project and not os.path.lexists(project) and goes_on(earlier)
            return _Match.MOVED if is_moved else _Match.OTHER
        # While the old place is still there, this may be another review on another branch.
        replaces = is_gone and (same or (at_root and self._is_folder))
        return _Match.MOVED if replaces or goes_on(earlier) else _Match.UNCLEAR

    def _candidates(self, path: Path) -> Iterator[Earlier]:
        """That of the ledger's present root comes first, as the one that release 0.1 would take."""
        endings = (str(Path(*path.parts[start:])) for start in range(len(path.parts) + 1))
        for place in dict.fromkeys([self.place(path), *endings]):
            for key in _numbered(place):
                if (run := self._run_at(key)) is None:
                    break
                yield self._earlier(run, place)

    def _earlier(self, run: str, key: str) -> Earlier:
        earlier = Earlier(run, key, Import("", ""))
        for event in self._backend.chain.run_events(run):
            if event.type == events.IMPORT:
                earlier.opening = msgspec.json.decode(event.data, type=Import)
                earlier.repository = earlier.opening.repository or earlier.repository
            elif event.type == events.FILE:
                part = msgspec.json.decode(event.data, type=FilePart)
                earlier.log = part if part.path == earlier.opening.log else earlier.log
        return earlier

    def _run_at(self, key: str) -> str | None:
        if not self._backend.exists():
            return None
        keyed = self._backend.chain.keyed(codec.key_digest(KEY_SCOPE, key))
        return keyed[1].run if keyed else None

    def _in_repository(self, path: Path) -> str | None:
        return str(path.relative_to(top)) if (top := top_of(path)) else None


def run_of_file(ledger: Ledger, given: str) -> str | None:
    """The run that was imported from this path. The path must not name another run."""
    run = Sources(ledger).find(Path(given).resolve())[0]
    chain, ending = backend(ledger).chain, "/" + given.removeprefix("./")
    if run == given or not backend(ledger).exists():
        return run
    is_name = next(chain.run_events(given), None) is not None
    names = chain.runs() if Path(given).suffix and not (run or is_name) else ()
    if other := next((name for name in names if f"/{name}".endswith(ending)), None):
        raise BadInput(
            f"the file {given!r} was never imported. Import it, or name the run {other!r}"
        )
    if run and is_name:
        raise BadInput(
            f"{given!r} is the name of one run, and from here the file of another, {run!r}. "
            f"Give ./{given} for that one, or run the command in a folder without this file"
        )
    return run


def _numbered(place: str) -> Iterator[str]:
    """The keys of the runs that share a path, as in different repositories."""
    return (f"{place}\0{number}" if number else place for number in count())


def _are_same(ours: RepositoryId | None, theirs: RepositoryId | None) -> bool | None:
    """None where that cannot be told, as of two remotes with one first commit: fork or template?"""
    if ours is None or theirs is None:
        return None
    if ours.origin and ours.origin == theirs.origin:
        return True
    origins_differ = bool(ours.origin and theirs.origin)
    if ours.first_commit and ours.first_commit == theirs.first_commit:
        return None if origins_differ else True
    return False if origins_differ or (ours.first_commit and theirs.first_commit) else None


def _log_goes_on(path: Path, earlier: Earlier) -> bool:
    if (log := earlier.log) is None:
        return True
    try:
        content = read_file(path)
    except BadInput:
        return False
    forms = content, mask(content)[0]
    return any(blake3(form[: log.size]).hexdigest() == log.digest for form in forms)
