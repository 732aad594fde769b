from typing import BinaryIO

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, progress, say, warn

# Past the limit on the text, which `redact` then names.
_READ_BYTES_MAX = 1 << 20


@options.command("redact")
@click.option(
    "--text-file",
    required=True,
    type=click.File("rb"),
    metavar="FILE|-",
    help="Holds the text, so that it stays out of the shell's history. A final line break is not "
    "part of it.",
)
@options.required_reason
@click.option("--dry-run", is_flag=True, help="Only say which events hold the text.")
@options.sign
def command(
    ledger: loopledger.Ledger,
    text_file: BinaryIO,
    reason: str,
    dry_run: bool,
    sign: str | None,
    as_json: bool,
) -> None:
    """Replace a text in every event and cache. Hashes and checkpoints stay valid.

    It cannot be undone, and cannot be signed afterwards: if anyone checks this ledger with
    --verifier, give --sign. If it is interrupted, run it again.

    \b
    Example:
      loopledger redact --text-file leaked.txt --reason "a password" --sign ~/team.key
    """
    text = text_file.read(_READ_BYTES_MAX).decode("utf-8-sig", errors="surrogateescape")
    text = text.removesuffix("\n").removesuffix("\r")
    with progress("Searching") as report:
        result = loopledger.redact(
            ledger, text, reason=reason, dry_run=dry_run, sign=sign, progress=report
        )
    for one in result["worsened"]:
        warn(f"{one['run']} goes from {one['was']} to {one['verdict']}")
    if as_json:
        print_json(result)
        return
    if result["redacted"]:
        say(f"{'Would redact' if dry_run else 'Redacted'} {count(result['redacted'], 'event')}:")
    else:
        say("No event holds the text.")
    for one in result["runs"]:
        say(f"  {one['run']}: {', '.join(map(str, one['events']))}")
    if result["left"]:
        say("\n  ".join(["It may still be in:", *result["left"]]))
