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
        return sorted(n.rstrip("_").replace("_", "-") for n in names if not n.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.replace("-", "_") + "_" * iskeyword(cmd_name)
        module = f"{self._package}.{name}"
        if "_" in cmd_name or not name.isidentifier() or name[0] == "_" or not find_spec(module):
            return None
        command: click.Command = import_module(module).command
        return command
