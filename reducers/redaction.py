"""What a redaction may not do to a run, and how a redacted file compares with one on disk."""

from collections import Counter
from collections.abc import Iterator, Sequence

from loopledger.ledger.events import REDACTED_TEXT
from loopledger.reducers.findings import SEVERITIES, FindingsView
from loopledger.reducers.sources import SourceFile
from loopledger.reducers.view import View

# The user may have taken the text out of a log, and imported that, before redacting it.
_MAY_GO = {"source_rewritten"}


def objections(before: View, after: View) -> Iterator[str]:
    """Why `after` may not take the place of `before`. Only a verdict may change, for the worse."""
    if (before.kind, before.iterations) != (after.kind, after.iterations):
        yield "it would change the run's kind or its iterations"
    elif isinstance(before, FindingsView) and isinstance(after, FindingsView):
        yield from (f"it would hide {what}" for what in _charges(before) - _charges(after))
        if after.next.action == "stop" != before.next.action:
            yield "it would let the run stop"
    elif _outcome(before) != _outcome(after):
        yield "it would change the run's outcome"
    was, now = ({f.code for f in v.flags if f.level == "critical"} for v in (before, after))
    yield from (f"it would clear the audit entry {code}" for code in sorted(was - now - _MAY_GO))
    yield from (f"it would bring the audit entry {code} on the run" for code in sorted(now - was))


def _charges(view: FindingsView) -> Counter[str]:
    """All that counts against a run, or once did."""
    charges = Counter(
        {
            "a doubt": len(view.doubts) + (not view.has_evidence),
            "a failed gate": len(view.failed_gates),
            "search debt": len(view.search_debt),
        }
    )
    # A merge's lineages are checked by themselves, and which of their findings are one may shift.
    reports = [r for f in (*view.findings, *view.refused) for r in getattr(f, "reports", (f,))]
    worst = [report.worst_ever for report in reports]
    for severity in SEVERITIES:
        outstanding = sum(n for other, n in view.outstanding.items() if other <= severity)
        charges[f"an active {severity}"] = (
            bool(outstanding) if view.kind == "merge" else outstanding
        )
        charges[f"a {severity}"] = sum(other <= severity for other in worst)
    return charges


def _outcome(view: View) -> object:
    """Its words may hold the text, so it goes by numbers and by what is next."""
    figures = {key: value for key, value in view.status().items() if isinstance(value, int | float)}
    return figures, view.next.action, view.next.reason


def fits(redacted: str, line: str) -> bool:
    """Whether the line is the redacted one, with anything at all where text was taken out."""
    first, *rest = redacted.split(REDACTED_TEXT)
    if not rest or not line.startswith(first):
        return line == redacted
    at = len(first)
    for piece in rest[:-1]:
        if (at := line.find(piece, at)) < 0:
            return False
        at += len(piece)
    return line[at:].endswith(rest[-1])


def was_redacted_from(file: SourceFile, content: bytes) -> bool:
    lines = SourceFile.unrecorded(file.path, content).lines
    return len(lines) == len(file.lines) and all(map(fits, file.lines, lines))


def may_hold_again(redacted: Sequence[str], lines: Sequence[str]) -> int | None:
    """The number of the first line that has other text where the redacted file has none."""
    known, kept = set(redacted), set(lines)
    lost = [line for line in known - kept if REDACTED_TEXT in line]
    heads = tuple({line.partition(REDACTED_TEXT)[0] for line in lost})
    tails = tuple({line.rpartition(REDACTED_TEXT)[2] for line in lost})
    for number, line in enumerate(lines if lost else (), 1):
        if line not in known and line.startswith(heads) and line.endswith(tails):
            return number
    return None
