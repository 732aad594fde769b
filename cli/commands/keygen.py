from pathlib import Path

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_json, say, warn


@click.command("keygen")
@click.option("--name", required=True, help="Who signs, such as example.org/team.")
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Where to write the signing key. It is never written over a file.",
)
@options.as_json
def command(name: str, out: Path, as_json: bool) -> None:
    """Write a signing key, and print the verifier key to give to others.

    \b
    Example:
      loopledger keygen --name example.org/team --out ~/team.key
    """
    verifier = loopledger.keygen(name, out=out)
    if as_json:
        print_json({"verifier": verifier, "path": str(out)})
    else:
        say(verifier)
        warn(f"wrote the signing key to {out}; keep it where no agent can read it")
