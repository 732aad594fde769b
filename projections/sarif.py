"""Active findings as a SARIF 2.1.0 log that GitHub code scanning accepts."""

import gzip
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from loopledger.reducers.findings import Finding, digest
from loopledger.reducers.identity.defects import Defect
from loopledger.reducers.security_scores import CRITICAL, severity_of

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_SCORE = "security-severity"
_LEVELS = {"P0": "error", "P1": "error", "P2": "warning"}
# GitHub's limits.
_DESCRIPTION_CHARS_MAX = 1024
_RESULTS_MAX, _RESULTS_SHOWN, _RUNS_MAX, _GZIPPED_BYTES_MAX = 25_000, 5_000, 20, 10_000_000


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
    results: list[dict[str, Any]] = []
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
                rules[rule] = _rule(rule, described)
            elif first.rule:
                _narrow_help(rules[rule], first.recommendation)
            uri, fingerprint = _uri(finding.file or run, root), f"{identity}:{seen[identity]}"
            results.append({"ruleId": rule} | _result(run, finding, uri, fingerprint))
    if len(results) > _RESULTS_MAX:
        results.sort(key=lambda result: result["properties"]["severity"])
    runs = [
        _run(results[start : start + _RESULTS_MAX], rules, caveats)
        for start in range(0, len(results) or 1, _RESULTS_MAX)
    ]
    for number, later in enumerate(runs[1:], 2):  # Each run of a tool needs its own category.
        later["automationDetails"] = {"id": f"loopledger-{number}/"}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": runs}


def limits_passed(log: Mapping[str, Any], text: str) -> Iterator[str]:
    """What GitHub would refuse or hide of a log, which is written as `text`."""
    runs, advice = log["runs"], "narrow it with --severity or --file"
    if len(runs[0]["results"]) > _RESULTS_SHOWN:
        total = sum(len(run["results"]) for run in runs)
        yield f"the log has {total:,} results, and GitHub shows {_RESULTS_SHOWN:,} a run; {advice}"
    if len(runs) > _RUNS_MAX or len(gzip.compress(text.encode(), 6)) > _GZIPPED_BYTES_MAX:
        yield f"GitHub refuses this log, as over 10 MB gzipped or {_RUNS_MAX} runs; {advice}"


def _run(
    results: list[dict[str, Any]], rules: Mapping[str, dict[str, Any]], caveats: Sequence[str]
) -> dict[str, Any]:
    scores: dict[str, list[float]] = {}
    for result in results:
        scores.setdefault(result["ruleId"], []).append(float(result["properties"].get(_SCORE, 0)))
    used = []
    for rule, given in scores.items():
        # GitHub reads the score from the rule, where it stands for every result.
        score = {_SCORE: str(min(given))} if min(given) else {}
        used.append(rules[rule] | {"properties": rules[rule]["properties"] | score})
    indexes = {rule: index for index, rule in enumerate(scores)}
    notes = [{"level": "error", "message": {"text": _plain(text)}} for text in caveats]
    return {
        "tool": {"driver": {"name": "loopledger", "rules": used}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": [result | {"ruleIndex": indexes[result["ruleId"]]} for result in results],
    }


def _identity(finding: Finding, uri: str) -> str:
    """No line and no severity: the alert must outlive a shift and a re-rating."""
    texts = (" ".join(text.lower().split()) for text in (finding.title, finding.snippet or ""))
    return digest(finding.rule, uri, *texts)[:16]


def _rule(rule: str, finding: Finding) -> dict[str, Any]:
    """A scanner's rule covers many findings; a reviewer's finding is a rule of its own."""
    said = (finding.rule_summary or finding.description) if finding.rule else ""
    short = said or finding.title or rule
    full = finding.description or short
    return {
        "id": rule,
        "shortDescription": {"text": short[:_DESCRIPTION_CHARS_MAX]},
        "fullDescription": {"text": full[:_DESCRIPTION_CHARS_MAX]},
        "help": {"text": finding.recommendation or full},
        "properties": {"tags": [finding.dimension] if finding.dimension else []},
    }


def _narrow_help(rule: dict[str, Any], recommendation: str) -> None:
    """The fix of one result is no help for the others."""
    shared = (part for part in rule["help"]["text"].split("\n\n") if part in recommendation)
    rule["help"]["text"] = "\n\n".join(shared) or rule["shortDescription"]["text"]


def _result(run: str, finding: Finding, uri: str, fingerprint: str) -> dict[str, Any]:
    # GitHub shows no result without a region, so a finding on a whole file is on its first line.
    region: dict[str, Any] = {"startLine": max(finding.line or 1, 1)}
    if finding.line and finding.end_line and finding.end_line > region["startLine"]:
        region["endLine"] = finding.end_line
    if finding.snippet:
        region["snippet"] = {"text": finding.snippet}
    properties: dict[str, Any] = {"severity": finding.severity, "run": run, "id": finding.id}
    properties |= _score(finding)
    if isinstance(finding, Defect) and finding.joined:
        properties["joinedBy"] = finding.joined_by
    # A rule has room for one description, and a scanner may give each result its own.
    is_own = finding.rule and finding.description not in (finding.rule_summary, finding.title)
    message = f"{finding.title or finding.id}\n\n{finding.description if is_own else ''}".rstrip()
    return {
        "level": _LEVELS[finding.severity],
        "message": {"text": _plain(message)},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "properties": properties | ({"lineages": finding.lineages} if finding.lineages else {}),
    }


def _score(finding: Finding) -> dict[str, str]:
    """The scanner's own score, unless the finding has since been rated on the other side of it."""
    score = finding.security_severity
    if finding.severity == "P0" and severity_of(score) != "P0":
        score = CRITICAL
    return {_SCORE: str(score)} if score and severity_of(score) >= finding.severity else {}


def _plain(text: str) -> str:
    """In a SARIF message, `[text](target)` would be a link."""
    return text.replace("[", "\\[").replace("]", "\\]") if "](" in text else text


def _uri(file: str, root: str) -> str:
    path = posixpath.normpath(file.replace("\\", "/"))
    if root:
        path = path.removeprefix(f"{root.rstrip('/')}/")
    return quote(path.lstrip("/")) or "."
