from pathlib import Path
from typing import Any, NoReturn

import click

from loopledger import Ledger
from loopledger.cli import compat_scripts
from loopledger.cli.compat_scripts import Script, file_option, finish, folder_option, script
from loopledger.compat.gateway import append_mode_event, exit_code, failure


class _Gateway(Script):
    def fail(self, error: Exception) -> NoReturn:
        is_unknown = isinstance(error, click.NoSuchOption) or type(error) is click.UsageError
        code = "INPUT_VALIDATION" if is_unknown else "RUNTIME_ERROR"
        finish(
            failure("runtime", code, compat_scripts.message_of(error)),
            self.exit_codes[not is_unknown],
        )


@script("append-mode-event", cls=_Gateway, exit_codes=(3, 1))
@compat_scripts.kind("--mode")
@folder_option(
    *("--run-directory", "--run-dir", "--spec-folder", "directory"),
    required=True,
    help="The packet's folder, or the spec folder above it.",
)
@file_option(
    *("--event-json", "--event-json-path", "event_file"),
    required=True,
    help="One event or state-log row.",
)
@click.option("--policy-id", expose_value=False, metavar="ID", help="Accepted, with no effect.")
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
