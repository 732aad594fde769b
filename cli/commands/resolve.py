import loopledger
from loopledger import Ledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@options.command("resolve")
@options.ruling
@options.reopen
def command(
    ledger: Ledger, run: str, ids: tuple[str, ...], reason: str, undo: bool, as_json: bool
) -> None:
    """Record that findings are fixed. One that is raised again later reopens.

    \b
    Example:
      loopledger resolve checkout F003 --reason "fixed in 4be1c07"
    """
    receipt = loopledger.resolve(ledger, run, *ids, reason=reason, undo=undo)
    print_receipt(receipt, as_json, "reopened" if undo else "resolved")
