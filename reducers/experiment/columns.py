"""What a column's name says about it, and which lines are headers."""

import csv
import re
from functools import lru_cache
from typing import Literal

from loopledger.reducers.experiment.cells import is_number
from loopledger.reducers.experiment.outcomes import outcome_of

Role = Literal["status", "description", "hypothesis", "id", "commit", "time", "guard", "origin"]

# Within a role, the earlier name is preferred.
_SPELLINGS: dict[Role, str] = {
    "status": "status decision verdict result outcome kept keep keep_discard accepted action state",
    "description": "description desc change_summary change changes change_description summary "
    "idea what what_changed notes note comment comments name title label tag reason",
    "hypothesis": "hypothesis",
    "id": "iteration iter run experiment exp trial attempt round id # no num n index idx cycle "
    "run_id exp_id experiment_id trial_id exp_num experiment_number run_number gen generation",
    "commit": "commit sha hash commit_hash commit_sha git_commit git_sha git_hash rev revision",
    "time": "timestamp time_utc timestamp_utc datetime date ts created_at started_at",
    "guard": "guard guard_status",
    "origin": "evaluator_source",
}
NAMES = {role: tuple(names.split()) for role, names in _SPELLINGS.items()}
_ROLES = {name: role for role, names in NAMES.items() for name in names}
_WORD = re.compile(r"[^\W_]+|#")
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_SPACES = re.compile(r" {2,}")
_NAME_CHARS_MAX = 80
_HEADER_CHARS_MAX = 8192

TAB, ESCAPED_TAB, SPACES, SPACE = "\t", "\\t", "  ", " "
SEPARATORS = (TAB, ESCAPED_TAB, ";", ",", "|", SPACES)
RUN_TYPES = (None, "result", "run", "experiment", "trial", "baseline")
METRIC_NAME_KEYS = ("metric_name", "primary_metric", "metric")


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    """`Val Loss`, `val-loss` and `valLoss` are one column."""
    return "_".join(_WORD.findall(_CAMEL.sub("_", name).casefold()))


def role_of(key: str) -> Role | None:
    return _ROLES.get(key)


def split(line: str, separator: str) -> list[str]:
    """One line's cells. A stray quote never reaches into the next line, nor past a tab."""
    if separator == SPACES:
        return _SPACES.split(line.strip())
    if separator == SPACE:
        return line.split()
    if separator == "|":
        line = line.strip().removeprefix("|").removesuffix("|")
    if separator in ",;" and '"' in line:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            return [cell.strip() for cell in cells]
        except csv.Error:  # A cell past the library's size limit.
            pass
    return [_unquoted(cell.strip()) for cell in line.split(separator)]


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', ""):
        return cell[1:-1].replace('""', '"').strip()
    return cell


def header_of(line: str, roles_min: int = 1) -> tuple[str, list[str]] | None:
    """The separator and the column names, if the line is the header of a log."""
    if len(line) > _HEADER_CHARS_MAX:
        return None
    commented = line.startswith("# ") and not line.startswith("#  ")
    for separator in SEPARATORS:
        if separator not in line:
            continue
        names = split(line[2:] if commented else line, separator)
        filled = [name for name in names if name]
        if len(filled) < 2 or not all(map(_is_name, filled)):
            continue
        roles = {role_of(key_of(name)) for name in filled} - {None}
        if len(roles) >= (max(roles_min, 2) if commented or separator == SPACES else roles_min):
            return separator, names
    return _spaced_header(line)


def _spaced_header(line: str) -> tuple[str, list[str]] | None:
    """Single spaces also separate prose, so the names must run from an id to a description."""
    names = line.split()
    if not all(name.isidentifier() for name in names):
        return None
    roles = [role_of(key_of(name)) for name in names]
    is_header = roles[-2:] == ["status", "description"] and roles[0] in ("id", "commit")
    return (SPACE, names) if is_header else None


def implied_header(line: str) -> tuple[str, list[str]] | None:
    """Names for the columns of a row without a header: an id, numbers or labels, a status."""
    separator = TAB if TAB in line else ";" if line.count(";") > 1 else ","
    cells = split(line[:_HEADER_CHARS_MAX], separator)
    at = next((i for i in range(2, len(cells)) if is_bare_status(cells[i])), None)
    if at is None or line.startswith("#") or not any(map(is_number, cells[1:at])):
        return None
    if "status" in (role_of(key_of(cell)) for cell in cells[1:at]):  # A header runs into it.
        return None
    first = "iteration" if cells[0].isdecimal() and len(cells[0]) < 7 else "commit"
    return separator, [first, *(f"column {n}" for n in range(2, at + 1)), "status", "description"]


def is_bare_status(cell: str) -> bool:
    return " " not in cell and outcome_of(cell) != "unknown"


def is_config(cells: dict[str, object]) -> bool:
    """Whether a JSON line declares the metric, as opposed to giving a result."""
    if "type" in cells:
        return cells["type"] == "config"
    is_result = any(key in cells for key in ("metric", "metric_value", *NAMES["status"]))
    return "metric_name" in cells and not is_result


def _is_name(cell: str) -> bool:
    is_numeric = not any(map(str.isalpha, cell)) and any(map(str.isdigit, cell))
    return len(cell) <= _NAME_CHARS_MAX and cell.count(" ") < 5 and not is_numeric
