"""Finds git work trees from their files alone, since any command may ask and git starts slowly."""

import os
from pathlib import Path


def top_of(path: Path) -> Path | None:
    """The work tree that holds this path."""
    return next((f for f in (path, *path.parents) if os.path.lexists(f / ".git")), None)


def in_main_work_tree(path: Path) -> Path:
    """The same place in the repository's main work tree; `path` itself, unless in a linked one."""
    top = top_of(path)
    if top is None or not (top / ".git").is_file():
        return path
    try:
        private = top / _line_in(top / ".git").removeprefix("gitdir: ")
        common = (private / _line_in(private / "commondir")).resolve()
    except (OSError, ValueError):  # A submodule has no `commondir`.
        return path
    return common.parent / path.relative_to(top) if common.name == ".git" else path


def _line_in(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).rstrip("\r\n")
