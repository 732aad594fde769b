"""One tool's results as findings."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from loopledger.reducers.findings import Finding, Severity, Standing, Transition, digest
from loopledger.reducers.sarif.descriptors import Descriptor, Descriptors, without_links
from loopledger.reducers.sarif.model import ArtifactLocation, Fix, PhysicalLocation, Result, ToolRun
from loopledger.reducers.security_scores import score_of, severity_of
from loopledger.reducers.sources import Source

_NOT_DEFECTS = ("pass", "notapplicable", "informational")
_UNDECIDED = ("review", "open")
_LEVELS: dict[str, Severity] = {"error": "P1", "warning": "P2", "note": "P2", "none": "P2"}
_FIELD = re.compile(r"[A-Z][\w ]{0,30}: ")
# Of a line that the next does not carry on in lower case.
_LINE_END = re.compile(r"(?<=[.:!?])\r?\n|\n(?![a-z]+[ ,.])")
_NO_MESSAGE = "Result without a message"
_BASES_MAX = 32


class ResultReader:
    """`roots` are folders that an absolute path may be made relative to, the project first."""

    def __init__(self, run: ToolRun, roots: Sequence[str]) -> None:
        self._run = run
        self._rules = Descriptors(run, lambda c: c.rules, lambda i: i.rule_configuration_overrides)
        working = ("".join(self._resolved(i.working_directory)) for i in run.invocations)
        declared = sorted((_path(base.uri) for base in run.original_uri_base_ids.values()), key=len)
        folders = (*working, *roots[:1], *declared, *roots[1:])
        self._roots = [f"{folder.rstrip('/')}/" for folder in folders if folder.strip("/")]

    def finding(self, result: Result, source: Source) -> Finding | None:
        """Its `id` is still to be given: that takes the other findings."""
        if result.kind.lower() in _NOT_DEFECTS:
            return None
        given, index = result.rule_id or result.rule.id, max(result.rule_index, result.rule.index)
        descriptor = self._rules.find(replace(result.rule, id=given, index=index))
        rule, rule_id = descriptor.rule, given or descriptor.rule.id or None
        place = result.locations[0].physical_location if result.locations else PhysicalLocation()
        file, region = self._file(place.artifact_location), place.region
        message = self._rules.text(result.message, descriptor) or rule_id or _NO_MESSAGE
        summary = rule.short_description.text.strip()
        title, detail = _title_and_detail(without_links(message), summary, rule_id)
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
        advice = rule.help.text or in_full or rule.help_uri or ""
        about = in_full if summary == title and in_full not in ("", advice) else summary
        fixes = (self._rules.text(fix.description, descriptor).strip() for fix in _fixes(result))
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


def _fixes(result: Result) -> list[Fix]:
    try:
        return msgspec.convert(result.fixes or [], list[Fix])
    except msgspec.ValidationError:
        return []


def _title_and_detail(message: str, summary: str, rule_id: str | None) -> tuple[str, str]:
    opening, _, detail = message.partition("\n")
    if _FIELD.match(opening) and _FIELD.match(detail):  # A form, which opens with its subject.
        title = summary.partition("\n")[0]
        only_names = not title or (rule_id and title.endswith(f": {rule_id}"))
        return ", ".join(filter(None, (rule_id, opening.strip()))) if only_names else title, message
    end = _LINE_END.search(message)
    title, detail = (message[: end.start()], message[end.end() :]) if end else (message, "")
    return title.replace("\r", "").replace("\n", " ").strip(), detail


def _path(uri: str) -> str:
    return unquote(re.sub(r"(?i)^file:(//(localhost)?)?", "", uri)).replace("\\", "/")


def _absolute(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/"


def _status(result: Result) -> tuple[Standing, str]:
    if result.baseline_state == "absent":
        return "resolved", "absent since the tool's baseline"
    suppressions = result.suppressions or []
    if suppressions and all(s.status == "accepted" for s in suppressions):
        return "dismissed", suppressions[0].justification or "suppressed in the log"
    return "active", ""
