"""Numbers and times as logs spell them."""

import re
from collections.abc import Sequence
from statistics import median

from loopledger.reducers.experiment.outcomes import FULL_WIDTH
from loopledger.reducers.experiment.records import MAGNITUDE_MAX
from loopledger.reducers.times import parse_time

_CELL_CHARS_MAX = 120
_ONE_UNIT_RATIO_MAX = 20
_MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", "?", "na", "n/a", "#n/a", "nan", "none", "null", "tbd"}
    | {"inf", "-inf", "+inf", "infinity"}
)
_NUMBER = re.compile(
    r"[*`'~≈ ]*(?P<sign>[-+−]?)[$€£]?"
    r"(?P<digits>\d{1,3}(?:[ '’_\u00a0\u202f]\d{3})++(?:[.,]\d+)?|\d++(?:[.,]\d++)*+\.?+|[.,]\d++)"
    r"(?P<exponent>[eE][-+]?\d++)?+[*`]*"
    # A unit, then perhaps a remark. A date, a time, a version or a hash fits neither.
    r"\s?(?P<unit>(?:[^\W\d]|[%/°×€$£])*+)(?:(?<=/)\d++)?[*`]*(?:\s*+[(\[±].*|\s.*)?",
    re.DOTALL,
)
_DURATION = re.compile(r"(?:(\d{1,4}) ?h ?)?(?:(\d{1,4}) ?m(?:in)? ?)?(?:(\d{1,2}(?:\.\d+)?) ?s)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_DECIMAL_COMMA = re.compile(r"(?:\d*|\d{1,3}(?:\.\d{3})+),\d+")
_SCALES: tuple[dict[str, float], ...] = (
    {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600},
    {"B": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30},
    {"": 1, "k": 1e3, "K": 1e3, "M": 1e6},
)


def finite(value: object) -> float | None:
    """A JSON number of a usable size. NaN fails the comparison."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value) if abs(value) <= MAGNITUDE_MAX else None
    return None


def is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and cell.casefold() in _MISSING)


def is_number(cell: object) -> bool:
    return finite(cell) is not None or _match(cell) is not None


def _match(cell: object) -> re.Match[str] | None:
    if not isinstance(cell, str):
        return None
    text = cell[:_CELL_CHARS_MAX]
    return _NUMBER.fullmatch(text if text.isascii() else text.translate(FULL_WIDTH))


def _in_one_unit(cell: object) -> re.Match[str] | None:
    """`2min 5s` as `125s`."""
    parts = _DURATION.fullmatch(cell) if isinstance(cell, str) else None
    if parts is None or parts.groups().count(None) > 1:
        return _match(cell)
    hours, minutes, seconds = map(float, parts.groups("0"))
    return _match(f"{3600 * hours + 60 * minutes + seconds:.15g}s")


class Numbers:
    """Reads one column, whose cells together show what a comma means and which unit is meant.

    A `name` such as `latency_ms` gives the unit of the cells that have none.
    """

    def __init__(
        self, column: Sequence[object], decimal_comma: bool = False, name: str = ""
    ) -> None:
        matches = list(filter(None, map(_in_one_unit, column)))
        spelled = [re.sub(r"[^\d.,]", "", match["digits"]) for match in matches]
        commas = [digits for digits in spelled if "," in digits]
        decimal = any(_DECIMAL_COMMA.fullmatch(d) and not _GROUPED.fullmatch(d) for d in commas)
        grouped = any(_GROUPED.fullmatch(d) and not _DECIMAL_COMMA.fullmatch(d) for d in commas)
        self._decimal_comma = decimal or (decimal_comma and not grouped)
        # 1,234 with nothing else to go by is read as a thousand and more.
        self.ambiguous = commas[0] if commas and not (self._decimal_comma or grouped) else None
        units = list(dict.fromkeys(match["unit"] for match in matches if match["unit"]))
        self._scale = next((scale for scale in _SCALES if set(units) <= scale.keys()), {})
        # Beside 950, 1.2k is 1200. A bare zero is only a crash's placeholder.
        is_bare = any(not match["unit"] and match["digits"].strip("0.") for match in matches)
        is_bare |= any(map(finite, column))
        self.unit = units[0] if units and not (is_bare and "" in self._scale) else None
        self.unlike_units = units if len(units) > 1 and not self._scale else []
        if self.unit and is_bare:
            ending = name.rpartition("_")[2].removesuffix("min")  # That may be a minimum.
            named = next((unit for unit in self._scale if unit.casefold() == ending), None)
            self.unit = named or self.unit
            self.unlike_units = self.unlike_units if named else self._far_apart(column, units)

    def _far_apart(self, column: Sequence[object], units: list[str]) -> list[str]:
        """As `0.8` and `85%` are. Beside `12ms`, `11` has only left its unit out."""
        sizes: dict[bool, list[float]] = {True: [], False: []}
        for cell in column:
            if value := self.read(cell):
                sizes[bool((match := _in_one_unit(cell)) and match["unit"])].append(abs(value))
        low, high = sorted(median(some or [0]) for some in sizes.values())
        return [*units, "none"] if high > _ONE_UNIT_RATIO_MAX * low else self.unlike_units

    def read(self, cell: object) -> float | None:
        match = _in_one_unit(cell)
        if match is None:
            return finite(cell)
        digits = re.sub(r"[^\d.,]", "", match["digits"])
        if self._decimal_comma and _DECIMAL_COMMA.fullmatch(digits):
            digits = digits.replace(".", "").replace(",", ".")
        elif _GROUPED.fullmatch(digits):
            digits = digits.replace(",", "")
        try:
            value = float(match["sign"].replace("−", "-") + digits + (match["exponent"] or ""))
        except ValueError:
            return None
        written, wanted = self._scale.get(match["unit"]), self._scale.get(self.unit or "")
        if written and wanted and written != wanted:
            value = float(f"{value * written / wanted:.15g}")
        return finite(value)


def time_of(cell: object) -> str | None:
    time = parse_time(cell)
    return time.utc.isoformat(timespec="seconds").replace("+00:00", "Z") if time else None
