"""Rows of state logs and deltas, each given a name, a role and an iteration number."""

import re
from typing import Any, Literal

import msgspec

from loopledger.reducers.deeploop.fields import as_count, as_dict, lower_keys, pick, snake, text_of
from loopledger.reducers.jsonlines import parse_objects, read_rows
from loopledger.reducers.sources import Source, SourceFile

Role = Literal["config", "iteration", "closing", "reopening", "pause", "other"]

NOT_TEXT = "the file is not UTF-8 text; save it as UTF-8"
_ITERATION = re.compile(
    r"(?:review_|research_)?iter(?:ation)?(?:_(?:completed?|done|end|ended|finish|finished|result"
    r"|summary|recorded|error|failed|failure|timeout))?"
)
_CONFIG = re.compile(r"config|(?:(?:run|loop|session|review|research)_)?(?:init|initialized)")
_CLOSING = re.compile(
    r"(?:\w+_)?synthesis(?:_(?:completed?|done|incomplete|written))?"
    r"|(?:(?:run|loop|session|review|research|rerun|follow_?up)_)?"
    r"(?:completed?|converged|stop|stopped|end|ended|finished|closed?|done)"
    r"|convergence_(?:reached|stop)|max_iterations_reached|terminal_gates|final(?:_verdict)?"
)
_REOPENING = re.compile(
    r"resum|restart|reopen|exten[ds]|continu|rerun_(?:init|start)|segment_start"
)
_INTERIM = ("interim", "partial", "progressive", "wave", "batch", "phase", "iteration", "pre_")
_PAUSE = re.compile(r"(?:user_|run_|loop_)?paused?")
_LABEL_NUMBER = re.compile(r"^(\d{1,5}) ?(?:/|of )|(?<![\d:.])(\d{1,5})[a-z]?$", re.ASCII)
# The names that spec-driven-loops' state log gives to its events ("stems").
_STEM_NAMES = {
    "run_resumed": "resumed",
    "run_restarted": "restarted",
    "run_extended": "extended",
    "pause_recorded": "user_paused",
    "recovery_started": "stuck_recovery",
    "blocked_stop_recorded": "blocked_stop",
    "terminal_gates_recorded": "terminal_gates",
    "graph_convergence_evaluated": "graph_convergence",
}


class LogRow(msgspec.Struct, frozen=True):
    """One JSON object. `name` is its `event`, else its `type`, in snake_case; empty if untyped.

    `number` is the iteration that it names or, in a delta, that its file is named for.
    """

    fields: dict[str, Any]
    source: Source
    name: str
    role: Role
    number: int | None


class Damage(msgspec.Struct, frozen=True):
    """A line or file that is not as it should be. With `lost`, nothing could be read from it."""

    source: Source
    problem: str
    lost: bool
    text: str = ""
    number: int | None = None


def row_of(written: dict[str, Any], source: Source, number: int | None = None) -> LogRow:
    """`number` stands in when the row names no iteration."""
    fields = _unwrapped(lower_keys(written))
    type = snake(text_of(fields, "type", "recordType")[:80])
    name = snake(text_of(fields, "event", "eventType")[:80]) or type
    name = _STEM_NAMES.get(name, name)
    own = number_of(fields)
    role: Role = "iteration" if type == "iteration" else _role(name, fields, own)
    return LogRow(fields, source, name, role, number if own is None else own)


def number_of(fields: dict[str, Any]) -> int | None:
    """`iteration` outranks `run`, and an integer outranks a label such as `run-004`."""
    given = [pick(fields, name) for name in ("iteration", "iter", "iterationNumber", "run")]
    for value in given:
        if (number := as_count(value)) is not None:
            return number
    for value in (*given, fields.get("iterationId")):
        if isinstance(value, str) and (match := _LABEL_NUMBER.search(value.strip()[-80:])):
            return int(match[1] or match[2])
    return None


def read_file(file: SourceFile, number: int | None = None) -> tuple[list[LogRow], list[Damage]]:
    """The rows of a file of JSON Lines or of JSON, and what was wrong with it."""
    parsed = list(parse_objects(file.text)) if file.path.endswith(".json") else []
    if not parsed or any(item.fields is None for item in parsed):
        parsed = list(read_rows(file))
    rows, damage = [], []
    for item in parsed:
        source = file.source(item.line)
        if item.fields is not None:
            rows.append(row_of(item.fields, source, number))
        if item.problem:
            lost = item.fields is None
            text = "".join(file.lines[item.line - 1 : item.line]) if lost and file.is_text else ""
            damage.append(Damage(source, item.problem, lost, text, number))
    return rows, damage


def read_document(file: SourceFile | None) -> dict[str, Any] | None:
    """The object in a JSON file, such as a registry; None if there is none to be read."""
    first = next(parse_objects(file.text), None) if file else None
    return lower_keys(first.fields) if first and first.fields is not None else None


def document_damage(file: SourceFile) -> Damage:
    """Why `read_document` found nothing in a file that holds no results."""
    first = next(parse_objects(file.text), None)
    problem = (first and first.problem) or "the file is empty"
    return Damage(file.source(1), f"{problem if file.is_text else NOT_TEXT}; it is ignored", False)


def _unwrapped(fields: dict[str, Any]) -> dict[str, Any]:
    """Envelopes and `{stem, scope, data}` events, as the flat rows they stand for."""
    inner = fields["payload"] if "stem" in as_dict(fields.get("payload")) else fields
    if fields.get("type") == "iteration" or not isinstance(stem := inner.get("stem"), str):
        return fields
    flat = {"type": "event", "event": stem.rpartition(".")[2]}
    if time := text_of(fields, "occurredAt"):
        flat["timestamp"] = time
    flat |= {key: value for key, value in inner.items() if key not in ("scope", "data")}
    flat |= as_dict(inner.get("scope")) | as_dict(inner.get("data"))
    return as_dict(flat.get("record")) or flat


def _role(name: str, fields: dict[str, Any], number: int | None) -> Role:
    if not name:
        if number and not ("severity" in fields and pick(fields, "id", "findingId", "title")):
            return "iteration"
        return "config" if number is None and pick(fields, "maxIterations") else "other"
    if _ITERATION.fullmatch(name):
        return "iteration"
    if _CONFIG.fullmatch(name):
        return "config"
    if _CLOSING.fullmatch(name) and not name.startswith(_INTERIM):
        return "closing"
    if _REOPENING.search(name):
        return "reopening"
    return "pause" if _PAUSE.fullmatch(name) else "other"
