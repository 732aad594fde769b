"""Reads a user's file within the size limit, or says why not."""

from pathlib import Path

from ledger.errors import BadInput
from ledger.limits import FILE_BYTES_MAX


def read_file(path: Path) -> bytes:
    try:
        if path.stat().st_size <= FILE_BYTES_MAX:
            with path.open("rb") as file:
                content = file.read(FILE_BYTES_MAX + 1)  # A pipe has no size to go by.
            if len(content) <= FILE_BYTES_MAX:
                return content
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    raise BadInput(f"{path}: a source file is at most 64 MiB")
