"""Reads a user's file within the size limit, or says why not."""

from pathlib import Path

from ledger.errors import BadInput
from ledger.limits import FILE_BYTES_MAX


def size_of(path: Path) -> int:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if size > FILE_BYTES_MAX:
        raise _too_large(path)
    return size


def read_file(path: Path) -> bytes:
    size_of(path)
    try:
        with path.open("rb") as file:
            content = file.read(FILE_BYTES_MAX + 1)  # A pipe has no size to go by.
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(content) > FILE_BYTES_MAX:
        raise _too_large(path)
    return content


def _too_large(path: Path) -> BadInput:
    return BadInput(f"{path}: a source file is at most 64 MiB")
