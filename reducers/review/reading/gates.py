"""What bears on a verdict besides findings: search debt, and recorded terminal gates."""

from loopledger.reducers.deeploop.fields import as_dict, as_list, as_strings, pick, text_of
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.upstream_frontier import unreviewed

_OWED = ("deferred", "blocked")


def search_debt(log: Log) -> tuple[str, ...]:
    """The bug classes whose latest search was deferred or blocked, and unreviewed nodes."""
    owed = dict.fromkeys(unreviewed(log), True)
    for iteration in log.iterations:
        said: dict[str, bool] = {}
        for search in map(as_dict, as_list(pick(iteration.fields, "searchLedger"))):
            if name := text_of(search, "bugClass", "id"):
                said[name] = text_of(search, "disposition").lower() in _OWED
        coverage = as_dict(pick(iteration.fields, "searchCoverage"))
        for key in ("covered", "ruledOut", *_OWED):
            owed |= dict.fromkeys(as_strings(pick(coverage, key)), key in _OWED)
        # An iteration that failed can add to the debt, but is no evidence that any was paid.
        owed |= {name: debt for name, debt in said.items() if debt or iteration.completed}
    return tuple(sorted(name for name, debt in owed.items() if debt))


def failed_gates(log: Log) -> tuple[str, ...]:
    """The gates that the last imported `terminal_gates` row gives as failed."""
    rows = [] if log.live else log.named("terminal_gates")
    fields = rows[-1].fields if rows else {}
    failed = (
        text_of(result, "gateId") or "unnamed"
        for result in map(as_dict, as_list(pick(fields, "gateResults")))
        if text_of(result, "status").lower().startswith("fail")
    )
    named = pick(fields, "failedRequiredGateIds")
    return tuple(dict.fromkeys(failed if named is None else as_strings(named)))
