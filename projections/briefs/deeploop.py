"""What the briefs of reviews and of research share."""

from typing import Any

from loopledger.projections.briefs import latest
from loopledger.reducers.deeploop.log import Log

RECOVERY = "If `next.action` is `recover`, change your approach and give a `recovery` record first."


def next_iteration(log: Log) -> int:
    """A failed iteration is done again under its own number, which spends no budget."""
    if not log.iterations:
        return 1
    last = log.iterations[-1]
    return last.number + (not last.failed)


def progress(log: Log) -> dict[str, Any]:
    tried = [
        {"iteration": one.number, "status": one.status, "focus": one.focus}
        for one in log.iterations
    ]
    return {"iteration": next_iteration(log), "budget": log.budget, "tried": latest(tried)}
