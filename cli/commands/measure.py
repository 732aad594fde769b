from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import count, print_json, say, warn

_OF_A_TASK = ("check", "node", "timeout", "reviewer")


@options.command("measure")
@click.argument("run")
@click.option("-m", "--description", default="", metavar="TEXT", help="What was changed.")
@click.option("--hypothesis", metavar="TEXT", help="Why it should help.")
@click.option("--again", is_flag=True, help="Measure the last keep again, and replace its result.")
@click.option("--noise-runs", type=int, metavar="N", help="More runs than were fixed at the start.")
@click.option("--confirm-runs", type=int, metavar="N", help="Likewise, to confirm a keep.")
@click.option("--undo", is_flag=True, help="Undo a change that is not kept, in the write set.")
@click.option("--check", metavar="COMMAND", help="Task: what to run, if the start fixed nothing.")
@click.option("--node", metavar="ID", help="Task: the node to check. Default: the one that is due.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Task: for the check. Default: 300.")
@click.option("--reviewer", metavar="NAME", help="Task: who reviewed the node's code.")
@options.fence
def command(
    ledger: loopledger.Ledger,
    /,
    run: str,
    description: str,
    fence: int | None,
    as_json: bool,
    **how: Any,
) -> None:
    """Run an experiment's evaluator or the check of a task's node, and record the result.

    A discard, a crash or a failed check is a result like any other, and exits 0. In a git
    repository, the files of each keep are held under refs/loopledger/.

    \b
    Example:
      loopledger measure faster-sort -m "merge short runs first" --undo
      loopledger measure export --check "pytest -q tests/export"
    """
    given = {name: value for name, value in how.items() if value is not None and value is not False}
    is_task = loopledger.read(ledger, run).status()["kind"] == "task"
    if wrong := [name for name in given if (name in _OF_A_TASK) != is_task]:
        other = "an experiment" if is_task else "a task"
        raise click.UsageError(f"--{wrong[0].replace('_', '-')} is only for {other}.")
    if is_task:
        check, seconds = given.pop("check", None), given.pop("timeout", None)
        result = loopledger.check_node(
            ledger,
            run,
            check,
            timeout_seconds=seconds,
            conclusion=description,
            fence=fence,
            **given,
        )
    else:
        result = loopledger.measure(ledger, run, description=description, fence=fence, **given)
    status = loopledger.read(ledger, run, at=result["seq"]).status()
    if result["masked"]:
        warn(f"masked {count(result['masked'], 'credential')}")
    if as_json:
        print_json(status | {"measurement": result})
        return
    if is_task:
        say(f"{run}: {result['node']} ({result['reason']}) at event {result['seq']}")
    else:
        value = "" if result["value"] is None else f"{status['metric']} {result['value']:.15g}, "
        say(f"{run}: {result['outcome']} ({value}{result['reason']}) at event {result['seq']}")
    if result.get("undone"):
        say(f"Undone: {', '.join(result['undone'])}. Git keeps it as {result['undone_ref']}")
    say(f"Next: {status['next']['action']}. {status['next']['advice']}")
