"""`security-severity`: a score out of 10, on GitHub's scale."""

import re

from loopledger.reducers.findings import Severity

CRITICAL = 9.5
_WORDS = {"critical": CRITICAL, "blocker": CRITICAL, "medium": 5.5, "moderate": 5.5, "low": 2.0}
_WORDS |= dict.fromkeys(("high", "major", "important", "error", "severe"), 8.0)
# The numbers in `CVSS:3.1/…` and `v3.1` are versions.
_TOKEN = re.compile(r"cvss:\S*|[a-z]\w*(?:\.[0-9]+)?|-?[0-9]+(?:[.,][0-9]+)?|\.[0-9]+")


def score_of(given: object) -> float | None:
    """As in `7.5`, `7.5 (High)`, `CVSS 9.8` or `major`. The first number or known word decides."""
    for token in _TOKEN.findall(str(given)[:80].lower()):
        if token in _WORDS:
            return _WORDS[token]
        if not token[0].isalpha():
            score = float(token.replace(",", "."))
            return min(score, 10.0) if score > 0 else None
    return None


def severity_of(score: float | None) -> Severity:
    return "P2" if score is None or score < 7.0 else "P1" if score <= 9.0 else "P0"
