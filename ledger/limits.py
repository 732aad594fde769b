"""The bounds on what the gateway accepts, checked before anything is written."""

import json
import re
from typing import Any

import msgspec

from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import FOREIGN, Entry

RECORD_BYTES_MAX = 1 << 20
RECORD_DEPTH_MAX = 64
FILE_BYTES_MAX = 64 << 20
# An event of another ledger is kept whole: its header, a record, and a file in base64 if refused.
FOREIGN_BYTES_MAX = 128 << 20
# A batch is one transaction, and is held in memory until it is whole.
PACKET_BYTES_MAX = 256 << 20
APPEND_BYTES_MAX = 64 << 20
APPEND_LINES_MAX = 100_000
RUN_NAME_BYTES_MAX = 512
LOCK_WAIT_SECONDS = 30.0

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def check_run_name(name: str) -> None:
    if not name.strip():
        raise BadInput("a run needs a name")
    if _CONTROL.search(name) or name != name.encode(errors="replace").decode():
        raise BadInput(f"the run name {name!a} holds a control character or is not UTF-8")
    if len(name.encode()) > RUN_NAME_BYTES_MAX:
        raise BadInput(f"a run name is at most {RUN_NAME_BYTES_MAX} bytes; choose a shorter one")


def check_entry(entry: Entry) -> None:
    """Accept only one JSON object that every reader will read alike."""
    data = entry.data
    if len(data) > RECORD_BYTES_MAX:
        raise BadInput("a record is at most 1 MiB; put long text in a narrative")
    if len(entry.body) > (FOREIGN_BYTES_MAX if entry.type == FOREIGN else FILE_BYTES_MAX):
        raise BadInput("a file is at most 64 MiB")
    try:
        fields = _decode_object(data)
    except RecursionError:
        raise _too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"not a JSON object: {error}") from None
    if data.count(b"{") + data.count(b"[") > RECORD_DEPTH_MAX and is_too_deep(fields):
        raise _too_deep()
    # Decoders keep the last of two equal keys, which could hide a finding. Re-encoding drops
    # the other one's colon, so the slow check is needed only when colons went missing.
    again = msgspec.json.encode(fields)
    if again != data and (b"\\u003" in data or again.count(b":") != data.count(b":")):
        json.loads(data, object_pairs_hook=_refuse_repeated_keys)


def is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(RECORD_DEPTH_MAX):
        level = [
            child
            for item in level
            for child in (item.values() if isinstance(item, dict) else item)
            if isinstance(child, dict | list)
        ]
    return bool(level)


def _too_deep() -> BadInput:
    return BadInput(f"a record is at most {RECORD_DEPTH_MAX} levels deep")


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> None:
    seen: set[str] = set()
    for key, _ in pairs:
        if key in seen:
            raise BadInput(f"the key {key!a} is given twice in one object")
        seen.add(key)
