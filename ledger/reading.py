"""Reads a user's file within the size limit, or says why not."""

from pathlib import Path

from loopledger.ledger.errors import BadInput
from loopledger.ledger.limits import FILE_BYTES_MAX


def size_of(path: Path) -> int:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if size > FILE_BYTES_MAX:
        raise _too_large(path)
    return size


def read_file(path: Path) -> bytes:
    size = size_of(path)
    try:
        with path.open("rb") as file:
            content = file.read(size + 1)
            if len(content) > size:  # A pipe has no size to go by, and a log may have grown.
                content += file.read(FILE_BYTES_MAX - size)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(content) > FILE_BYTES_MAX:
        raise _too_large(path)
    return content


def _too_large(path: Path) -> BadInput:
    return BadInput(f"{path}: a source file is at most 64 MiB")
