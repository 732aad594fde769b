import sys

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_json, progress
from loopledger.reading.display import printable


@options.command("prove")
@click.argument("seq", type=int, required=False)
@click.option("--key", metavar="FILE", help="The signing key, from keygen.")
@click.option("--since", metavar="FILE", help="Prove that this checkpoint still holds instead.")
@options.verifiers(help="Who signed --since, if another key did.")
@click.option(
    "--origin", is_flag=True, help="Print the proof that the event came with in a bundle."
)
def command(
    ledger: loopledger.Ledger,
    seq: int | None,
    key: str | None,
    since: str | None,
    verifiers: tuple[str, ...],
    origin: bool,
    as_json: bool,
) -> None:
    """Print a signed proof that event SEQ is in the ledger, or that the ledger has only grown.

    `loopledger verify --proof` checks either, without the ledger.

    \b
    Example:
      loopledger prove 42 --key ~/team.key > 42.tlog-proof
      loopledger prove --since friday.checkpoint --key ~/team.key > grown.proof
    """
    with progress("Proving"):
        if seq is not None and origin and not (key or since or verifiers):
            proof = loopledger.origin_proof(ledger, seq)
        elif seq is not None and key and not (origin or since or verifiers):
            proof = loopledger.prove(ledger, seq, key=key)
        elif seq is None and key and since and not origin:
            proof = loopledger.prove_consistency(ledger, since, key=key, verifiers=verifiers)
        else:
            raise click.UsageError(
                "Give SEQ --key FILE, or --since FILE --key FILE, or SEQ --origin."
            )
    if as_json:
        print_json({"proof": proof})
    else:  # The signature is over UTF-8, in any locale; another's text is made safe on a terminal.
        sys.stdout.buffer.write((printable(proof) if sys.stdout.isatty() else proof).encode())
