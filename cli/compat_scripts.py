"""What the stand-ins share: spec-driven-loops' flags, and every outcome as one line of JSON."""

import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import click

from loopledger import BadInput, LedgerError
from loopledger.cli import options
from loopledger.reading.display import json_text

COUNT: dict[str, Any] = {"type": click.IntRange(min=0), "metavar": "N"}
PATH = click.Path(path_type=Path, readable=False)
file_option = partial(click.option, type=PATH, metavar="FILE")
folder_option = partial(click.option, type=PATH, metavar="DIR")
artifact_dir = folder_option("--artifact-dir", required=True, help="The packet's folder.")


def kind(*names: str, required: bool = True) -> options.Decorator:
    return click.option(
        *names,
        "kind",
        required=required,
        metavar="review|research",
        callback=_loop,
        help="Which loop.",
    )


def _loop(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    name = None if value is None else value.removeprefix("deep-")
    if name not in (None, "review", "research"):
        raise click.BadParameter(
            f"{value!r} is not supported: only review and research are. Call upstream's script."
        )
    return name


def finish(answer: Mapping[str, Any], exit_code: int = 0) -> NoReturn:
    sys.stdout.write(json_text(answer, indent=-1))
    sys.exit(exit_code)


class Script(click.Command):
    """`exit_codes` are the script's for bad input and for any other error."""

    def __init__(self, *args: Any, exit_codes: tuple[int, int], **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.exit_codes = exit_codes

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            self.fail(error)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.UsageError, LedgerError, OSError) as error:
            self.fail(error)

    def fail(self, error: Exception) -> NoReturn:
        is_input = isinstance(error, click.UsageError | BadInput)
        code = "INPUT_VALIDATION" if is_input else "SCRIPT_ERROR"
        finish(self.failure(message_of(error), code), self.exit_codes[not is_input])

    def failure(self, message: str, code: str) -> dict[str, Any]:
        return {"status": "error", "error": message, "code": code}


def script(name: str, exit_codes: tuple[int, int], cls: type[Script] = Script) -> options.Decorator:
    """Like `options.command`, for a script that always prints JSON."""
    as_json = click.option("--json", is_flag=True, expose_value=False, help="The default.")
    command = click.command(name, cls=cls, exit_codes=exit_codes)
    return options.stack(as_json, options.keep_secrets, command, click.pass_obj)


def message_of(error: Exception) -> str:
    text = error.format_message() if isinstance(error, click.UsageError) else str(error)
    return " ".join(text.split())
