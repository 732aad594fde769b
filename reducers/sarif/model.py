"""The parts of SARIF 2.1.0 that are read, with the standard's defaults.

A part of type `Any` decides no verdict, and is read apart, so that an odd one loses no result.
"""

from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


def optional(part: Any, type: type[T]) -> T:
    """A list or a dictionary, which is empty if the part has another shape."""
    try:
        return msgspec.convert(part or type(), type)
    except msgspec.ValidationError:
        return type()


class _Part(msgspec.Struct, frozen=True, rename="camel"):
    pass


class Message(_Part, frozen=True):
    text: str = ""
    markdown: str = ""
    id: str = ""
    arguments: list[str] = []


class ArtifactLocation(_Part, frozen=True):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class Artifact(_Part, frozen=True):
    location: ArtifactLocation = ArtifactLocation()


class Region(_Part, frozen=True):
    start_line: int | None = None
    end_line: int | None = None
    snippet: Message = msgspec.field(default_factory=Message)


class PhysicalLocation(_Part, frozen=True):
    artifact_location: ArtifactLocation = ArtifactLocation()
    region: Region = msgspec.field(default_factory=Region)


class Location(_Part, frozen=True):
    physical_location: PhysicalLocation = msgspec.field(default_factory=PhysicalLocation)


class Configuration(_Part, frozen=True):
    level: str | None = None


class Rule(_Part, frozen=True):
    """It describes a kind of result, or of notification."""

    id: str = ""
    guid: str | None = None
    short_description: Message = msgspec.field(default_factory=Message)
    full_description: Message = msgspec.field(default_factory=Message)
    help: Message = msgspec.field(default_factory=Message)
    help_uri: str | None = None
    message_strings: dict[str, Message] = {}
    default_configuration: Configuration = Configuration()
    properties: dict[str, Any] = {}


class Component(_Part, frozen=True):
    name: str = ""
    guid: str = ""
    rules: list[Rule] | None = None
    notifications: list[Rule] | None = None
    global_message_strings: dict[str, Message] = {}


class Tool(_Part, frozen=True):
    driver: Component
    extensions: list[Component] = []


class Reference(_Part, frozen=True):
    id: str = ""
    name: str = ""
    guid: str = ""
    index: int = -1
    tool_component: "Reference | None" = None


class Override(_Part, frozen=True):
    descriptor: Reference
    configuration: Configuration


class Notification(_Part, frozen=True):
    message: Message = msgspec.field(default_factory=Message)
    level: str | None = None
    descriptor: Reference | None = None
    locations: Any = None


class Invocation(_Part, frozen=True):
    execution_successful: bool = True
    working_directory: ArtifactLocation = ArtifactLocation()
    rule_configuration_overrides: list[Override] = []
    notification_configuration_overrides: list[Override] | None = None
    tool_execution_notifications: list[Notification] = []
    tool_configuration_notifications: list[Notification] = []


class Suppression(_Part, frozen=True):
    status: str = "accepted"
    justification: str = ""


class Provenance(_Part, frozen=True):
    invocation_index: int | None = None


class Fix(_Part, frozen=True):
    description: Message = msgspec.field(default_factory=Message)


class Result(_Part, frozen=True):
    message: Message
    rule_id: str | None = None
    rule_index: int = -1
    rule: Reference = Reference()
    kind: str = "fail"
    level: str | None = None
    locations: list[Location] = []
    suppressions: list[Suppression] | None = None
    fixes: Any = None
    partial_fingerprints: Any = None
    baseline_state: str = ""
    provenance: Provenance | None = None
    properties: dict[str, Any] = {}


class ToolRun(_Part, frozen=True):
    """Results stay raw, so that one bad result does not hide the others."""

    tool: Tool
    results: list[msgspec.Raw] | None = None
    invocations: list[Invocation] = []
    artifacts: list[Artifact] = []
    original_uri_base_ids: dict[str, ArtifactLocation] = {}
    external_property_file_references: dict[str, Any] = {}


class Versioned(_Part, frozen=True):
    """All that a log of another version has in common with one of this."""

    version: str = "2.1.0"


class Log(Versioned, frozen=True, kw_only=True):
    runs: list[ToolRun]
