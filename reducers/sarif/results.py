"""One tool's results as findings."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from loopledger.reducers.findings import Finding, Severity, Standing, Transition, digest
from loopledger.reducers.sarif.model import (
    ArtifactLocation,
    PhysicalLocation,
    Result,
    Rule,
    ToolRun,
)
from loopledger.reducers.sources import Source

_NOT_DEFECTS = ("pass", "notapplicable", "informational")
_UNDECIDED = ("review", "open")
_LEVELS: dict[str, Severity] = {"error": "P1", "warning": "P2", "note": "P2", "none": "P2"}
_CRITICAL_ABOVE = 9.0


class ResultReader:
    """`roots` are folders that an absolute path may be made relative to."""

    def __init__(self, run: ToolRun, roots: Sequence[str]) -> None:
        self._run = run
        components = (*run.tool.extensions, run.tool.driver)
        self._rules = {rule.id: rule for component in components for rule in component.rules}
        self._levels = {
            override.descriptor.id
            or _at(run.tool.driver.rules, override.descriptor.index).id: level
            for invocation in run.invocations
            for override in invocation.rule_configuration_overrides
            if (level := override.configuration.level)
        }
        declared = [*(i.working_directory for i in run.invocations)]
        declared += run.original_uri_base_ids.values()
        folders = (*(_path(place.uri) for place in declared), *roots)
        self._roots = [f"{folder.rstrip('/')}/" for folder in folders if folder.strip("/")]

    def finding(self, result: Result, source: Source) -> Finding | None:
        """Its `id` is still to be given: that takes the other findings."""
        if result.kind.lower() in _NOT_DEFECTS:
            return None
        rule = self._rule(result)
        rule_id = result.rule_id or result.rule.id or rule.id or None
        place = result.locations[0].physical_location if result.locations else PhysicalLocation()
        file, region = self._file(place.artifact_location), place.region
        title, _, detail = _message(result, rule).strip().partition("\n")
        title = title.strip() or rule_id or "Result without a message"
        snippet = region.snippet.text.strip() or None
        severity, off_scale = self._severity(result, rule, rule_id)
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
            content_hash=digest(self._run.tool.driver.name, rule_id, file, title, snippet),
            transitions=tuple(transitions),
        )

    def _rule(self, result: Result) -> Rule:
        tool, owner = self._run.tool, result.rule.tool_component
        in_extension = owner is not None and 0 <= owner.index < len(tool.extensions)
        component = tool.extensions[owner.index] if owner and in_extension else tool.driver
        indexed = _at(component.rules, max(result.rule_index, result.rule.index))
        # Two rules may have one id, and then the index tells which is meant.
        rule_id = result.rule_id or result.rule.id
        return indexed if indexed.id == rule_id else self._rules.get(rule_id, indexed)

    def _severity(
        self, result: Result, rule: Rule, rule_id: str | None
    ) -> tuple[Severity, str | None]:
        """A level that the standard does not have is returned too, and counts as an error."""
        if any(_score(part.properties) > _CRITICAL_ABOVE for part in (result, rule)):
            return "P0", None
        configured = self._levels.get(rule_id or "") or rule.default_configuration.level
        level = result.level or (None if result.kind.lower() in _UNDECIDED else configured)
        if severity := _LEVELS.get((level or "none").strip().lower()):
            return severity, None
        return "P1", level

    def _file(self, place: ArtifactLocation) -> str | None:
        if not place.uri and 0 <= place.index < len(self._run.artifacts):
            place = self._run.artifacts[place.index].location
        path = _path(place.uri)
        root = next((root for root in self._roots if path.startswith(root) and _absolute(path)), "")
        return path.removeprefix(root).removeprefix("./") or None


def _at(rules: Sequence[Rule], index: int) -> Rule:
    return rules[index] if 0 <= index < len(rules) else Rule()


def _path(uri: str) -> str:
    return unquote(re.sub(r"(?i)^file:(//(localhost)?)?", "", uri)).replace("\\", "/")


def _absolute(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/"


def _score(properties: dict[str, object]) -> float:
    try:
        return float(str(properties.get("security-severity")).replace(",", "."))
    except ValueError:
        return 0.0


def _message(result: Result, rule: Rule) -> str:
    message = result.message
    template = rule.message_strings.get(message.id, rule.short_description)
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
