"""`start` has a module for each built-in kind. Any other kind gets a command from its settings."""

import click

from loopledger.cli.lazy import LazyGroup
from loopledger.cli.start_generic import start_command
from loopledger.kinds import registry


class _Kinds(LazyGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return registry.names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in registry.BUILT_IN:
            return super().get_command(ctx, cmd_name)
        return start_command(cmd_name) if cmd_name in registry.names() else None


@click.group("start", cls=_Kinds, package=__name__, subcommand_metavar="KIND RUN [OPTIONS]")
def command() -> None:
    """Open a live run. Its settings cannot be changed later.

    \b
    Example:
      loopledger start review checkout --target src/checkout
    """
