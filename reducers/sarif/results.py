"""One tool's results as findings."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from loopledger.reducers.code.placing import MASKED
from loopledger.reducers.findings import Finding, Severity, Standing, Transition, digest
from loopledger.reducers.identity.places import is_absolute
from loopledger.reducers.sarif.descriptors import Descriptor, Descriptors, without_links
from loopledger.reducers.sarif.model import (
    ArtifactLocation,
    Fix,
    Location,
    PhysicalLocation,
    Region,
    Result,
    ToolRun,
    optional,
)
from loopledger.reducers.security_scores import score_of, severity_of
from loopledger.reducers.sources import Source

_NOT_DEFECTS = ("pass", "notapplicable", "informational")
_UNDECIDED = ("review", "open")
_LEVELS: dict[str, Severity] = {"error": "P1", "warning": "P2", "note": "P2", "none": "P2"}
_FIELD = re.compile(r"[A-Z][\w ]{0,30}: ")
# Of a line that the next does not carry on in lower case.
_LINE_END = re.compile(r"(?<=[.:!?])\r?\n|\n(?![a-z]+[ ,.])")
_ROOT_ID = re.compile(r"(?i)src|source|repo|project")
_NO_MESSAGE = "Result without a message"
_BASES_MAX = 32


class ResultReader:
    """`roots` are folders that an absolute path may be made relative to, the project first."""

    def __init__(self, run: ToolRun, roots: Sequence[str]) -> None:
        self._run = run
        self._rules = Descriptors(run, lambda c: c.rules, lambda i: i.rule_configuration_overrides)
        working = ("".join(self._resolved(i.working_directory)) for i in run.invocations)
        # The outer one comes first, or two services of one project would share their paths.
        own = sorted((*working, *roots[:1]), key=len)
        self._roots = _folders((*own, *_source_root(run), *roots[1:]))

    def finding(self, result: Result, source: Source) -> Finding | None:
        """Its `id` is still to be given: that takes the other findings."""
        if result.kind.lower() in _NOT_DEFECTS:
            return None
        given, index = result.rule_id or result.rule.id, max(result.rule_index, result.rule.index)
        descriptor = self._rules.find(replace(result.rule, id=given, index=index))
        rule, rule_id = descriptor.rule, given or descriptor.rule.id or None
        place = result.locations[0].physical_location if result.locations else PhysicalLocation()
        file, region = self.file_of(result.locations), place.region
        message = self._rules.text(result.message, descriptor) or rule_id or _NO_MESSAGE
        summary = rule.short_description.text.strip()
        title, detail = _title_and_detail(without_links(message), summary, rule_id, file)
        opening = message.partition("\n")[0].strip()  # So the id outlives a better title.
        snippet = region.snippet.text.strip() or None
        scores = (score_of(part.properties.get("security-severity")) for part in (result, rule))
        score = max(filter(None, scores), default=None)
        by_level, off_scale = self._level(result, descriptor)
        severity = min(by_level, severity_of(score))
        status, reason = _status(result)
        transitions = [Transition("raised", severity, source, 1)]
        if status != "active":
            transitions.append(Transition(status, severity, source, 1, reason))
        in_full = rule.full_description.text
        # Ruff gives the template of a rule's message as both its summary and its help.
        is_template = rule.help.text == summary and "{" in summary and in_full not in ("", summary)
        advice = ("" if is_template else rule.help.text or in_full) or rule.help_uri or ""
        is_said = summary == title and in_full not in ("", advice)
        about = in_full if is_template or is_said else summary
        fixes = (
            self._rules.text(fix.description, descriptor).strip()
            for fix in optional(result.fixes, list[Fix])
        )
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
            description=detail.strip() or about,
            recommendation="\n\n".join(filter(None, dict.fromkeys((*fixes, advice)))),
            dimension="security" if isinstance(tags, list) and "security" in tags else None,
            rule=rule_id,
            rule_summary=summary,
            snippet=snippet,
            original_severity=off_scale,
            content_hash=digest(self._run.tool.driver.name, rule_id, file, opening, snippet),
            line_hash=_line_hash(result, region),
            security_severity=score,
            transitions=tuple(transitions),
        )

    def _level(self, result: Result, descriptor: Descriptor) -> tuple[Severity, str | None]:
        """A level that the standard does not have is returned too, and counts as an error."""
        levels = {result.level}
        if not (result.level or result.kind.lower() in _UNDECIDED):
            invocation = result.provenance.invocation_index if result.provenance else None
            levels = self._rules.levels(descriptor, invocation)
        rated = {level: _LEVELS.get(level.strip().lower()) for level in filter(None, levels)}
        off_scale = min((level for level, severity in rated.items() if not severity), default=None)
        return min((severity or "P1" for severity in rated.values()), default="P2"), off_scale

    def file_of(self, locations: Sequence[Location]) -> str | None:
        place = (locations or [Location()])[0].physical_location.artifact_location
        if not place.uri and 0 <= place.index < len(self._run.artifacts):
            place = self._run.artifacts[place.index].location
        base, path = self._resolved(place)
        # A base of `/` stands for an image, or for no folder at all.
        whole, fallback = base + path, base if base == "/" else ""
        root = next((root for root in self._roots if whole.startswith(root)), fallback)
        path = whole.removeprefix(root) if path else ""
        return posixpath.normpath(path) if path and "://" not in path else path or None

    def _resolved(self, given: ArtifactLocation) -> tuple[str, str]:
        """The absolute base that a chain of base ids ends in, if any, and the path below it."""
        place, path = given, _path(given.uri)
        for _ in range(_BASES_MAX if path and not is_absolute(path) else 0):
            place = self._run.original_uri_base_ids.get(place.uri_base_id, ArtifactLocation())
            if not place.uri:
                return "", path
            folder, path = _path(place.uri).rstrip("/") + "/", path.removeprefix("./")
            if _is_base(folder):
                return folder, path
            path = folder + path
        return "", _path(given.uri)  # It is absolute, or its bases form a loop.


def _source_root(run: ToolRun) -> list[str]:
    """The base that holds all others or, failing that, all that are named like `SRCROOT`."""
    bases = {id: _path(base.uri) for id, base in run.original_uri_base_ids.items()}
    named = (path for id, path in bases.items() if _ROOT_ID.search(id))
    for folders in (sorted(_folders(paths), key=len) for paths in (bases.values(), named)):
        if all(folder.startswith(folders[0]) for folder in folders):
            return folders[:1]
    return []


def _folders(paths: Iterable[str]) -> list[str]:
    return [f"{path.rstrip('/')}/" for path in paths if path.strip("/") and _is_base(path)]


def _is_base(path: str) -> bool:
    return is_absolute(path) or "://" in path


def _line_hash(result: Result, region: Region) -> str | None:
    """None where code is quoted. Masked secrets all look alike, so their line stands in."""
    given = optional(result.partial_fingerprints, dict[str, Any]).get("primaryLocationLineHash")
    hashed = str(given or "").partition(":")[0] or None  # The rest numbers duplicates.
    if MASKED in region.snippet.text:
        return hashed or f"line {region.start_line}"
    return None if region.snippet.text.strip() else hashed


def _title_and_detail(
    message: str, summary: str, rule_id: str | None, file: str | None
) -> tuple[str, str]:
    opening, _, detail = message.partition("\n")
    if _FIELD.match(opening) and _FIELD.match(detail):  # A form, which opens with its subject.
        title, subject = summary.partition("\n")[0], opening.strip()
        if not title or (rule_id and title.endswith(f": {rule_id}")):
            return ", ".join(filter(None, (rule_id, subject))), message
        return title if subject.endswith(f": {file}") else f"{title} ({subject})", message
    end = _LINE_END.search(message)
    title, detail = (message[: end.start()], message[end.end() :]) if end else (message, "")
    return title.replace("\r", "").replace("\n", " ").strip(), detail


def _path(uri: str) -> str:
    path = unquote(re.sub(r"(?i)^file:(//(localhost)?)?", "", uri)).replace("\\", "/")
    return re.sub(r"^/?([A-Za-z]:)(?=/)", lambda drive: drive[1].upper(), path)


def _status(result: Result) -> tuple[Standing, str]:
    if result.baseline_state == "absent":
        return "resolved", "absent since the tool's baseline"
    suppressions = result.suppressions or []
    if suppressions and all(s.status == "accepted" for s in suppressions):
        return "dismissed", suppressions[0].justification or "suppressed in the log"
    return "active", ""
