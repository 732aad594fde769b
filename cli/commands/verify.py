import click

import loopledger
from cli import options
from cli.output import count, print_json, say


@click.command("verify")
@options.as_json
@click.pass_obj
def command(ledger: loopledger.Ledger, as_json: bool) -> None:
    """Check every stored row against the hash chain. Exits 1 on damage.

    \b
    Example:
      loopledger verify
    """
    result = loopledger.verify(ledger)
    if as_json:
        print_json(result)
    elif result["ok"]:
        say(f"Verified {count(result['events'], 'event')}. Head: {result['head']}")
    else:
        say(f"Event {result['first_bad']} is damaged: {result['problem']}.")
    if not result["ok"]:
        raise SystemExit(1)
