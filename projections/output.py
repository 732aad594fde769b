"""Writes files under one folder, and never outside it, whatever their names hold."""

import errno
import fcntl
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG

from blake3 import blake3

from loopledger.ledger.errors import BadInput, LedgerError, Unavailable

DRAFT_NAME = ".loopledger-draft.tmp"
_FOLDER_NAME_CHARS_MAX = 80
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@lru_cache(maxsize=1024)  # Every link of a page asks.
def folder_name(run: str) -> str:
    """One path segment for a run, distinct even on a file system that ignores case."""
    slug = re.sub(r"[^a-z0-9._]+", "-", run.lower())[-_FOLDER_NAME_CHARS_MAX:].strip("-.")
    return run if slug == run else f"{slug or 'run'}~{blake3(run.encode()).hexdigest(5)}"


def path_under(root: Path, relative: str) -> Path:
    """Where `relative` goes. Steps up are spelt out, and a link that leads outside is refused."""
    segments = (s for s in relative.replace("\0", "%00").split("/") if s not in ("", "."))
    path = root.joinpath(*("%2E%2E" if s == ".." else s for s in segments))
    if path == root or not Path(os.path.realpath(path.parent)).is_relative_to(root.resolve()):
        raise BadInput(f"{path} would lie outside {root}; remove the link, or use another folder")
    return path


def holds(path: Path, content: bytes) -> bool:
    try:
        found = path.lstat()
        return (
            S_ISREG(found.st_mode)
            and found.st_size == len(content)
            and path.read_bytes() == content
        )
    except OSError:
        return False


def write_under(root: Path, relative: str, content: bytes) -> Path:
    """Replace the file in one step, so that a reader or a kill never leaves half of it."""
    path = path_under(root, relative)
    write_into(path.parent, [(path.name, content)])
    return path


def write_into(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """As `write_under`, for plain names in a folder that `path_under` has let through."""
    with ExitStack() as stack:
        draft = None
        for name, content in files:
            if holds(path := folder / name, content):
                continue
            try:
                draft = draft or stack.enter_context(_draft_in(folder))
                with draft.open("xb") as file:
                    file.write(content)
                draft.replace(path)
            except OSError as error:
                raise failure_to_write(path, error) from None


def failure_to_write(path: Path, error: OSError) -> LedgerError:
    failure = Unavailable if error.errno in _NO_ROOM else BadInput
    return failure(f"cannot write {path}: {error.strerror}")


@contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    """A free name. Holders of the folder's lock all use one name, which clears up after a kill."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        draft = folder / DRAFT_NAME
    except OSError:
        draft = folder / f".loopledger-{os.urandom(6).hex()}.tmp"
    try:
        draft.unlink(missing_ok=True)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
    finally:
        os.close(descriptor)
