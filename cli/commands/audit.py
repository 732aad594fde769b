import click

import loopledger
from loopledger import Ledger
from loopledger.cli import options
from loopledger.cli.output import print_json, progress
from loopledger.reading.display import show
from loopledger.reading.listings import audit_report


@options.command("audit")
@options.run_name("runs", nargs=-1)
@options.repeatable("--code", "codes", help="Only entries with this code. Repeatable.")
@click.option("--notes", is_flag=True, help="With no run named, show notes too.")
@click.option("--strict", is_flag=True, help="Exit 1 if there is any entry.")
def command(
    ledger: Ledger,
    runs: tuple[str, ...],
    codes: tuple[str, ...],
    notes: bool,
    strict: bool,
    as_json: bool,
) -> None:
    """Say what does not add up: what was claimed, what was found, and where.

    \b
    Example:
      loopledger audit --code verdict_contradicts_findings
    """
    with progress("Auditing") as report:
        entries = loopledger.audit(ledger, *runs, progress=report)
    entries = [entry for entry in entries if not codes or entry["code"] in codes]
    if as_json:
        print_json(entries)
    else:
        with_notes = bool(notes or runs or codes or strict)
        show(audit_report(entries, with_summary=not runs, with_notes=with_notes))
    if strict and entries:
        raise SystemExit(1)
