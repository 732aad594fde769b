"""What the `start` commands share."""

import sys
from pathlib import Path
from typing import Any

import click

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt, say, warn
from loopledger.kinds.registry import kind_named

_FILE = click.Path(dir_okay=False, path_type=Path)
# Of reviews and research. No flag has a default: that would hide the config file's value.
loop_options = options.stack(
    click.option(
        "--stop-policy",
        type=click.Choice(["convergence", "max-iterations"]),
        help="With max-iterations, only a limit stops the run.",
    ),
    click.option("--max-minutes", type=int, metavar="N", help="Advise a stop after N. [120]"),
    click.option("--spec-folder", metavar="DIR", help="Keep the run's packet fresh under DIR."),
    click.option("--execution-mode", metavar="MODE", help="AUTONOMOUS or INTERACTIVE."),
    click.option("--executor", metavar="NAME", help="What does the iterations. [native]"),
    click.option("--executor-model", metavar="NAME", help="The executor's model."),
    click.option("--executor-reasoning", metavar="LEVEL", help="Its reasoning effort."),
    click.option("--executor-service-tier", metavar="TIER", help="Its service tier."),
    click.option("--executor-timeout", type=int, metavar="SECONDS", help="Per iteration. [900]"),
    click.option(
        "--resource-map-emit/--no-resource-map-emit",
        default=None,
        help="Write resource-map.md with the packet. [on]",
    ),
    click.option(
        "--answers", type=_FILE, help="Holds a PRE-BOUND SETUP ANSWERS: block, which beats flags."
    ),
    click.option("--config", type=_FILE, help="JSON, YAML or TOML settings, which flags beat."),
)


def kind_command(kind: str, **settings: Any) -> options.Decorator:
    command = options.command(kind, options.start_key, options.keep_secrets, **settings)
    return options.stack(command, click.argument("run"))


def start_run(ledger: loopledger.Ledger, kind: str, run: str, **flags: Any) -> dict[str, Any]:
    """Each flag of the kind's own is a setting. Its set-up, if it has one, may give more."""
    as_json, how = flags.pop("as_json"), {name: flags.pop(name) for name in ("key", "keep_secrets")}
    if kind_named(kind).setup:
        files = {name: flags.pop(name) for name in ("answers", "config")}
        ask = _ask if sys.stdin.isatty() and sys.stderr.isatty() else None
        settings, how["origins"], warnings = loopledger.resolve_setup(kind, flags, ask=ask, **files)
        for warning in warnings:
            warn(f"warning: {warning}")
    else:
        settings = {name: value for name, value in flags.items() if value not in (None, ())}
    receipt = loopledger.start(ledger, kind, run, settings, **how)
    print_receipt(receipt, as_json, "started")
    if not as_json and (why := receipt.get("untied")):
        say(f"Not tied to git, so citations and fixes are not checked: {why}.")
    elif not as_json and (code := receipt.get("code")):
        say(f"Tied to git at {code['commit'][:12] if code['commit'] else 'the work tree'}.")
    return receipt


def _ask(name: str) -> str:
    """Not `click.prompt`, which leaves a space on standard output, ahead of the JSON."""
    while True:
        click.echo(f"{name.capitalize()}: ", nl=False, err=True)
        answer = sys.stdin.readline()
        if not answer:
            raise loopledger.BadInput(f"no {name} was given")
        if answer.strip():
            return answer
