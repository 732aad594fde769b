from collections.abc import Mapping
from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt, say


@options.command("close")
@click.argument("run")
@options.reason
@options.fence
def command(
    ledger: loopledger.Ledger, run: str, reason: str, fence: int | None, as_json: bool
) -> None:
    """End a run, and say whether its record is whole.

    \b
    Example:
      loopledger close checkout
    """
    receipt = loopledger.close(ledger, run, reason=reason, fence=fence)
    print_receipt(receipt, as_json, "closed")
    if not as_json:
        _print_ending(receipt)


def _print_ending(ending: Mapping[str, Any]) -> None:
    for name in ("verdict", "stop_reason"):
        if ending.get(name):
            say(f"{name.replace('_', ' ').capitalize()}: {ending[name]}")
    for gate in ending.get("terminal_gates", ()):
        outcome = "passed" if gate["passed"] else "FAILED"
        say(f"Gate {gate['name']} {outcome}: {gate['detail']}. {gate['advice']}".rstrip())
    if not all(gate["passed"] for gate in ending.get("terminal_gates", ())):
        say("Reopen the run with `loopledger resume --extend N`, then close it again.")
    if "whole" in ending:
        say("The packet is whole." if ending["whole"] else "The packet is not whole:")
    for gap in ending.get("gaps", ()):
        say(f"  - {gap['message']}")
