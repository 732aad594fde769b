from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, progress, say


@options.command("verify")
@click.option("--checkpoint", metavar="FILE", help="Also check against this signed checkpoint.")
@click.option("--bundle", metavar="FILE", help="Check this bundle instead. Needs no ledger.")
@click.option("--proof", metavar="FILE", help="Check this proof instead. Needs no ledger.")
@click.option("--hash", "event_hash", metavar="HEX", help="The event that --proof is to show.")
@options.verifiers(help="A key whose signature to trust. Repeat it for several.")
def command(
    ledger: loopledger.Ledger,
    checkpoint: str | None,
    bundle: str | None,
    proof: str | None,
    event_hash: str | None,
    verifiers: tuple[str, ...],
    as_json: bool,
) -> None:
    """Check every stored row against the hash chain, or a bundle or proof. Exits 1 on damage.

    Only a checkpoint shows a cut tail or a chain rewritten whole. --proof goes with --hash for an
    inclusion proof, and with the earlier --checkpoint for a consistency proof. With --verifier,
    one of those keys must have signed or approved every redaction.

    \b
    Example:
      loopledger verify
      loopledger verify --checkpoint friday.checkpoint --verifier "$VKEY"
      loopledger verify --bundle checkout.bundle --verifier "$VKEY"
    """
    if bundle is not None and (checkpoint, proof, event_hash) != (None, None, None):
        raise click.UsageError("--bundle goes with --verifier alone.")
    if proof is None and event_hash is not None:
        raise click.UsageError("--hash goes with --proof.")
    with progress("Verifying") as report:
        if bundle is not None:
            result = loopledger.verify_bundle(bundle, verifiers)
        elif proof is not None:
            result = loopledger.verify_proof(
                proof, verifiers, event_hash=event_hash, checkpoint=checkpoint
            )
        else:
            result = loopledger.verify(
                ledger, checkpoint=checkpoint, verifiers=verifiers, progress=report
            )
    if as_json:
        print_json(result)
    else:
        _describe(result)
    if not result["ok"]:
        raise SystemExit(1)


def _describe(result: dict[str, Any]) -> None:
    if not result["ok"]:
        first_bad = result.get("first_bad")
        what = f"Event {first_bad} is damaged" if first_bad else "Not verified"
        say(f"{what}: {result['problem']}.")
        return
    if "seq" in result:
        say(f"Verified: this hash is event {result['seq']}.")
    elif "since" in result:
        say(f"Verified: the first {count(result['since']['size'], 'event')} did not change.")
    else:
        say(f"Verified {count(result['events'], 'event')}. Head: {result['head']}")
    if result.get("redacted"):
        say(f"Redacted: {count(result['redacted'], 'event')}; `loopledger audit` says by whom.")
    for head in result.get("runs", ()):
        say(f"  {head['run']}: {count(head['version'], 'event')}")
    if signed := result.get("checkpoint"):
        signers = ", ".join("+".join(key.split("+")[:2]) for key in signed["signers"])
        size = count(signed["size"], "event")
        say(f"Checkpoint: {size} of ledger {signed['ledger']}, signed by {signers}")
