import loopledger
from loopledger import Ledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt


@options.command("dismiss")
@options.ruling
@options.reopen
def command(
    ledger: Ledger, run: str, ids: tuple[str, ...], reason: str, undo: bool, as_json: bool
) -> None:
    """Record that findings, doubts or refused blockers are wrong or are accepted as they are.

    \b
    Example:
      loopledger dismiss checkout F003 --reason "the input is a constant"
    """
    receipt = loopledger.dismiss(ledger, run, *ids, reason=reason, undo=undo)
    print_receipt(receipt, as_json, "reopened" if undo else "dismissed")
