"""Active findings as a SARIF 2.1.0 log that GitHub code scanning accepts."""

import posixpath
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from loopledger.reducers.findings import Finding, digest
from loopledger.reducers.identity.defects import Defect

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {"P0": "error", "P1": "error", "P2": "warning"}
_BLOCKER_SCORE = "9.5"
_DESCRIPTION_CHARS_MAX = 1024  # GitHub's limit.


def sarif_log(
    findings_by_run: Mapping[str, Sequence[Finding]],
    root: str = "",
    admits: Callable[[Finding], bool] = lambda finding: True,
    caveats: Sequence[str] = (),
) -> dict[str, Any]:
    """Absolute paths are written relative to `root`, where they lie below it.

    Give every finding, and choose with `admits`: one that is left out keeps its fingerprint
    from passing to its duplicate. `caveats` say why findings could be missing.
    """
    rules: dict[str, dict[str, Any]] = {}
    indexes: dict[str, int] = {}
    results = []
    seen: Counter[str] = Counter()
    for run, findings in findings_by_run.items():
        for finding in sorted(findings, key=lambda f: (f.file or "", f.line or 0, f.id)):
            # Which report leads a merged finding depends on their ratings, and the first does not.
            first = finding.reports[0] if isinstance(finding, Defect) else finding
            identity = _identity(first, _uri(first.file or run, root))
            seen[identity] += 1
            if finding.status != "active" or not admits(finding):
                continue
            rule = first.rule or f"review/{identity}"
            if rule not in rules:
                described = first if first.rule else replace(finding, rule=None)
                indexes[rule], rules[rule] = len(rules), _rule(rule, described)
            uri, fingerprint = _uri(finding.file or run, root), f"{identity}:{seen[identity]}"
            results.append(
                {"ruleId": rule, "ruleIndex": indexes[rule]}
                | _result(run, finding, uri, fingerprint)
            )
    tool = {"driver": {"name": "loopledger", "rules": list(rules.values())}}
    notes = [{"level": "error", "message": {"text": _plain(text)}} for text in caveats]
    invocation = {"executionSuccessful": True, "toolExecutionNotifications": notes}
    whole = {"tool": tool, "invocations": [invocation], "results": results}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [whole]}


def _identity(finding: Finding, uri: str) -> str:
    """No line and no severity: the alert must outlive a shift and a re-rating."""
    texts = (" ".join(text.lower().split()) for text in (finding.title, finding.snippet or ""))
    return digest(finding.rule, uri, *texts)[:16]


def _rule(rule: str, finding: Finding) -> dict[str, Any]:
    """A scanner's rule covers many findings; a reviewer's finding is a rule of its own."""
    short = (finding.description if finding.rule else "") or finding.title or rule
    full = finding.description or short
    properties: dict[str, Any] = {"tags": [finding.dimension] if finding.dimension else []}
    if not finding.rule:
        properties |= _score(finding)
    return {
        "id": rule,
        "shortDescription": {"text": short[:_DESCRIPTION_CHARS_MAX]},
        "fullDescription": {"text": full[:_DESCRIPTION_CHARS_MAX]},
        "help": {"text": finding.recommendation or full},
        "properties": properties,
    }


def _result(run: str, finding: Finding, uri: str, fingerprint: str) -> dict[str, Any]:
    # GitHub shows no result without a region, so a finding on a whole file is on its first line.
    region: dict[str, Any] = {"startLine": max(finding.line or 1, 1)}
    if finding.line and finding.end_line and finding.end_line > region["startLine"]:
        region["endLine"] = finding.end_line
    if finding.snippet:
        region["snippet"] = {"text": finding.snippet}
    properties = {"severity": finding.severity, "run": run, "id": finding.id} | _score(finding)
    return {
        "level": _LEVELS[finding.severity],
        "message": {"text": _plain(finding.title or finding.id)},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "properties": properties | ({"lineages": finding.lineages} if finding.lineages else {}),
    }


def _score(finding: Finding) -> dict[str, str]:
    return {"security-severity": _BLOCKER_SCORE} if finding.severity == "P0" else {}


def _plain(text: str) -> str:
    """In a SARIF message, `[text](target)` would be a link."""
    return text.replace("[", "\\[").replace("]", "\\]") if "](" in text else text


def _uri(file: str, root: str) -> str:
    path = posixpath.normpath(file.replace("\\", "/"))
    if root:
        path = path.removeprefix(f"{root.rstrip('/')}/")
    return quote(path.lstrip("/")) or "."
