"""Starting an experiment: what is fixed then, and how the folder is compared with it later."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from glob import escape, glob
from pathlib import Path
from typing import Any

from blake3 import blake3

from loopledger.access.handle import Ledger
from loopledger.git.worktree import CACHES, WorkTree
from loopledger.ledger.errors import BadInput
from loopledger.ledger.masking import mask
from loopledger.recording import live
from loopledger.reducers.experiment.records import Inspection, Settings

_NEED_AN_EVALUATOR = ("guard", "timeout_seconds", "noise_runs", "keep_policy")
_SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".r", ".jl")
_INTERPRETERS = ("python", "sh", "bash", "node", "ruby", "perl")
_OUTSIDE_PATHS_MAX = 100


def start_experiment(
    ledger: Ledger,
    run: str,
    settings: Mapping[str, Any],
    *,
    folder: str | os.PathLike[str] = ".",
    evaluator_files: Sequence[str] = (),
    write_set: Sequence[str] = (),
    key: str | None = None,
) -> dict[str, Any]:
    """Open an experiment, fixing the evaluator's folder and files and the write set.

    The scripts that the evaluator and the guard name are fixed too, unless they are in the
    write set. The receipt lists all of these under `evaluator_files`. In a git repository, its
    `tree` is the starting state, which is held under `refs/loopledger/`.
    """
    given = dict(settings)
    if given.get("evaluator"):
        commands = [str(given[name]) for name in ("evaluator", "guard") if given.get(name)]
        given |= _folder_settings(Path(folder).resolve(), commands, evaluator_files, write_set)
    elif evaluator_files or write_set or any(name in given for name in _NEED_AN_EVALUATOR):
        raise BadInput(
            "a guard, time-out, noise runs, keep policy, evaluator files and a write set apply "
            "only to `measure`; give an --evaluator too"
        )
    receipt = live.start(ledger, "experiment", run, given, key=key)
    fixed = list(given.get("evaluator_files", ()))
    return receipt | {"evaluator_files": fixed, "tree": given.get("tree")}


def inspect(settings: Settings) -> Inspection:
    """The run's folder as it is now."""
    folder = Path(settings.folder or "")
    if not folder.is_dir():
        raise BadInput(f"the run's folder {folder} is gone; put it back, or start a new run")
    digests = {pattern: _digest(folder, pattern) for pattern in settings.evaluator_files}
    if settings.tree is None:
        return Inspection(evaluator_files=digests)
    work = WorkTree(folder)
    tree = work.snapshot(settings.tree)
    outside = work.outside(settings.tree, tree, settings.write_set) if settings.write_set else []
    names = [os.fsencode(path).decode(errors="replace") for path in outside[:_OUTSIDE_PATHS_MAX]]
    return Inspection(evaluator_files=digests, commit=work.commit(), tree=tree, outside=names)


def _folder_settings(
    folder: Path, commands: list[str], patterns: Sequence[str], write_set: Sequence[str]
) -> dict[str, Any]:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    if any(mask(command.encode(errors="replace"))[1] for command in commands):
        raise BadInput("a command holds a credential; pass it in an environment variable instead")
    for pattern in patterns:
        if not _files(folder, pattern):
            raise BadInput(f"the evaluator file {pattern!r} matches no file in {folder}")
    writable = {path for pattern in write_set for path in _files(folder, pattern)}
    scripts = [
        script
        for command in commands
        for script in _scripts(folder, command)
        if writable.isdisjoint(_files(folder, script))
    ]
    fixed: dict[str, Any] = {
        "folder": str(folder),
        "evaluator_files": {name: _digest(folder, name) for name in (*scripts, *patterns)},
    }
    if work := WorkTree.containing(folder):
        work.check(write_set)
        fixed |= {"tree": work.snapshot(), "write_set": list(write_set)}
        work.keep_ref(fixed["tree"])
    elif write_set:
        raise BadInput(f"a write set is checked with git, which does not track {folder}")
    return fixed


def _scripts(folder: Path, command: str) -> Iterator[str]:
    """The script that each part of a command line runs. Later arguments are what it measures."""
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError as error:
        raise BadInput(f"cannot read the command {command!r}: {error}") from None
    before, found, place = "", False, ""
    for word in words:
        if word in ("&&", "||", ";", "|", "&", "("):
            before, found = "", False
            continue
        if before == "cd":
            place = os.path.join(place, word)  # noqa: PTH118 - it stays text, as it was typed.
        elif not found and not before.endswith((">", "<")):
            name = _script_name(before, word)
            if name and os.path.isfile(folder / place / name):  # noqa: PTH113 - never raises.
                found = True
                yield str(Path(place, name))
        before = word


def _script_name(before: str, word: str) -> str | None:
    program = Path(word).name.rstrip("0123456789.")
    if before == "-m":
        return word.replace(".", "/") + ".py"
    if program == "make":
        return "Makefile"
    is_run = "/" in word and not word.startswith("/") and not before
    is_read = Path(before).name.rstrip("0123456789.") in _INTERPRETERS
    is_script = is_run or is_read or word.casefold().endswith(_SCRIPT_SUFFIXES)
    return word if is_script and program not in _INTERPRETERS else None


def _files(folder: Path, pattern: str) -> list[Path]:
    """The files that a name or glob means, with everything below a folder."""
    literal = escape(pattern) if (folder / pattern).exists() else pattern
    names = glob(literal, root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH207
    paths = {Path(os.path.normpath(folder / name)) for name in names}
    below = {file for path in paths if path.is_dir() for file in path.rglob("*")}
    return sorted(p for p in paths | below if p.is_file() and set(CACHES).isdisjoint(p.parts))


def _digest(folder: Path, pattern: str) -> str:
    """Of names and contents, so that adding a file to a fixed folder changes it."""
    whole = blake3()
    for path in _files(folder, pattern):
        try:
            content = blake3().update_mmap(path).digest()
        except OSError as error:
            raise BadInput(f"cannot read the evaluator file {path}: {error}") from None
        whole.update(os.fsencode(os.path.relpath(path, folder)) + b"\0" + content)
    return whole.hexdigest()
