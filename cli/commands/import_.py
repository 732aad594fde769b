from pathlib import Path

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, progress, say, warn, warn_of_masking


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--name", metavar="RUN", help="Name the one run found, in place of its path.")
@click.option("--dry-run", is_flag=True, help="Say what would be recorded, and record nothing.")
@click.option("--metric", metavar="COLUMN", help="The metric of an experiment log.")
@click.option("--minimize", "direction", flag_value="minimize", help="Lower values of it win.")
@click.option("--maximize", "direction", flag_value="maximize", help="Higher values of it win.")
@click.option(
    "--verifier",
    "verifiers",
    multiple=True,
    metavar="VKEY",
    help="A key whose bundles to accept. Repeat it for several.",
)
@options.keep_secrets
@options.as_json
@click.pass_obj
def command(
    ledger: loopledger.Ledger,
    paths: tuple[Path, ...],
    name: str | None,
    dry_run: bool,
    metric: str | None,
    direction: str | None,
    verifiers: tuple[str, ...],
    keep_secrets: bool,
    as_json: bool,
) -> None:
    """Record every run found at PATHS; again, only what changed.

    A run with an unreadable file is named and left out, the others go in, and the exit code is 2.

    \b
    Example:
      loopledger import specs/
      loopledger import checkout.bundle --verifier "$VKEY"
    """
    settings = {k: v for k, v in {"metric": metric, "direction": direction}.items() if v}
    with progress("Importing") as report:
        result = loopledger.import_paths(
            ledger,
            *paths,
            name=name,
            settings=settings,
            verifiers=verifiers,
            dry_run=dry_run,
            keep_secrets=keep_secrets,
            progress=report,
        )
    if as_json:
        print_json(result)
    elif result["runs"]:
        changed = [run for run in result["runs"] if run["appended"]]
        for run in changed:
            say(f"{run['kind']:<10} {run['run']}")
        say(
            f"{'Would record' if dry_run else 'Recorded'} {count(result['appended'], 'event')} of "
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
