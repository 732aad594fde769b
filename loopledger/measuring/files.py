"""The files that a pattern means or a command runs, and their digest."""

import os
import shlex
from collections.abc import Iterator
from glob import escape, glob
from pathlib import Path

from blake3 import blake3

from loopledger.git.worktree import CACHES
from loopledger.ledger.errors import BadInput

_SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".r", ".jl")
_INTERPRETERS = ("python", "sh", "bash", "node", "ruby", "perl")


def matching(folder: Path, pattern: str) -> list[Path]:
    """The files that a name or glob means, with everything below a folder."""
    literal = escape(pattern) if (folder / pattern).exists() else pattern
    names = glob(literal, root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH207
    paths = {Path(os.path.normpath(folder / name)) for name in names}
    below = {file for path in paths if path.is_dir() for file in path.rglob("*")}
    return sorted(p for p in paths | below if p.is_file() and set(CACHES).isdisjoint(p.parts))


def digest(folder: Path, pattern: str) -> str:
    """Of names and contents, so that adding a file to a fixed folder changes it."""
    whole = blake3()
    for path in matching(folder, pattern):
        try:
            content = blake3().update_mmap(path).digest()
        except OSError as error:
            raise BadInput(f"cannot read the evaluator file {path}: {error}") from None
        whole.update(os.fsencode(os.path.relpath(path, folder)) + b"\0" + content)
    return whole.hexdigest()


def scripts_of(folder: Path, command: str) -> Iterator[str]:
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
