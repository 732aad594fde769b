import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, progress, say


@options.command("export")
@options.run_name("runs", nargs=-1, required=True)
@click.option("--key", required=True, metavar="FILE", help="The signing key, from keygen.")
@click.option("--out", required=True, metavar="FILE", help="The bundle to write, as NAME.bundle.")
def command(
    ledger: loopledger.Ledger, runs: tuple[str, ...], key: str, out: str, as_json: bool
) -> None:
    """Write a signed bundle of RUNS, to verify offline or import elsewhere.

    It holds nothing of other runs, except that a merge takes its lineages along.

    \b
    Example:
      loopledger export checkout --key ~/team.key --out checkout.bundle
    """
    with progress("Exporting"):
        result = loopledger.export(ledger, *runs, key=key, out=out)
    if as_json:
        print_json(result)
        return
    for head in result["runs"]:
        why = ", taken along as a lineage of a merge" * (head["run"] in result["lineages"])
        say(f"{head['run']}: {count(head['version'], 'event')}{why}")
    say(f"Wrote {out}. It verifies with --verifier {result['checkpoint']['signers'][0]}")
