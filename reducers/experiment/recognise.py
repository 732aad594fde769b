"""Tells an experiment log from other tables and JSON Lines, by its header and first rows."""

import re
from collections.abc import Iterator
from typing import Any

from loopledger.ledger.errors import BadInput
from loopledger.reducers.experiment import columns
from loopledger.reducers.experiment.cells import is_number
from loopledger.reducers.experiment.columns import NAMES, header_of, key_of, role_of, split
from loopledger.reducers.experiment.outcomes import outcome_of
from loopledger.reducers.formats import Found, Probe
from loopledger.reducers.jsonlines import parse_objects
from loopledger.reducers.sources import Packet, is_binary, split_lines

_HEAD_BYTES = 64 << 10
_TABLES = (".tsv", ".csv", ".tab")
_WALKED = (*_TABLES, ".jsonl", ".ndjson")
_NAMED = (*_WALKED, ".txt", ".log", ".json")
_LOG_NAME = re.compile("result|experiment|autoresearch", re.IGNORECASE)
# Words that few tables but an experiment log have for a status.
_LOOP_WORD = re.compile("keep|kept|discard|revert|baseline|crash|improved|checks_fail|better|worse")


def recognise(probe: Probe) -> Found | None:
    name = probe.name.casefold()
    if not (_may_be_named(name) if probe.named else name.endswith(_WALKED)):
        return None
    head = probe.head()
    if not is_binary(head):
        return Found(whole_folder=False) if _is_log(name, head, probe.named) else None
    if probe.named and name.endswith(_WALKED):
        raise BadInput("the file is not UTF-8 text; save it as UTF-8")
    # Recorded, so that `audit` says it is unreadable instead of it being passed over.
    return Found(whole_folder=False) if name.endswith(_TABLES) and _LOG_NAME.search(name) else None


def reads(packet: Packet) -> bool:
    file, name = packet.files.get(packet.log), packet.log.casefold()
    if file is None or not packet.source.endswith(packet.log) or not _may_be_named(name):
        return False
    # A log that was emptied after its import is still an experiment's.
    return name.endswith(_TABLES) or _is_log(name, file.content[:_HEAD_BYTES], named=True)


def is_json_lines(lines: list[str]) -> bool:
    first = next((line for line in lines if line.strip() and not line.startswith("#")), "")
    return first.strip() == "[" or first.lstrip(" \t[").startswith("{")


def _may_be_named(name: str) -> bool:
    return name.endswith(_NAMED) or "." not in name or ".tsv." in name


def _is_log(name: str, head: bytes, named: bool) -> bool:
    lines = split_lines(head.decode("utf-8-sig", errors="replace"))
    if is_json_lines(lines) or name.endswith((".jsonl", ".ndjson", ".json")):
        return any(_is_log_object(fields, named) for fields in _objects(lines))
    for index, line in enumerate(lines):
        if implied := columns.implied_header(line):
            status = split(line, implied[0])[len(implied[1]) - 2]
            if _is_loop_word(status) and (named or _LOG_NAME.search(name)):
                return True
        if header := header_of(line):
            rows = [split(row, header[0]) for row in lines[index + 1 :] if row.strip()]
            return _is_log_table(name, list(map(key_of, header[1])), rows, named)
    return False


def _objects(lines: list[str]) -> Iterator[dict[str, Any]]:
    """By line, or as a whole for an array or pretty-printed objects, whose end may be cut off."""
    whole = "\n".join(lines).lstrip()
    is_whole = whole.startswith(("[", "{\n"))
    for text in [whole.removeprefix("[")] if is_whole else lines:
        for row in parse_objects(text):
            yield {key_of(key): value for key, value in (row.fields or {}).items()}


def _is_log_object(fields: dict[str, Any], named: bool) -> bool:
    if fields.get("type") == "config":
        return any(key in fields for key in (*columns.METRIC_NAME_KEYS, "best_direction"))
    statuses = [fields[key] for key in NAMES["status"] if isinstance(fields.get(key), str)]
    has_metric = "metric" in fields or "metric_value" in fields
    is_judged = any(map(_is_loop_word, statuses))
    if fields.get("type") not in columns.RUN_TYPES:
        return is_judged and has_metric
    has_number = any(is_number(value) for key, value in fields.items() if not role_of(key))
    is_described = any(role_of(key) in ("description", "commit", "hypothesis") for key in fields)
    if is_judged:
        return has_metric or ((is_described or named) and (has_number or "metrics" in fields))
    return named and has_metric and bool(statuses or is_described)


def _is_log_table(name: str, keys: list[str], rows: list[list[str]], named: bool) -> bool:
    roles = set(map(role_of, keys))
    cells = [(key, cell) for row in rows for key, cell in zip(keys, row, strict=False)]
    statuses = [cell for key, cell in cells if role_of(key) == "status" or key.endswith("_status")]
    has_number = any(role_of(key) in (None, "status") and is_number(cell) for key, cell in cells)
    is_counted = bool({"commit", "iteration", "iter", "experiment", "exp", "trial"} & set(keys))
    if named:
        is_judged = any(outcome_of(status) != "unknown" for status in statuses)
        return has_number or is_judged or (is_counted and None in roles)
    if any(map(_is_loop_word, statuses)) and (has_number or is_counted):
        return True
    is_shaped = is_counted and None in roles and bool({"description", "hypothesis"} & roles)
    return is_shaped and bool(_LOG_NAME.search(name)) and (has_number or "status" in roles)


def _is_loop_word(status: str) -> bool:
    return _LOOP_WORD.match(status.casefold()) is not None
