"""`compat` has a module for each script of spec-driven-loops."""

import click

from loopledger.cli.lazy import LazyGroup


@click.group("compat", cls=LazyGroup, package=__name__, subcommand_metavar="SCRIPT [OPTIONS]")
def command() -> None:
    """Stand in for a script of the spec-driven-loops project.

    Each takes that script's flags, and gives its JSON and exit codes.

    \b
    Example:
      loopledger compat reduce-state specs/checkout
    """
