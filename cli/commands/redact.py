from typing import Any, BinaryIO

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, progress, say, warn

# Past the limit on the text, which `redact` then names.
_READ_BYTES_MAX = 1 << 20


def _events(_: click.Context, __: click.Parameter, given: str | None) -> list[int] | None:
    try:
        return None if given is None else [int(seq) for seq in given.split(",")]
    except ValueError:
        raise click.BadParameter("give the events' numbers, as in 7,12") from None


@options.command("redact")
@click.option(
    "--text-file",
    type=click.File("rb"),
    metavar="FILE|-",
    help="Holds the text, so that it stays out of the shell's history. A final line break is not "
    "part of it.",
)
@click.option(
    "--approve",
    metavar="SEQ,…",
    callback=_events,
    help="In place of a text: sign the redactions at these events afterwards. Needs --sign.",
)
@options.required_reason
@click.option("--dry-run", is_flag=True, help="Only say what it would do.")
@options.sign
def command(
    ledger: loopledger.Ledger,
    text_file: BinaryIO | None,
    approve: list[int] | None,
    reason: str,
    dry_run: bool,
    sign: str | None,
    as_json: bool,
) -> None:
    """Replace a text in every event and cache. Hashes and checkpoints stay valid.

    It cannot be undone. If anyone checks this ledger with --verifier, give --sign. If it is
    interrupted, run it again.

    \b
    Example:
      loopledger redact --text-file leaked.txt --reason "a password" --sign ~/team.key
      loopledger redact --approve 7,12 --reason "that was me" --sign ~/team.key
    """
    if approve and sign is not None and text_file is None:
        approved = loopledger.approve_redactions(
            ledger, *approve, reason=reason, sign=sign, dry_run=dry_run
        )
        if as_json:
            print_json(approved)
        else:
            _describe_approval(approved["approved"], dry_run)
        return
    if approve or text_file is None:
        raise click.UsageError("Give either --text-file, or --approve with --sign.")
    text = text_file.read(_READ_BYTES_MAX).decode("utf-8-sig", errors="surrogateescape")
    text = text.removesuffix("\n").removesuffix("\r")
    with progress("Searching") as report:
        result = loopledger.redact(
            ledger, text, reason=reason, dry_run=dry_run, sign=sign, progress=report
        )
    for one in result["worsened"]:
        warn(f"{one['run']} goes from {one['was']} to {one['verdict']}")
    for warning in result["warnings"]:
        warn(warning)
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


def _describe_approval(redactions: list[dict[str, Any]], dry_run: bool) -> None:
    say(f"{'Would approve' if dry_run else 'Approved'} {count(len(redactions), 'redaction')}:")
    for one in redactions:
        changed, why = count(len(one["payload"]["changes"]), "event"), one["payload"]["reason"]
        who = f"{one['actor']} at {one['recorded_at']}"
        say(f"  {one['seq']}: {who} changed {changed} of {one['run']}: {why}")
