"""The files that a pattern means, and their digest."""

import os
from glob import escape, glob
from pathlib import Path

from blake3 import blake3

from loopledger.git.worktree import CACHES
from loopledger.ledger.errors import BadInput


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
