"""Starting an experiment: what is fixed then, and how the folder is compared with it later."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from loopledger.access.handle import Ledger
from loopledger.git.worktree import WorkTree
from loopledger.git.write_set import WriteSet
from loopledger.ledger.errors import BadInput
from loopledger.ledger.masking import mask
from loopledger.measuring.checkout import check_write_set
from loopledger.measuring.files import digest, matching
from loopledger.recording import live
from loopledger.reducers.experiment.records import Inspection, Settings

_NEED_AN_EVALUATOR = ("guard", "timeout_seconds", "noise_runs", "confirm_runs", "keep_policy")
_UNTIL = {"metric": "passed", "direction": "maximize", "target": 1, "keep_policy": "until"}
_SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".r", ".jl")
_INTERPRETERS = ("python", "sh", "bash", "node", "ruby", "perl")
_TESTS = re.compile("test|spec", re.IGNORECASE)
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

    The setting `until` stands for a metric and an evaluator: changes stay while that command
    fails, and the run stops when it exits 0.
    """
    given, warnings = _with_until(dict(settings)), list[str]()
    if given.get("evaluator"):
        commands = [str(given[name]) for name in ("evaluator", "guard") if given.get(name)]
        place = Path(folder).resolve()
        if write_set and place.is_dir() and (work := WorkTree.containing(place)):
            obstacles, reached = check_write_set(work, list(write_set))
            warnings = obstacles + reached
        given |= _folder_settings(place, commands, evaluator_files, write_set)
        has_tests = given.get("guard") or "until" in settings
        if has_tests and not write_set and not any(map(_TESTS.search, evaluator_files)):
            warnings.append(
                "with no --write, the tests are open to edits, and a change can pass by weakening "
                "them. Name what may change with --write, or fix the tests with --evaluator-file"
            )
    elif evaluator_files or write_set or any(name in given for name in _NEED_AN_EVALUATOR):
        raise BadInput(
            "a guard, time-out, noise runs, keep policy, evaluator files and a write set apply "
            "only to `measure`; give an --evaluator too"
        )
    receipt = live.start(ledger, "experiment", run, given, key=key)
    fixed = list(given.get("evaluator_files", ()))
    receipt |= {"warnings": warnings} if warnings else {}
    return receipt | {"evaluator_files": fixed, "tree": given.get("tree")}


def _with_until(given: dict[str, Any]) -> dict[str, Any]:
    if "until" not in given:
        return given
    command = given.pop("until")
    if clash := given.keys() & {*_UNTIL, "evaluator", "min_delta", "confirm_runs"}:
        raise BadInput(f"`until` goes by an exit code alone, so it takes no `{min(clash)}`")
    if not isinstance(command, str) or not command.strip():
        raise BadInput("`until` needs a command")
    return given | _UNTIL | {"evaluator": command}


def inspect(settings: Settings) -> Inspection:
    """The run's folder as it is now."""
    folder = Path(settings.folder or "")
    digests = {pattern: digest(folder, pattern) for pattern in settings.evaluator_files}
    if settings.tree is None:
        return Inspection(evaluator_files=digests)
    work = WorkTree(folder)
    tree = work.snapshot(settings.tree)
    outside = work.outside(settings.tree, tree, settings.write_set) if settings.write_set else []
    names = [os.fsencode(path).decode(errors="replace") for path in outside[:_OUTSIDE_PATHS_MAX]]
    exact = WriteSet(work, settings.write_set).capture(tree) if settings.write_set else None
    return Inspection(
        evaluator_files=digests, commit=work.commit(), tree=tree, exact=exact, outside=names
    )


def _folder_settings(
    folder: Path, commands: list[str], patterns: Sequence[str], write_set: Sequence[str]
) -> dict[str, Any]:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    if any(mask(command.encode(errors="replace"))[1] for command in commands):
        raise BadInput("a command holds a credential; pass it in an environment variable instead")
    for pattern in patterns:
        if not matching(folder, pattern):
            raise BadInput(f"the evaluator file {pattern!r} matches no file in {folder}")
    writable = {path for pattern in write_set for path in matching(folder, pattern)}
    scripts = [
        script
        for command in commands
        for script in _scripts(folder, command)
        if writable.isdisjoint(matching(folder, script))
    ]
    fixed: dict[str, Any] = {
        "folder": str(folder),
        "evaluator_files": {name: digest(folder, name) for name in (*scripts, *patterns)},
    }
    if work := WorkTree.containing(folder):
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
