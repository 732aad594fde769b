"""How a message gives a number, or names a few cases and counts the rest."""

from collections.abc import Iterable
from itertools import islice


def listed(names: Iterable[object], count: int, shown_max: int = 5) -> str:
    """The first few of `count` names. Those that are not shown are never worked out."""
    shown = [str(name) for name in islice(names, shown_max)]
    more = count - len(shown)
    return ", ".join(shown) + (f" and {more} more" if shown and more > 0 else "")


def number(value: float, digits: int = 15, sign: str = "") -> str:
    """Rounded to so many significant digits, with no exponent from 0.0001 up to 1e15."""
    return f"{float(f'{value:.{digits}g}'):{sign}.15g}"


def percentage(change: float) -> str:
    return f"{number(change, 3, '+')}%"
