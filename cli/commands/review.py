import sys
import threading
from shlex import quote
from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.commands import drive
from loopledger.cli.executors import (
    exit_code,
    signals_set,
    step_progress,
    team_of,
    warn_of_open_questions,
)
from loopledger.cli.output import print_json, print_status, say, warn
from loopledger.driving.executors import SETTINGS

_EARLIER = {"base": "What the branch adds", "branch": "Since its last review"}


def _with_the_options_of_drive(command: click.Command) -> click.Command:
    left_out = ("run", "confirm", "out", "as_json")
    command.params[:0] = [one for one in drive.command.params if one.name not in left_out]
    return command


@_with_the_options_of_drive
@options.command("review")
@click.option("--base", metavar="REV", help="Default: origin's main branch, else main or master.")
@click.option("--target", metavar="PATH", help="Only this. If none of it differs, all of it.")
@options.severity("--fail-on", help="Exit 1 at this severity or worse, as `status` does.")
@click.option("--again", is_flag=True, help="Start anew, though this code was reviewed already.")
@options.trusted
def command(ledger: loopledger.Ledger, /, as_json: bool, **how: Any) -> None:
    """Review this branch with agents and scanners, and merge what they find.

    Uncommitted edits count. The run is named for the branch and commit. On the same code, the
    same command goes on where it stopped, or shows the result again.

    \b
    Example:
      loopledger review --executor 'claude -p' --fail-on P1
      loopledger review --executor 'claude -p' --executor 'ruff check --output-format sarif'
    """
    team = team_of(how.pop("commands"), {name: how.pop(name) for name in SETTINGS})
    stop = threading.Event()
    with signals_set(stop), step_progress(live=sys.stderr.isatty()) as report:
        status = loopledger.review(ledger, *team, progress=report, stop=stop, **how)
    driven, review, run = status["drive"], status["review"], quote(status["run"])
    if as_json:
        print_json(status)
    elif driven["report"]:
        print_status(
            loopledger.read(ledger, status["run"], verifiers=how["verifiers"]), as_json=False
        )
        say(f"In full: loopledger findings {run} --details")
        for key, label in _EARLIER.items():
            if earlier := review["earlier"][key]:
                say(f"{label}: loopledger diff {quote(earlier)} {run}")
    warn_of_open_questions(driven["judge"])
    if driven["ending"] == "failed":
        warn(f"{driven['reason']}. Mend the cause that is given above, and run the command again")
    elif driven["ending"] != "finished":
        warn(f"{driven['ending']}: {driven['reason']}")
    for failure in review["failures"]:
        warn(f"fails at {how['fail_on']}: {failure}")
    raise SystemExit(exit_code(driven["ending"]) or int(bool(review["failures"])))
