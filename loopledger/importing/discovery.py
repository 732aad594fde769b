"""Finds runs on disk. The formats say which files are logs; this module walks the folders."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import msgspec

from loopledger.ledger.errors import BadInput
from loopledger.reducers.formats import Found, Probe

_ADVICE = "; for an experiment's table, give --columns; for a review, `import - --name RUN < FILE`"
HEAD_BYTES = 64 << 10
LINEAGES = "lineages"
_SKIPPED_FOLDERS = frozenset({".git", ".loopledger", "node_modules", "__pycache__", ".venv"})


class Candidate(msgspec.Struct):
    """A run on disk. `files` are relative to `folder`; `source` is that folder, or the one file.

    A candidate with `problems` cannot be recorded whole, so it is not recorded at all.
    """

    folder: Path
    log: str
    whole_folder: bool
    files: list[str] = []
    shares_folder: bool = False
    problems: list[str] = []
    skipped: list[str] = []

    @property
    def source(self) -> Path:
        return self.folder if self.whole_folder else self.folder / self.log


class Fanout(msgspec.Struct):
    """A folder with `lineages/`: its own files, and the runs that its merge is made of.

    `gone` has, by run, the label of each recorded lineage that lost its folder and has a blocker.
    """

    root: Candidate
    lineages: list[Candidate]
    gone: dict[str, str] = {}


def is_lineage(folder: Path) -> bool:
    return folder.parent.name == LINEAGES and not folder.name.startswith(("_", "."))


class Discovery:
    """`problems` are those outside any run. `skipped` are links and special files, never read."""

    def __init__(self, recognise: Callable[[Probe], Found | None]) -> None:
        self._recognise = recognise
        self.runs: list[Candidate] = []
        self.fanouts: list[Fanout] = []
        self.problems: list[str] = []
        self.skipped: list[Path] = []

    def add(self, given: Path) -> None:
        try:
            path = given.resolve(strict=True)
        except (OSError, RuntimeError) as error:
            self.problems.append(f"{given}: {getattr(error, 'strerror', error)}")
            return
        before = len(self.runs), len(self.fanouts), len(self.problems)
        if path.is_dir():
            try:
                self._walk(path, [])
            except RecursionError:  # What was found so far may lack files.
                del self.runs[before[0] :], self.fanouts[before[1] :]
                self.problems.append(f"{given}: its folders are nested too deeply to be searched")
        elif path.is_file():
            self._add_file(path)
        if before == (len(self.runs), len(self.fanouts), len(self.problems)):
            advice = _ADVICE if path.is_file() else ""
            self.problems.append(f"{given}: found nothing there that reads as a run{advice}")

    def _add_file(self, path: Path) -> None:
        found = self._probe(path, named=True, owners=[])
        if found and found.whole_folder:
            around = Discovery(self._recognise)
            around._walk(path.parent, [], named=path.name)
            self.runs += [run for run in around.runs if run.folder / run.log == path]
        elif found:
            self.runs.append(Candidate(path.parent, path.name, False, [path.name]))

    def _walk(self, folder: Path, owners: list[Candidate], named: str = "") -> None:
        """`owners` are the runs that take this folder's files, unless it has a log of its own."""
        files, folders, others = self._list(folder, owners)
        logs = self._logs_among(folder, files, named, owners)
        packets = [run for run in logs if run.whole_folder]
        labels = self._labels(folder) if LINEAGES in folders else []
        root = Candidate(folder, "", True, shares_folder=bool(packets)) if labels else None
        if packets or root:
            owners = [*packets, *filter(None, [root])]
        for owner in owners:
            within = "".join(f"{part}/" for part in folder.relative_to(owner.folder).parts)
            owner.files += [within + name for name in files]
            owner.skipped += [within + path.name for path in others]
        self.runs += logs
        self.skipped += others if owners else []
        for name in folders:
            if name != LINEAGES or not root:
                self._walk(folder / name, owners)
        if root:
            self._add_fanout(root, labels, packets, owners)

    def _add_fanout(
        self, root: Candidate, labels: list[str], packets: list[Candidate], owners: list[Candidate]
    ) -> None:
        parent = root.folder / LINEAGES
        files, folders, links = self._list(parent, owners)
        for owner in owners:
            owner.files += [f"{LINEAGES}/{name}" for name in files]
        lineages, found_any = list(packets), False
        for name in folders:
            if name not in labels:
                self._walk(parent / name, owners)
                continue
            silent, first = Candidate(parent / name, "", True), len(self.runs)
            self._walk(silent.folder, [silent])
            runs = _topmost(self.runs[first:], silent.folder)
            found_any |= bool(runs) or any(path.startswith("deltas/") for path in silent.files)
            # A lineage that died before writing its log must still count against the merge.
            lineages += runs or [silent]
        for link in links:
            if link.is_dir():
                problem = f"{link}: a lineage that is a symbolic link is not followed"
                lineages.append(Candidate(link, "", True, problems=[problem]))
        if found_any or packets:
            self.runs += [run for run in lineages if not run.log]
            self.fanouts.append(Fanout(root, lineages))

    def _labels(self, folder: Path) -> list[str]:
        folders = self._list(folder / LINEAGES, [], quiet=True)[1]
        return [name for name in folders if is_lineage(folder / LINEAGES / name)]

    def _logs_among(
        self, folder: Path, files: list[str], named: str, owners: list[Candidate]
    ) -> list[Candidate]:
        logs = []
        for name in files:
            if found := self._probe(folder / name, name == named, owners):
                beside = [p for p in found.beside if _is_plain_file(folder / p)]
                own = beside if found.whole_folder else [name]
                logs.append(Candidate(folder, name, found.whole_folder, own))
        packets = [run for run in logs if run.whole_folder]
        for run in packets:
            run.shares_folder = len(packets) > 1
        return logs

    def _probe(self, path: Path, named: bool, owners: list[Candidate]) -> Found | None:
        @cache
        def head() -> bytes:
            with path.open("rb") as file:
                return file.read(HEAD_BYTES)

        try:
            return self._recognise(Probe(path.name, path.parent.name, named, head))
        except OSError as error:
            self._report(f"{path}: {error.strerror}", owners)
        except BadInput as error:
            self._report(f"{path}: {error}", owners)
        return None

    def _list(
        self, folder: Path, owners: list[Candidate], quiet: bool = False
    ) -> tuple[list[str], list[str], list[Path]]:
        """Names of plain files and of folders, and paths of all else."""
        files, folders, others = [], [], []
        for entry in self._entries(folder, owners, quiet):
            if entry.is_file(follow_symlinks=False):
                files.append(entry.name)
            elif not entry.is_dir(follow_symlinks=False):
                others.append(folder / entry.name)
            elif entry.name not in _SKIPPED_FOLDERS:
                folders.append(entry.name)
        return files, folders, others

    def _entries(
        self, folder: Path, owners: list[Candidate], quiet: bool
    ) -> Iterator[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                yield from sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            if not quiet:
                self._report(f"{folder}: {error.strerror}", owners)

    def _report(self, problem: str, owners: list[Candidate]) -> None:
        self.problems.append(problem)
        for owner in owners:
            owner.problems.append(problem)


def _topmost(runs: list[Candidate], folder: Path) -> list[Candidate]:
    """The runs nearest to `folder`: not those nested in them, nor those in an `_archive`."""
    depths = [(len(run.folder.relative_to(folder).parts), run) for run in runs]
    depths = [
        (n, run) for n, run in depths if "_archive" not in run.folder.relative_to(folder).parts
    ]
    least = min((depth for depth, _ in depths), default=0)
    return [run for depth, run in depths if depth == least]


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
