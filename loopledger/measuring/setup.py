"""Starting an experiment: what is fixed then, and how the folder is compared with it later."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from loopledger.access.handle import Ledger
from loopledger.git.worktree import WorkTree, globs
from loopledger.git.write_set import WriteSet
from loopledger.ledger.errors import BadInput
from loopledger.ledger.masking import mask
from loopledger.measuring.checkout import check_write_set
from loopledger.measuring.files import digest, matching, scripts_of
from loopledger.recording import live
from loopledger.reducers.experiment.records import Inspection, Settings

_NEED_AN_EVALUATOR = ("guard", "timeout_seconds", "noise_runs", "confirm_runs", "keep_policy")
_UNTIL = {"metric": "passed", "direction": "maximize", "target": 1, "keep_policy": "until"}
_TESTS = re.compile("(?<![a-z])(conftest|tests?|specs?)(?![a-z])", re.IGNORECASE)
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
    write set; those of `until`, unless it names them. The receipt lists all of these under
    `evaluator_files`. In a git repository, its `tree` is the starting state, which is held under
    `refs/loopledger/`.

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
        is_until = "until" in settings
        scripts, unfixed = _sorted_scripts(place, commands, write_set, is_until)
        given |= _folder_settings(place, commands, [*scripts, *evaluator_files], write_set)
        fixed_files = _files(place, given["evaluator_files"])
        warnings += [
            f"{script} lies in the write set, so a change can pass by editing it. Fix it with "
            "--evaluator-file, or name it with --write if it is the code to improve"
            for script in unfixed
            if not _files(place, [script]) <= fixed_files
        ]
        if is_until or given.get("guard"):
            warnings += _open_tests(place, evaluator_files, write_set, fixed_files)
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
    fixed: dict[str, Any] = {
        "folder": str(folder),
        "evaluator_files": {name: digest(folder, name) for name in patterns},
    }
    if work := WorkTree.containing(folder):
        fixed |= {"tree": work.snapshot(), "write_set": list(write_set)}
        work.keep_ref(fixed["tree"])
    elif write_set:
        raise BadInput(f"a write set is checked with git, which does not track {folder}")
    return fixed


def _sorted_scripts(
    folder: Path, commands: list[str], write_set: Sequence[str], fixes_all: bool
) -> tuple[list[str], list[str]]:
    """Those to fix, and those that a folder or glob of the write set leaves open."""
    named, writable = set(map(os.path.normpath, write_set)), _files(folder, write_set)
    found = [script for command in commands for script in scripts_of(folder, command)]
    scripts = [script for script in dict.fromkeys(found) if os.path.normpath(script) not in named]
    unfixed = [one for one in scripts if not fixes_all and writable & _files(folder, [one])]
    return [script for script in scripts if script not in unfixed], unfixed


def _open_tests(
    folder: Path, patterns: Sequence[str], write_set: Sequence[str], fixed: set[Path]
) -> list[str]:
    """A warning, if a change could pass by weakening the tests."""
    if write_set:
        work = WorkTree(folder)
        top, tracked = work.top(), work.entries(globs(write_set))
        names = (os.path.relpath(top / path, folder) for path in tracked if top / path not in fixed)
        test = next(filter(_TESTS.search, names), None)
        why = test and f"with {test} in the write set"
    else:
        why = None if any(map(_TESTS.search, patterns)) else "with no --write"
    advice = "Name what may change with --write, or fix the tests with --evaluator-file"
    risk = "the tests are open to edits, and a change can pass by weakening them"
    return [f"{why}, {risk}. {advice}"] if why else []


def _files(folder: Path, patterns: Iterable[str]) -> set[Path]:
    return {path for pattern in patterns for path in matching(folder, pattern)}
