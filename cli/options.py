"""What several commands share: their options, and how they get the ledger."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]


def stack(*decorators: Decorator) -> Decorator:
    """As if these were written one above the other."""

    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def command(name: str, *last: Decorator, **settings: Any) -> Decorator:
    """A command that is passed the ledger. After its own options come `last`, then `--json`."""
    return stack(as_json, *reversed(last), click.command(name, **settings), click.pass_obj)


def _named_runs(ctx: click.Context, param: click.Parameter, given: Any) -> Any:
    """A run is given by its name, or by the path from here of the file that it came from."""
    if isinstance(given, tuple):
        return tuple(_named_runs(ctx, param, one) for one in given)
    if given is None or not os.path.isfile(given):  # noqa: PTH113 - a long name is no error
        return given
    from loopledger.importing.identity import run_of_file  # Most names are no file.

    return run_of_file(ctx.obj, given) or given


run_name = partial(click.argument, callback=_named_runs)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON and nothing else.")
at = click.option(
    "--at", type=int, metavar="SEQ", help="As the ledger stood after this event's batch."
)
fence = click.option(
    "--fence", type=int, metavar="N", help="Refuse unless this is still the run's fence."
)
keep_secrets = click.option("--keep-secrets", is_flag=True, help="Do not mask credentials.")
out_folder = click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder to write under.",
)
reopen = click.option("--undo", is_flag=True, help="Make the findings active again.")
reason = click.option("--reason", default="", metavar="TEXT", help="Why, for the record.")
required_reason = click.option(
    "--reason", required=True, metavar="TEXT", help="Why, for the record."
)
sign = click.option("--sign", metavar="FILE", help="Sign the act with this key, from `keygen`.")
start_key = click.option(
    "--key", help="Makes a retry safe: the same key and settings start one run."
)
repeatable = partial(click.option, multiple=True)
severity = partial(
    click.option, type=click.Choice(["P0", "P1", "P2"], case_sensitive=False), metavar="P0|P1|P2"
)
verifiers = partial(repeatable, "--verifier", "verifiers", metavar="VKEY")
trusted = verifiers(
    help="Let only rulings, restarts and redactions that this key signed soften the result. "
    "Repeatable."
)
ruling = stack(
    run_name("run"),
    click.argument("ids", nargs=-1, required=True, metavar="FINDING..."),
    required_reason,
    sign,
)
