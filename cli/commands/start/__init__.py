"""`start` has a module for each kind of run."""

import click

from loopledger.cli.lazy import LazyGroup


@click.group("start", cls=LazyGroup, package=__name__, subcommand_metavar="KIND RUN [OPTIONS]")
def command() -> None:
    """Open a live run and fix its settings.

    \b
    Example:
      loopledger start review checkout --target src/checkout
    """
