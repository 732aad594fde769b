"""A group that loads a command's module only when it is run."""

from importlib import import_module
from importlib.util import find_spec
from keyword import iskeyword
from typing import Any

import click


class LazyGroup(click.Group):
    """Its commands are the modules of `package`: `reduce_state.py` offers `reduce-state`."""

    def __init__(self, *args: Any, package: str, **options: Any) -> None:
        super().__init__(*args, **options)
        self._package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        from pkgutil import iter_modules

        names = (module.name for module in iter_modules(import_module(self._package).__path__))
        return sorted(n.rstrip("_").replace("_", "-") for n in names)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if not (ctx.resilient_parsing or name.startswith("-") or self.get_command(ctx, name)):
            from difflib import get_close_matches

            close = get_close_matches(name, self.list_commands(ctx), n=1)
            ctx.fail(f"No such command {name!r}." + "".join(f" Did you mean {c!r}?" for c in close))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_section(ctx, formatter, "Commands", self.list_commands(ctx))

    def format_section(
        self, ctx: click.Context, formatter: click.HelpFormatter, title: str, names: list[str]
    ) -> None:
        """Each first sentence is shown whole, where click would cut it off."""
        width = max(map(len, self.list_commands(ctx)))
        commands = {name: self.get_command(ctx, name) for name in names}
        rows = [(n.ljust(width), c.get_short_help_str(200)) for n, c in commands.items() if c]
        with formatter.section(title):
            formatter.write_dl(rows)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.replace("-", "_") + "_" * iskeyword(cmd_name)
        module = f"{self._package}.{name}"
        if "_" in cmd_name or not name.isidentifier() or not find_spec(module):
            return None
        command: click.Command = import_module(module).command
        return command
