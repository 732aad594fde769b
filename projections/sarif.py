"""Active findings as a SARIF 2.1.0 log that GitHub code scanning accepts."""

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from reducers.findings import Finding, digest

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {"P0": "error", "P1": "error", "P2": "warning"}
_BLOCKER_SCORE = "9.5"
_DESCRIPTION_CHARS_MAX = 1024  # GitHub's limit.


def sarif_log(findings_by_run: Mapping[str, Sequence[Finding]], root: str = "") -> dict[str, Any]:
    """Absolute paths are written relative to `root`, where they lie below it."""
    rules: dict[str, dict[str, Any]] = {}
    indexes: dict[str, int] = {}
    results = []
    seen: Counter[str] = Counter()
    for run, findings in findings_by_run.items():
        active = (finding for finding in findings if finding.status == "active")
        for finding in sorted(active, key=lambda f: (f.file or "", f.line or 0, f.id)):
            uri = _uri(finding.file or run, root)
            # No line and no severity: the alert must outlive a shift and a re-rating.
            identity = digest(finding.rule, uri, " ".join(finding.title.lower().split()))[:16]
            seen[identity] += 1
            rule = finding.rule or f"review/{identity}"
            if rule not in rules:
                indexes[rule], rules[rule] = len(rules), _rule(rule, finding)
            results.append(
                {"ruleId": rule, "ruleIndex": indexes[rule]}
                | _result(run, finding, uri, f"{identity}:{seen[identity]}")
            )
    tool = {"driver": {"name": "loopledger", "rules": list(rules.values())}}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [{"tool": tool, "results": results}]}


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
