from typing import Any

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@options.command("unlink")
@options.ruling
def command(
    ledger: loopledger.Ledger, /, run: str, ids: tuple[str, ...], as_json: bool, **how: Any
) -> None:
    """Record that findings of a merge are different defects.

    One finding is split into its reports. One report, given as LINEAGE:ID, is parted from the
    rest. Two or more are kept apart.

    \b
    Example:
      loopledger unlink checkout M-3f9a01c2d4 --reason "two separate queries"
    """
    receipt = loopledger.unlink(ledger, run, *ids, **how)
    print_receipt(receipt, as_json, "unlinked")
