from pathlib import Path
from typing import Any

import click

from loopledger import Ledger
from loopledger.cli import compat_scripts
from loopledger.cli.compat_scripts import COUNT, file_option, finish, folder_option, script
from loopledger.compat.deciding import FixReplay, Overrides, convergence
from loopledger.compat.locating import log_of_spec

_UNUSED: dict[str, Any] = {"expose_value": False, "help": "Accepted, with no effect."}


@script("convergence", exit_codes=(3, 1))
@folder_option("--spec-folder", help="Finds the log, if none is given.")
@compat_scripts.kind("--loop-type")
@file_option("--state-log", help="The run's log.")
@file_option("--config-path", help="Default: the packet's own.")
@click.option(
    "--convergence-mode",
    type=click.Choice(["default", "off", "sliding-window", "divergent"]),
    help="Default: the config's.",
)
@click.option(
    "--depth-mode", type=click.Choice(["default", "expansive"]), help="Default: the config's."
)
@click.option("--iteration-count", help="Default: the log's.", **COUNT)
@click.option(
    *("--security-sensitive-fix-scope", "sensitive"),
    type=bool,
    is_flag=False,
    flag_value=True,
    default=False,
    metavar="[true|false]",
    help="Require two stabilisation passes and a replay of fixes.",
)
@click.option("--fix-replay-required-rows", "required", help="Fixes to replay.", default=0, **COUNT)
@click.option("--fix-replay-passing-rows", "passing", help="Fixes that passed.", default=0, **COUNT)
@click.option("--stop-decision", is_flag=True, expose_value=False, help="Always given.")
@click.option("--session-id", metavar="ID", **_UNUSED)
@click.option("--registry-path", metavar="FILE", **_UNUSED)
@click.option("--persist-snapshot", is_flag=True, **_UNUSED)
@click.option("--iteration", **COUNT, **_UNUSED)
def command(
    ledger: Ledger, /, kind: Any, spec_folder: Path | None, state_log: Path | None, **given: Any
) -> None:
    """Print the stop decision, with its signals and gates.

    \b
    Example:
      loopledger compat convergence --spec-folder specs/cart --loop-type review --stop-decision
    """
    log = state_log or (log_of_spec(spec_folder, kind) if spec_folder else None)
    if log is None:
        raise click.UsageError("Give --state-log or --spec-folder.")
    overridden = ("convergence_mode", "depth_mode", "iteration_count")
    answer = convergence(
        ledger,
        kind,
        log,
        config=given["config_path"],
        overrides=Overrides(**{name: given[name] for name in overridden}),
        fix_replay=FixReplay(given["required"], given["passing"], given["sensitive"]),
        keep_secrets=given["keep_secrets"],
    )
    finish(answer)
