from pathlib import Path
from typing import Any, NoReturn

import click

from loopledger import Ledger
from loopledger.cli import compat_scripts, options
from loopledger.cli.compat_scripts import PATH, Script, finish, message_of
from loopledger.compat.gateway import append_mode_event, exit_code, failure


class _Gateway(Script):
    def fail(self, error: Exception) -> NoReturn:
        is_unknown = isinstance(error, click.NoSuchOption) or type(error) is click.UsageError
        code = "INPUT_VALIDATION" if is_unknown else "RUNTIME_ERROR"
        finish(failure("runtime", code, message_of(error)), self.exit_codes[not is_unknown])


@click.command("append-mode-event", cls=_Gateway, exit_codes=(3, 1))
@compat_scripts.kind("--mode")
@click.option(
    *("--run-directory", "--run-dir", "--spec-folder", "directory"),
    required=True,
    type=PATH,
    metavar="DIR",
    help="The packet's folder, or the spec folder above it.",
)
@click.option(
    *("--event-json", "--event-json-path", "event_file"),
    required=True,
    type=PATH,
    metavar="FILE",
    help="One event or state-log row.",
)
@click.option("--policy-id", expose_value=False, metavar="ID", help="Accepted, with no effect.")
@options.keep_secrets
@compat_scripts.as_json
@click.pass_obj
def command(
    ledger: Ledger, kind: Any, directory: Path, event_file: Path, keep_secrets: bool
) -> None:
    """Record an event, then add its row to the state log.

    \b
    Example:
      loopledger compat append-mode-event --mode review --run-dir specs/cart --event-json row.json
    """
    answer = append_mode_event(ledger, kind, directory, event_file, keep_secrets)
    finish(answer, exit_code(answer))
