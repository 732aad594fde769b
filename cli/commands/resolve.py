from typing import Any

import loopledger
from loopledger import Ledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@options.command("resolve")
@options.ruling
@options.reopen
def command(ledger: Ledger, /, run: str, ids: tuple[str, ...], as_json: bool, **how: Any) -> None:
    """Record that findings are fixed. One that is raised again later reopens.

    \b
    Example:
      loopledger resolve checkout F003 --reason "fixed in 4be1c07"
    """
    receipt = loopledger.resolve(ledger, run, *ids, **how)
    print_receipt(receipt, as_json, "reopened" if how["undo"] else "resolved")
