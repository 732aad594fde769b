"""The names that each setting of a review or research run has in an answers block and a config."""

from collections.abc import Iterator, Mapping
from typing import Any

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
ANSWER_KEYS = {
    "review": {"review_target": "target", **_ANSWERS},
    "research": {"research_topic": "topic", **_ANSWERS},
}

# Upstream's config file. A dot leads into a nested object.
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
CONFIG_KEYS = {
    "review": {
        **ANSWER_KEYS["review"],
        **_CONFIG,
        "reviewTarget": "target",
        "reviewDimensions": "dimensions",
        "reviewScopeFiles": "scope_files",
    },
    "research": {**ANSWER_KEYS["research"], **_CONFIG, "keyQuestions": "questions"},
}
_NESTED = ("antiConvergence", "executor", "resource_map")


def flattened(config: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A config's keys and values, with those of upstream's nested objects under dotted keys."""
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
