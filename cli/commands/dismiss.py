from typing import Any

import loopledger
from loopledger import Ledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@options.command("dismiss")
@options.ruling
@options.reopen
def command(ledger: Ledger, /, run: str, ids: tuple[str, ...], as_json: bool, **how: Any) -> None:
    """Record that findings, doubts or refused blockers are wrong or are accepted as they are.

    \b
    Example:
      loopledger dismiss checkout F003 --reason "the input is a constant"
    """
    receipt = loopledger.dismiss(ledger, run, *ids, **how)
    print_receipt(receipt, as_json, "reopened" if how["undo"] else "dismissed")
