import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, progress, say, warn


@options.command("copy")
@click.option(
    "--to", required=True, metavar="PATH|URL", help="A new ledger, or an earlier copy of this one."
)
def command(ledger: loopledger.Ledger, to: str, as_json: bool) -> None:
    """Copy the ledger with identical hashes: a backup, or a move between stores.

    It is safe while others write. Of a damaged ledger it copies what comes before the damage,
    and exits 1.

    \b
    Example:
      loopledger copy --to /backups/ledger
    """
    with progress("Copying") as report:
        result = loopledger.copy(ledger, to, progress=report)
    if as_json:
        print_json(result)
    else:
        say(
            f"Copied {count(result['copied'], 'event')}; the copy holds {result['events']:,}. "
            f"Head: {result['head']}"
        )
    if not result["ok"]:
        warn("the rest of the ledger is damaged; `loopledger verify` names the first bad event")
        raise SystemExit(1)
