"""Key files, and the small text files that hold checkpoints and proofs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopledger.ledger.errors import BadInput, CheckFailed
from loopledger.ledger.proofs.checkpoints import TEXT_BYTES_MAX
from loopledger.ledger.proofs.notes import SIGNER_PREFIX, Signer


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror or error}") from None
    except CheckFailed as error:
        raise CheckFailed(f"{path}: {error}") from None
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def read_text(path: Path) -> str:
    """Signed text holds no carriage return, so what an editor or a shell did can be undone."""
    with path.open("rb") as file:
        content = file.read(TEXT_BYTES_MAX + 1)
    if len(content) > TEXT_BYTES_MAX:
        raise BadInput("a key, checkpoint or proof is at most 1 MiB")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput("not UTF-8 text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").strip() + "\n"


def read_key(path: Path) -> Signer:
    if str(path).startswith(SIGNER_PREFIX):
        raise BadInput("--key and --sign take the path of a key file, not the key itself")
    with naming(path):
        return Signer.parse(read_text(path))


def write_key(path: Path, signer: Signer) -> None:
    """Readable by its owner alone from the first moment, and never over a file or link."""
    with naming(path):
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            raise BadInput("it exists, and a key never replaces a file; choose another") from None
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(f"{signer.secret()}\n".encode())
                file.flush()
                os.fsync(descriptor)
        except OSError:
            path.unlink()
            raise
