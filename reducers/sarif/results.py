"""One tool's results as findings."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from loopledger.reducers.findings import Finding, Severity, Standing, Transition, digest
from loopledger.reducers.sarif.model import (
    ArtifactLocation,
    Component,
    PhysicalLocation,
    Reference,
    Result,
    Rule,
    ToolRun,
)
from loopledger.reducers.sarif.scores import score_in, severity_of
from loopledger.reducers.sources import Source

_NOT_DEFECTS = ("pass", "notapplicable", "informational")
_UNDECIDED = ("review", "open")
_LEVELS: dict[str, Severity] = {"error": "P1", "warning": "P2", "note": "P2", "none": "P2"}
_FIELD = re.compile(r"[A-Z][\w ]{0,30}: ")
_BASES_MAX = 32


class ResultReader:
    """`roots` are folders that an absolute path may be made relative to, the project first."""

    def __init__(self, run: ToolRun, roots: Sequence[str]) -> None:
        self._run = run
        components = (*run.tool.extensions, run.tool.driver)
        self._rules = {rule.id: rule for component in components for rule in component.rules}
        self._levels = {
            override.descriptor.id
            or _at(self._component(override.descriptor).rules, override.descriptor.index).id: level
            for invocation in run.invocations
            for override in invocation.rule_configuration_overrides
            if (level := override.configuration.level)
        }
        working = ("".join(self._resolved(i.working_directory)) for i in run.invocations)
        declared = sorted((_path(base.uri) for base in run.original_uri_base_ids.values()), key=len)
        folders = (*working, *roots[:1], *declared, *roots[1:])
        self._roots = [f"{folder.rstrip('/')}/" for folder in folders if folder.strip("/")]

    def finding(self, result: Result, source: Source) -> Finding | None:
        """Its `id` is still to be given: that takes the other findings."""
        if result.kind.lower() in _NOT_DEFECTS:
            return None
        rule = self._rule(result)
        rule_id = result.rule_id or result.rule.id or rule.id or None
        place = result.locations[0].physical_location if result.locations else PhysicalLocation()
        file, region = self._file(place.artifact_location), place.region
        message = _message(result, rule, self._component(result.rule)).strip()
        opening, _, detail = message.partition("\n")
        title = opening = opening.strip() or rule_id or "Result without a message"
        if _FIELD.match(opening) and _FIELD.match(detail):  # A form, which opens with its subject.
            title = rule.short_description.text.strip().partition("\n")[0]
            title, detail = title or ", ".join(filter(None, (rule_id, opening))), message
        snippet = region.snippet.text.strip() or None
        score = max(filter(None, map(score_in, (result.properties, rule.properties))), default=None)
        by_level, off_scale = self._level(result, rule, rule_id)
        severity = min(by_level, severity_of(score))
        status, reason = _status(result)
        transitions = [Transition("raised", severity, source, 1)]
        if status != "active":
            transitions.append(Transition(status, severity, source, 1, reason))
        tags = rule.properties.get("tags")
        return Finding(
            id="",
            severity=severity,
            title=title,
            file=file,
            line=region.start_line if (region.start_line or 0) > 0 else None,
            end_line=region.end_line,
            status=status,
            sources=(source,),
            aliases=(rule_id,) if rule_id else (),
            description=detail.strip() or rule.short_description.text,
            recommendation=rule.help.text or rule.full_description.text or rule.help_uri or "",
            dimension="security" if isinstance(tags, list) and "security" in tags else None,
            rule=rule_id,
            snippet=snippet,
            original_severity=off_scale,
            content_hash=digest(self._run.tool.driver.name, rule_id, file, opening, snippet),
            security_severity=score,
            transitions=tuple(transitions),
        )

    def _component(self, rule: Reference) -> Component:
        tool, owner = self._run.tool, rule.tool_component
        if owner is None:
            return tool.driver
        if 0 <= owner.index < len(tool.extensions):
            return tool.extensions[owner.index]
        by_guid = (c for c in tool.extensions if owner.guid and c.guid == owner.guid)
        by_name = (c for c in tool.extensions if owner.name and c.name == owner.name)
        return next(by_guid, None) or next(by_name, tool.driver)

    def _rule(self, result: Result) -> Rule:
        rules = self._component(result.rule).rules
        indexed = _at(rules, max(result.rule_index, result.rule.index))
        # Two rules may have one id, and then the index tells which is meant.
        rule_id = result.rule_id or result.rule.id
        return indexed if indexed.id == rule_id else self._rules.get(rule_id, indexed)

    def _level(
        self, result: Result, rule: Rule, rule_id: str | None
    ) -> tuple[Severity, str | None]:
        """A level that the standard does not have is returned too, and counts as an error."""
        configured = self._levels.get(rule_id or "") or rule.default_configuration.level
        level = result.level or (None if result.kind.lower() in _UNDECIDED else configured)
        if severity := _LEVELS.get((level or "none").strip().lower()):
            return severity, None
        return "P1", level

    def _file(self, place: ArtifactLocation) -> str | None:
        if not place.uri and 0 <= place.index < len(self._run.artifacts):
            place = self._run.artifacts[place.index].location
        base, path = self._resolved(place)
        whole = base + path
        root = next((r for r in self._roots if whole.startswith(r) and _absolute(whole)), None)
        return (whole.removeprefix(root) if root else path).removeprefix("./") or None

    def _resolved(self, given: ArtifactLocation) -> tuple[str, str]:
        """The absolute base that a chain of base ids ends in, if any, and the path below it."""
        place, path = given, _path(given.uri)
        for _ in range(_BASES_MAX if path and not _absolute(path) else 0):
            place = self._run.original_uri_base_ids.get(place.uri_base_id, ArtifactLocation())
            if not place.uri:
                return "", path
            folder, path = _path(place.uri).rstrip("/") + "/", path.removeprefix("./")
            if _absolute(folder) or "://" in folder:
                return folder, path
            path = folder + path
        return "", _path(given.uri)  # It is absolute, or its bases form a loop.


def _at(rules: Sequence[Rule], index: int) -> Rule:
    return rules[index] if 0 <= index < len(rules) else Rule()


def _path(uri: str) -> str:
    return unquote(re.sub(r"(?i)^file:(//(localhost)?)?", "", uri)).replace("\\", "/")


def _absolute(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/"


def _message(result: Result, rule: Rule, component: Component) -> str:
    message = result.message
    shared = component.global_message_strings.get(message.id, rule.short_description)
    template = rule.message_strings.get(message.id, shared)
    text = message.text or message.markdown or template.text
    if not message.arguments:
        return text
    arguments = {str(index): argument for index, argument in enumerate(message.arguments)}
    return re.sub(r"\{(\d+)\}|([{}])\2", lambda m: m[2] or arguments.get(m[1], m[0]), text)


def _status(result: Result) -> tuple[Standing, str]:
    if result.baseline_state == "absent":
        return "resolved", "absent since the tool's baseline"
    suppressions = result.suppressions or []
    if suppressions and all(s.status == "accepted" for s in suppressions):
        return "dismissed", suppressions[0].justification or "suppressed in the log"
    return "active", ""
