"""Settles a run's settings: answers block, else flag, else config file."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from loopledger.kinds.registry import kind_named, rules_of
from loopledger.ledger.errors import BadInput
from loopledger.ledger.reading import read_file
from loopledger.reducers.deeploop.setup_answers import read_answers
from loopledger.reducers.sources import SourceFile

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Setup(NamedTuple):
    """`settings` and `origins` are what `start` takes."""

    settings: dict[str, Any]
    origins: dict[str, str]
    warnings: list[str]


class SetupNames(NamedTuple):
    """How people give a kind's settings.

    `answers` and `config` map their keys to settings, and `flags` has the flags that are not
    named after theirs. `flatten` lists a config's keys and values. `parse` turns a value as people
    write it into its setting's form. `finish` has the last word on the whole. `implied` gives the
    defaults that follow from other settings.
    """

    answers: Mapping[str, str]
    config: Mapping[str, str]
    flags: Mapping[str, str]
    flatten: Callable[[Mapping[str, Any]], Iterator[tuple[str, Any]]]
    parse: Callable[[str, Any], Any]
    finish: Callable[[Setup], None] = lambda setup: None
    implied: Callable[[Mapping[str, Any]], dict[str, Any]] = lambda settings: {}


class _Given(NamedTuple):
    name: str
    value: Any
    origin: str
    where: str


def resolve_setup(
    kind: str,
    flags: Mapping[str, Any],
    *,
    answers: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    ask: Callable[[str], str] | None = None,
) -> Setup:
    """Settle each setting and say where it came from. `ask` is given a missing one's name.

    Without `ask`, or where a value is bad, raises BadInput that lists every unresolved field.
    """
    names = kind_named(kind).setup
    if names is None:
        raise BadInput(f"a {kind} run takes no set-up answers or config file")
    fields = {field.name: field for field in msgspec.structs.fields(rules_of(kind).Settings)}
    if unknown := [name for name in flags if name not in fields]:
        raise BadInput(f"a {kind} run has no setting {unknown[0]!r}")
    warnings: list[str] = []
    offers = [
        *(_from_config(kind, names, Path(config), fields, warnings) if config else ()),
        *(_Given(n, value, "flag", _flag(names, n)) for n, value in flags.items() if value != ()),
        *(_from_answers(kind, names.answers, Path(answers), warnings) if answers else ()),
    ]
    chosen = {given.name: given for given in offers if not _is_blank(given.value)}
    warnings += [
        f"{given.where} is overridden by {chosen[given.name].where}"
        for given in offers
        if given.origin == "flag" and not _is_blank(given.value) and chosen[given.name] != given
    ]

    setup, problems = Setup({}, {}, warnings), []
    for given in chosen.values():
        try:
            _settle(setup, names, given, fields[given.name].type)
        except (msgspec.ValidationError, BadInput) as error:
            problems.append(f"{given.where}: {error}")
    implied = {n: value for n, value in names.implied(setup.settings).items() if n not in chosen}
    setup.settings.update(implied)
    setup.origins.update(dict.fromkeys(implied, "default"))
    for name in (n for n, field in fields.items() if field.required and n not in chosen | implied):
        if ask and not problems:
            _settle(setup, names, _Given(name, ask(name), "prompt", name), str)
        else:
            problems.append(_how_to_give(names, name))
    if problems:
        raise BadInput(f"the set-up is unresolved: {'; '.join(problems)}")
    names.finish(setup)
    return setup


def _flag(names: SetupNames, name: str) -> str:
    return names.flags.get(name, "--" + name.replace("_", "-"))


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _how_to_give(names: SetupNames, name: str) -> str:
    key = next(key for key, setting in names.answers.items() if setting == name)
    return (
        f"{key} is missing (give {_flag(names, name)}, or `{key}:` in the --answers block, or "
        f'"{name}" in the --config file)'
    )


def text_file(path: Path) -> SourceFile:
    file = SourceFile.unrecorded(str(path), read_file(path))
    if not file.is_text or "\ufffd" in file.text:
        raise BadInput(f"{path} is not UTF-8 text; save it as UTF-8")
    return file


def _from_answers(
    kind: str, keys: Mapping[str, str], path: Path, warnings: list[str]
) -> Iterator[_Given]:
    for key, value, line in read_answers(text_file(path).lines, str(path), keys):
        if key in keys:
            yield _Given(keys[key], value, "answers", f"{path}, line {line} ({key})")
        else:
            warnings.append(f"{path}, line {line}: a {kind} run has no key {key!r}; ignored")


def _from_config(
    kind: str, names: SetupNames, path: Path, fields: Mapping[str, object], warnings: list[str]
) -> Iterator[_Given]:
    formats = {".yaml": msgspec.yaml, ".yml": msgspec.yaml, ".toml": msgspec.toml}
    decode = formats.get(path.suffix.lower(), msgspec.json).decode
    text = text_file(path).text
    try:
        config = decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not an object of settings: {_cause(error, text)}") from None
    keys, unknown = names.config, []
    for key, value in names.flatten(config):
        if key in keys or key in fields:
            yield _Given(keys.get(key, key), value, "config", f"{path} ({key})")
        else:
            unknown.append(key)
    if unknown:
        warnings.append(f"{path}: ignored keys that a {kind} run lacks: {', '.join(unknown)}")


def _cause(error: Exception, text: str) -> str:
    """A parser's complaint on one line, with the line in place of JSON's byte offset."""
    said = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
    before, found, offset = said.rpartition("(byte ")
    if not (found and offset[:-1].isdecimal()):
        return said
    line = 1 + text.encode().count(b"\n", 0, int(offset[:-1]))
    return f"{before}(line {line})"


def _settle(setup: Setup, names: SetupNames, given: _Given, type: Any) -> None:
    value = given.value
    if isinstance(value, str | os.PathLike):
        value = os.fspath(value).strip()
        value = _BOOLEANS.get(value.lower(), value) if type is bool else value
    setup.settings[given.name] = msgspec.convert(names.parse(given.name, value), type, strict=False)
    setup.origins[given.name] = given.origin
