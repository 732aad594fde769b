"""`security-severity`: a score out of 10, on GitHub's scale."""

from loopledger.reducers.findings import Severity

CRITICAL = 9.5
_WORDS = {"critical": CRITICAL, "blocker": CRITICAL, "medium": 5.5, "moderate": 5.5, "low": 2.0}
_WORDS |= dict.fromkeys(("high", "major", "important", "error"), 8.0)


def score_of(given: object) -> float | None:
    """As in `7.5`, `7.5 (High)` or `major`."""
    written = str(given).strip().lower().partition(" ")[0].partition("/")[0]
    try:
        score = float(written.replace(",", "."))
    except ValueError:
        return _WORDS.get(written)
    return min(score, 10.0) if score > 0 else None


def severity_of(score: float | None) -> Severity:
    return "P2" if score is None or score < 7.0 else "P1" if score <= 9.0 else "P0"
