"""The `start` command of an outside kind, with an option for each of its settings."""

from typing import Any

import click
import msgspec
from msgspec.inspect import BoolType, CollectionType, Field, StructType, type_info

import loopledger
from loopledger.cli import options
from loopledger.cli.output import print_receipt
from loopledger.kinds.registry import rules_of


def start_command(kind: str) -> click.Command:
    try:
        settings = type_info(rules_of(kind).Settings)
    except loopledger.BadInput as error:
        return _unavailable(kind, error)
    fields = settings.fields if isinstance(settings, StructType) else ()

    @click.command(kind, help=f"Open a {kind} run.", params=list(map(_option, fields)))
    @click.argument("run")
    @options.start_key
    @options.keep_secrets
    @options.as_json
    @click.pass_obj
    def command(
        ledger: loopledger.Ledger,
        /,
        run: str,
        key: str | None,
        keep_secrets: bool,
        as_json: bool,
        **flags: Any,
    ) -> None:
        offered = [(field, flags[f"setting_{field.name}"]) for field in fields]
        given = {f.encode_name: _typed(kind, f, v) for f, v in offered if v not in (None, ())}
        receipt = loopledger.start(ledger, kind, run, given, key=key, keep_secrets=keep_secrets)
        print_receipt(receipt, as_json, "started")

    return command


def _flag(field: Field) -> str:
    taken = field.name in ("key", "keep_secrets", "json", "help")
    return ("--setting-" if taken else "--") + field.name.replace("_", "-")


def _option(field: Field) -> click.Option:
    flag, name = _flag(field), f"setting_{field.name}"
    default = "" if field.default in (msgspec.NODEFAULT, None) else f"[{field.default}]"
    if isinstance(field.type, BoolType):
        return click.Option([f"{flag}/--no-{flag[2:]}", name], default=None, help=default)
    many = isinstance(field.type, CollectionType)
    said = "Repeatable. " * many + default
    return click.Option([flag, name], multiple=many, required=field.required, help=said)


def _typed(kind: str, field: Field, value: object) -> object:
    types = {one.name: one.type for one in msgspec.structs.fields(rules_of(kind).Settings)}
    try:
        return msgspec.convert(value, types[field.name], strict=False)
    except msgspec.ValidationError as error:
        raise loopledger.BadInput(f"{_flag(field)}: {error}") from None


def _unavailable(kind: str, error: loopledger.BadInput) -> click.Command:
    def fail() -> None:
        raise error

    anything = {"ignore_unknown_options": True, "allow_extra_args": True}
    return click.Command(kind, anything, fail, short_help=f"Not available: {error}")
