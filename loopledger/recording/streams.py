"""Splits what `append` is given into records, leaving the bytes of each as they are."""

from pathlib import Path
from typing import BinaryIO

import msgspec

from loopledger.access.handle import Ledger
from loopledger.ledger.errors import BadInput
from loopledger.ledger.limits import APPEND_BYTES_MAX, APPEND_LINES_MAX, RECORD_BYTES_MAX
from loopledger.ledger.protocol import Expectation
from loopledger.ledger.reading import read_file
from loopledger.recording.live import Receipt, append_labelled
from loopledger.reducers.sources import is_binary


def append_stream(
    ledger: Ledger,
    run: str,
    stream: BinaryIO,
    narrative: Path | None,
    key: str | None,
    expect: int | None,
    fence: int | None,
    keep_secrets: bool,
) -> Receipt:
    """`append` for the command line, whose errors name the file and line."""
    name = str(stream.name).replace("<stdin>", "standard input")
    try:
        records, labels = split_records(stream, name)
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror}") from None
    body = read_file(narrative) if narrative else None
    expected = Expectation(expect, fence)
    return append_labelled(ledger, run, records, labels, key, expected, body, keep_secrets)


def split_records(stream: BinaryIO, name: str) -> tuple[list[bytes], list[str]]:
    """The records in JSON Lines or in one pretty-printed object, and where each stands."""
    records: list[bytes] = []
    labels: list[str] = []
    size = 0
    for number, line in enumerate(iter(lambda: stream.readline(RECORD_BYTES_MAX + 6), b""), 1):
        size += len(line)
        if size > APPEND_BYTES_MAX or number > APPEND_LINES_MAX:
            raise BadInput(
                f"{name}, line {number}: one append is at most 64 MiB and 100,000 lines; "
                "send the records in several"
            )
        record = line.removeprefix(b"\xef\xbb\xbf").strip()
        if not record:
            continue
        label = f"{name}, line {number}"
        if is_binary(record):
            raise BadInput(f"{label}: not UTF-8 text; save it as UTF-8")
        if len(record) > RECORD_BYTES_MAX:
            raise BadInput(f"{label}: a record is at most 1 MiB; put long text in a narrative")
        if not records and not _is_json(record):
            whole = (record + b"\n" + stream.read(RECORD_BYTES_MAX + 1)).strip()
            return [whole], [label]
        records.append(record)
        labels.append(label)
    if not records:
        raise BadInput(f"{name} holds no record")
    return records, labels


def _is_json(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True
