import sys
from pathlib import Path
from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, progress, say, warn, warn_of_masking


@options.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--name", metavar="RUN", help="Name the one run found, in place of its path.")
@click.option("--dry-run", is_flag=True, help="Say what would be recorded, and record nothing.")
@click.option("--metric", metavar="COLUMN", help="The metric of an experiment log.")
@click.option("--minimize", "direction", flag_value="minimize", help="Lower values of it win.")
@click.option("--maximize", "direction", flag_value="maximize", help="Higher values of it win.")
@click.option("--columns", metavar="A,B,…", help="Its columns, if it has no header or an odd one.")
@click.option("--keep", metavar="WORD,…", help="Further statuses that mean a row was kept.")
@click.option(
    "--max-severity",
    type=click.Choice(["P0", "P1", "P2"]),
    help="The worst that a SARIF log's results count as. Later imports keep it.",
)
@options.verifiers(help="A key whose bundles to accept. Repeat it for several.")
@options.keep_secrets
def command(
    ledger: loopledger.Ledger, /, paths: tuple[Path, ...], as_json: bool, **how: Any
) -> None:
    """Record every run found at PATHS; again, only what changed. `-` is standard input.

    A run with an unreadable file is named and left out, the others go in, and the exit code is 2.

    \b
    Example:
      loopledger import specs/
      loopledger import - --name pr-42 < review.md
      loopledger import checkout.bundle --verifier "$VKEY"
    """
    of_a_log = ("metric", "direction", "columns", "keep")
    settings = {name: value for name in of_a_log if (value := how.pop(name))}
    if Path("-") not in paths:
        with progress("Importing") as report:
            result = loopledger.import_paths(
                ledger, *paths, settings=settings, progress=report, **how
            )
    elif len(paths) > 1 or how["name"] is None or how.pop("verifiers"):
        raise click.UsageError("`-` needs --name RUN, and takes no other path and no --verifier")
    else:
        result = loopledger.import_text(ledger, sys.stdin.buffer, settings=settings, **how)
    if as_json:
        print_json(result)
    elif result["runs"]:
        changed = [run for run in result["runs"] if run["appended"]]
        for run in changed:
            say(f"{run['kind']:<10} {run['run']}")
        did = "Would record" if how["dry_run"] else "Recorded"
        say(
            f"{did} {count(result['appended'], 'event')} of "
            f"{count(len(changed), 'run')}; {len(result['runs']) - len(changed)} unchanged."
        )
    warn_of_masking(result["masked"])
    for path in result["skipped"]:
        warn(f"not followed, as it is no plain file: {path}")
    for warning in result["warnings"]:
        warn(f"warning: {warning}")
    for error in result["errors"]:
        warn(f"error: {error}")
    if result["errors"]:
        raise SystemExit(loopledger.BadInput.exit_code)
