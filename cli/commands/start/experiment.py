from pathlib import Path
from typing import Any

import click

import loopledger
from loopledger import Ledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt, say, warn


@options.command("experiment")
@click.argument("run")
@click.option("--metric", metavar="NAME", help="What is measured.")
@click.option("--minimize", is_flag=True, help="Lower values win.")
@click.option("--maximize", is_flag=True, help="Higher values win.")
@click.option("--target", type=float, help="Stop once the best reaches this.")
@click.option("--max-iterations", type=int, help="The budget, baseline aside. Default: 20.")
@click.option("--min-delta", type=float, help="The least gain that counts; 0.01 is 1% of the best.")
@click.option("--evaluator", metavar="COMMAND", help="What `measure` runs.")
@click.option("--until", metavar="COMMAND", help="No metric: keep changing until this exits 0.")
@click.option("--guard", metavar="COMMAND", help="Must exit 0 for a result to be kept.")
@click.option(
    "--timeout", "timeout_seconds", type=float, metavar="SECONDS", help="Per run. Default: 300."
)
@click.option("--noise-runs", type=int, metavar="N", help="Runs of each change. Default: 1.")
@click.option(
    "--confirm-runs",
    type=int,
    metavar="N",
    help="Fresh runs that confirm a keep; 0 for none. Default: 5, or the noise runs if more.",
)
@click.option(
    "--keep-policy",
    type=click.Choice(["score_improvement", "pass_only"]),
    help="Keep what improves (the default), or what passes.",
)
@options.repeatable(
    "--evaluator-file",
    "evaluator_files",
    metavar="PATH",
    help="A file, folder or glob that must not change, besides the commands' scripts. Repeatable.",
)
@options.repeatable(
    "--write",
    "write_set",
    metavar="PATH",
    help="A file, folder or glob that may change; no other may. Needs git. Repeatable.",
)
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="Where the commands run, and where paths start. Default: here.",
)
@options.start_key
def command(
    ledger: Ledger, /, run: str, minimize: bool, maximize: bool, as_json: bool, **given: Any
) -> None:
    """Open a loop that improves one metric, or goes on until a command passes.

    With an evaluator in a git repository, the files that git does not ignore are copied into its
    object store and held under refs/loopledger/. The index and branches are not touched.

    \b
    Example:
      loopledger start experiment faster-sort --metric ms --minimize \\
        --evaluator "python bench.py" --write sort.py
      loopledger start experiment fix --until "pytest -q" --write src
    """
    how = {name: given.pop(name) for name in ("folder", "evaluator_files", "write_set", "key")}
    settings = {name: value for name, value in given.items() if value is not None}
    if "until" not in settings and "metric" not in settings:
        raise click.UsageError("Give --metric, or --until.")
    if minimize != maximize:
        settings["direction"] = "minimize" if minimize else "maximize"
    elif minimize or "until" not in settings:
        raise click.UsageError("Give one of --minimize and --maximize.")
    receipt = loopledger.start_experiment(ledger, run, settings, **how)
    print_receipt(receipt, as_json, "started")
    if "evaluator" in settings and not receipt["evaluator_files"]:
        warn("no file of the evaluator is fixed; name its files with --evaluator-file")
    elif receipt["evaluator_files"] and not as_json:
        say(f"Fixed as the evaluator: {', '.join(receipt['evaluator_files'])}")
    if receipt["tree"] and not as_json:
        say("Git holds the starting files, and each keep, under refs/loopledger/.")
