"""Settles the settings of a review or research run: answers block, else flag, else config file."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from loopledger.kinds.registry import rules_of
from loopledger.ledger.errors import BadInput
from loopledger.ledger.reading import read_file
from loopledger.recording.setup_keys import ANSWER_KEYS, CONFIG_KEYS, flattened
from loopledger.reducers.deeploop.setup_answers import read_answers
from loopledger.reducers.review import checklists
from loopledger.reducers.sources import SourceFile

_MODES = {"AUTO": "AUTONOMOUS", "CONFIRM": "INTERACTIVE"}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Setup(NamedTuple):
    """`settings` and `origins` are what `start` takes."""

    settings: dict[str, Any]
    origins: dict[str, str]
    warnings: list[str]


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
    if kind not in ANSWER_KEYS:
        raise BadInput(f"set-up answers are for {' and '.join(ANSWER_KEYS)} runs, not {kind!r}")
    fields = {field.name: field for field in msgspec.structs.fields(rules_of(kind).Settings)}
    if unknown := [name for name in flags if name not in fields]:
        raise BadInput(f"a {kind} run has no setting {unknown[0]!r}")
    warnings: list[str] = []
    offers = [
        *(_from_config(kind, Path(config), fields, warnings) if config else ()),
        *(_Given(n, value, "flag", _flag(n)) for n, value in flags.items() if value != ()),
        *(_from_answers(kind, Path(answers), warnings) if answers else ()),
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
            _settle(setup, given, fields[given.name].type)
        except (msgspec.ValidationError, BadInput) as error:
            problems.append(f"{given.where}: {error}")
    for name in (name for name, field in fields.items() if field.required and name not in chosen):
        if ask and not problems:
            _settle(setup, _Given(name, ask(name), "prompt", name), str)
        else:
            problems.append(_how_to_give(kind, name))
    if problems:
        raise BadInput(f"the set-up is unresolved: {'; '.join(problems)}")
    if kind == "review":
        _settle_from_disk(setup)
        warnings += _budget_warnings(setup.settings)
    return setup


def _budget_warnings(settings: Mapping[str, Any]) -> Iterator[str]:
    needed = 3 if settings.get("security_sensitive") else 2
    if settings.get("max_iterations", needed) < needed:
        yield (
            f"a review needs {needed} iterations for coverage and stabilisation; with a budget of "
            f"{settings['max_iterations']}, `close` gives FAIL unless the run is extended"
        )


def _flag(name: str) -> str:
    singular = {"questions": "question", "scope_files": "scope"}.get(name, name)
    return "--" + singular.replace("_", "-")


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _how_to_give(kind: str, name: str) -> str:
    key = next(key for key, setting in ANSWER_KEYS[kind].items() if setting == name)
    return (
        f"{key} is missing (give {_flag(name)}, or `{key}:` in the --answers block, or "
        f'"{name}" in the --config file)'
    )


def _text_of(path: Path) -> SourceFile:
    file = SourceFile.unrecorded(str(path), read_file(path))
    if not file.is_text or "\ufffd" in file.text:
        raise BadInput(f"{path} is not UTF-8 text; save it as UTF-8")
    return file


def _from_answers(kind: str, path: Path, warnings: list[str]) -> Iterator[_Given]:
    keys = ANSWER_KEYS[kind]
    for key, value, line in read_answers(_text_of(path).lines, str(path), keys):
        if key in keys:
            yield _Given(keys[key], value, "answers", f"{path}, line {line} ({key})")
        else:
            warnings.append(f"{path}, line {line}: a {kind} run has no key {key!r}; ignored")


def _from_config(
    kind: str, path: Path, fields: Mapping[str, object], warnings: list[str]
) -> Iterator[_Given]:
    formats = {".yaml": msgspec.yaml, ".yml": msgspec.yaml, ".toml": msgspec.toml}
    decode = formats.get(path.suffix.lower(), msgspec.json).decode
    text = _text_of(path).text
    try:
        config = decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not an object of settings: {_cause(error, text)}") from None
    keys, unknown = CONFIG_KEYS[kind], []
    for key, value in flattened(config):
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


def _settle(setup: Setup, given: _Given, type: Any) -> None:
    value = _spelt(given.name, given.value, type)
    setup.settings[given.name] = msgspec.convert(value, type, strict=False)
    setup.origins[given.name] = given.origin


def _spelt(name: str, value: Any, type: Any) -> Any:
    """A value as people write it, in the form that its setting has."""
    if name == "dimensions" and isinstance(value, str | tuple | list):
        text = value if isinstance(value, str) else ",".join(map(str, value))
        names = filter(None, (part.strip().lower() for part in text.split(",")))
        return [] if text.lower() == "none" else list(dict.fromkeys(names))
    if not isinstance(value, str | os.PathLike):
        return value
    text = os.fspath(value).strip()
    if name == "checklist":
        return _checklist(text)
    if name == "resource_map":
        return _resource_map(Path(text))
    if name == "execution_mode":
        return _MODES.get(text.upper(), text.upper())
    if type is bool:
        return _BOOLEANS.get(text.lower(), text)
    return "0" + text if name == "convergence" and text.startswith(".") else text


def _checklist(given: str) -> dict[str, str]:
    items = checklists.built_in(given)
    if items is not None and "/" not in given:
        return items
    if not os.path.exists(given):  # noqa: PTH110 (Path.exists raises on an overlong name)
        kinds = ", ".join(checklists.BUILT_IN)
        raise BadInput(f"{given!r} is neither a file nor one of {kinds}")
    if items := checklists.read_checklist(_text_of(Path(given)).lines):
        return items
    raise BadInput(f"{given} lists no items")


def _resource_map(path: Path) -> list[str]:
    if paths := checklists.read_resource_map(_text_of(path).lines):
        return paths
    raise BadInput(f"{path} lists no files")


def _settle_from_disk(setup: Setup) -> None:
    """What a reducer cannot look up later: the spec's resource map, and if a target is a path."""
    settings, origins = setup.settings, setup.origins
    if "resource_map" not in settings and "spec_folder" in settings:
        found = Path(settings["spec_folder"]).expanduser() / "resource-map.md"
        if found.is_file() and (paths := checklists.read_resource_map(_text_of(found).lines)):
            settings["resource_map"], origins["resource_map"] = paths, "spec_folder"
    target = settings["target"]
    if "scope_files" not in settings and " " in target and os.path.exists(target):  # noqa: PTH110
        settings["scope_files"], origins["scope_files"] = [target], "target"
