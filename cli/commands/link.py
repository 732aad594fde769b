from typing import Any

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@options.command("link")
@options.ruling
def command(
    ledger: loopledger.Ledger, /, run: str, ids: tuple[str, ...], as_json: bool, **how: Any
) -> None:
    """Record that findings of a merge are one defect.

    \b
    Example:
      loopledger link checkout M-3f9a01c2d4 M-77b0e5a913 --reason "one missing lock"
    """
    receipt = loopledger.link(ledger, run, *ids, **how)
    print_receipt(receipt, as_json, "linked")
