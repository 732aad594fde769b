import sys
from pathlib import Path
from typing import Any

import click

from loopledger import Ledger
from loopledger.cli import compat_scripts, options
from loopledger.cli.compat_scripts import Script, finish
from loopledger.cli.output import say, warn
from loopledger.compat.verifying import verify_iteration
from loopledger.reading.display import printable


class _Verifier(Script):
    def failure(self, message: str, code: str) -> dict[str, Any]:
        return {"ok": False, "reason": code.lower(), "detail": message}


@options.command("verify-iteration", cls=_Verifier, exit_codes=(2, 2))
@compat_scripts.kind("--loop-type")
@compat_scripts.artifact_dir
@click.option(
    "--iteration", required=True, type=click.IntRange(min=1), metavar="N", help="Its number."
)
@click.option("--verdict-per-iteration", is_flag=True, expose_value=False, help="Always so.")
@options.keep_secrets
def command(
    ledger: Ledger, /, kind: Any, artifact_dir: Path, iteration: int, as_json: bool, **flags: bool
) -> None:
    """Check an iteration's narrative, row, delta and verdict line.

    \b
    Example:
      loopledger compat verify-iteration --loop-type review --artifact-dir review --iteration 3
    """
    answer = verify_iteration(ledger, kind, artifact_dir, iteration, **flags)
    exit_code = 0 if answer["ok"] else 1
    if as_json:
        finish(answer, exit_code)
    if answer["ok"]:
        say(f"OK {answer['detail']}")
    else:
        click.echo(f"{answer['reason']} {printable(answer['detail'])}", err=True)
    for warning in answer.get("warnings", ()):
        warn(warning)
    sys.exit(exit_code)
