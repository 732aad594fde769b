from typing import Any

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@options.command("rerate")
@options.ruling
@options.severity("--to", "severity", required=True, help="The new severity.")
def command(
    ledger: loopledger.Ledger, /, run: str, ids: tuple[str, ...], as_json: bool, **how: Any
) -> None:
    """Give findings another severity.

    \b
    Example:
      loopledger rerate checkout F003 --to P2 --reason "only an admin can reach it"
    """
    receipt = loopledger.rerate(ledger, run, *ids, **how)
    print_receipt(receipt, as_json, f"rated {how['severity']}")
