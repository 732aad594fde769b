"""What to do about a merge whose lineages have changed since."""

from collections.abc import Sequence
from shlex import join

from loopledger.reducers.history import History


def catch_up_advice(merge: History, retracted: Sequence[str]) -> str:
    """Commands are in backticks. A merge cannot catch up while a lineage of it is retracted."""
    if merge.origin:
        return "Catch up in the ledger that it came from, and export it again."
    if not retracted:
        command = join(["loopledger", "merge", merge.run, "--into", merge.run, "--catch-up"])
        return f"Catch up with `{command}`."
    pins = merge.merge.lineages if merge.merge else []
    advice = f"Retracted, and still counted here: {', '.join(retracted)}."
    if others := [pin.run for pin in pins if pin.run not in retracted]:
        command = join(
            ["loopledger", "merge", *others, "--into", f"{merge.run}-{len(merge.events)}"]
        )
        advice += f" Merge the rest afresh, without this merge's rulings, with `{command}`."
    undo = join(["loopledger", "retract", retracted[0], "--undo", "--reason", "TEXT"])
    return f"{advice} To keep one, put it back with `{undo}`."
