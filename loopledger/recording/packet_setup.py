"""How the settings of a review or research run are written in an answers block and a config."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from loopledger.ledger.errors import BadInput
from loopledger.recording.setup import Setup, SetupNames, text_file
from loopledger.reducers.review import checklists

_ANSWERS = {
    "spec_folder": "spec_folder",
    "execution_mode": "execution_mode",
    "maxIterations": "max_iterations",
    "convergenceThreshold": "convergence",
    "executor": "executor",
    "executor_model": "executor_model",
    "executor_reasoning": "executor_reasoning",
    "executor_service_tier": "executor_service_tier",
    "executor_timeout": "executor_timeout",
    "resource_map_emit": "resource_map_emit",
}

# The config file of spec-driven-loops. A dot leads into a nested object.
_CONFIG = {
    "specFolder": "spec_folder",
    "executionMode": "execution_mode",
    "stuckThreshold": "stuck_threshold",
    "stopPolicy": "stop_policy",
    "maxDurationMinutes": "max_minutes",
    "antiConvergence.minIterations": "min_iterations",
    "executor.kind": "executor",
    "executor.model": "executor_model",
    "executor.reasoningEffort": "executor_reasoning",
    "executor.serviceTier": "executor_service_tier",
    "executor.timeoutSeconds": "executor_timeout",
    "resource_map.emit": "resource_map_emit",
}
_NESTED = ("antiConvergence", "executor", "resource_map")
_MODES = {"AUTO": "AUTONOMOUS", "CONFIRM": "INTERACTIVE"}


def _flattened(config: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A config's keys and values, with those of nested objects under dotted keys."""
    is_off = False
    for key, value in config.items():
        if key in _NESTED and isinstance(value, dict):
            inner = {f"{key}.{name}": item for name, item in value.items()}
            is_off |= inner.pop("antiConvergence.convergenceMode", None) == "off"
            yield from inner.items()
        else:
            yield key, value
    if is_off:  # Last, since it holds whatever `stopPolicy` says.
        yield "stopPolicy", "max-iterations"


def _parsed(name: str, value: Any) -> Any:
    if name == "dimensions" and isinstance(value, str | tuple | list):
        text = value if isinstance(value, str) else ",".join(map(str, value))
        names = filter(None, (part.strip().lower() for part in text.split(",")))
        return [] if text.lower() == "none" else list(dict.fromkeys(names))
    if not isinstance(value, str):
        return value
    if name == "checklist":
        return _checklist(value)
    if name == "resource_map":
        return _resource_map(Path(value))
    if name == "execution_mode":
        return _MODES.get(value.upper(), value.upper())
    return "0" + value if name == "convergence" and value.startswith(".") else value


def _checklist(given: str) -> dict[str, str]:
    items = checklists.built_in(given)
    if items is not None and "/" not in given:
        return items
    if not os.path.exists(given):  # noqa: PTH110 (Path.exists raises on an overlong name)
        kinds = ", ".join(checklists.BUILT_IN)
        raise BadInput(f"{given!r} is neither a file nor one of {kinds}")
    if items := checklists.read_checklist(text_file(Path(given)).lines):
        return items
    raise BadInput(f"{given} lists no items")


def _resource_map(path: Path) -> list[str]:
    if paths := checklists.read_resource_map(text_file(path).lines):
        return paths
    raise BadInput(f"{path} lists no files")


def _finish_review(setup: Setup) -> None:
    """What a reducer cannot look up later: the spec's resource map, and if a target is a path."""
    settings, origins = setup.settings, setup.origins
    if "resource_map" not in settings and "spec_folder" in settings:
        found = Path(settings["spec_folder"]).expanduser() / "resource-map.md"
        if found.is_file() and (paths := checklists.read_resource_map(text_file(found).lines)):
            settings["resource_map"], origins["resource_map"] = paths, "spec_folder"
    target = settings["target"]
    if "scope_files" not in settings and " " in target and os.path.exists(target):  # noqa: PTH110
        settings["scope_files"], origins["scope_files"] = [target], "target"
    setup.warnings.extend(_budget_warnings(settings))


def _budget_warnings(settings: Mapping[str, Any]) -> Iterator[str]:
    needed = 3 if settings.get("security_sensitive") else 2
    if settings.get("max_iterations", needed) < needed:
        yield (
            f"a review needs {needed} iterations for coverage and stabilisation; with a budget of "
            f"{settings['max_iterations']}, `close` gives FAIL unless the run is extended"
        )


_REVIEW = {"review_target": "target", **_ANSWERS}
_REVIEW_CONFIG = {
    "reviewTarget": "target",
    "reviewDimensions": "dimensions",
    "reviewScopeFiles": "scope_files",
}
REVIEW = SetupNames(
    answers=_REVIEW,
    config=_REVIEW | _CONFIG | _REVIEW_CONFIG,
    flags={"scope_files": "--scope"},
    flatten=_flattened,
    parse=_parsed,
    finish=_finish_review,
    implied=lambda settings: {"target": "."} if settings.get("base") else {},
)
_RESEARCH = {"research_topic": "topic", **_ANSWERS}
RESEARCH = SetupNames(
    answers=_RESEARCH,
    config=_RESEARCH | _CONFIG | {"keyQuestions": "questions"},
    flags={"questions": "--question"},
    flatten=_flattened,
    parse=_parsed,
)
