"""Release checklists and resource maps: the lists that become a review's coverage cells."""

import re
from collections import Counter
from collections.abc import Sequence

from loopledger.reducers.markdown import Line, scan, split_row

_SHARED = {
    "licence": "A licence is stated, and third-party material is credited",
    "secrets": "No credentials or personal data are included",
}

BUILT_IN: dict[str, dict[str, str]] = {
    "library": {
        "api": "The public API is documented, and nothing else is exported",
        "compatibility": "Breaking changes match the version number and are in the changelog",
        "install": "The built package installs and imports in a clean environment",
        "tests": "Tests pass on every supported runtime",
        "dependencies": "Dependencies are bounded and have no known vulnerabilities",
        **_SHARED,
    },
    "cli-tool": {
        "help": "Every command and flag has help that matches what it does",
        "exit-codes": "Failures exit non-zero, with a message on standard error",
        "scripting": "It works in a pipe and without a terminal",
        "destructive": "Interrupted and destructive commands lose no data unasked",
        "install": "It installs and runs on a clean machine",
        **_SHARED,
    },
    "rest-api": {
        "contract": "The published schema matches requests and responses",
        "access": "Every endpoint authenticates, and authorises each object",
        "input": "Input is validated, and sizes and rates are limited",
        "errors": "Errors share one shape and leak no internals",
        "compatibility": "Existing clients keep working, and retries are safe",
        "operations": "Health checks, logs and a rollback are in place",
    },
    "web-app": {
        "journeys": "The main journeys work in each supported browser and on a phone",
        "accessibility": "It can be used by keyboard and with a screen reader",
        "sessions": "Sign-in, sessions and permissions are enforced on the server",
        "injection": "Users' text is escaped, and forms are protected from forgery",
        "states": "Loading, empty and error states are handled",
        "operations": "Monitoring, backups and a rollback are in place",
    },
    "model-or-dataset": {
        "provenance": "Sources, consent and processing steps are recorded",
        "leakage": "Evaluation data does not overlap training data",
        "evaluation": "Results have baselines and uncertainty, and can be reproduced",
        "limits": "Intended use, biases and known failures are documented",
        "format": "The files load from the documented format, and checksums match",
        **_SHARED,
    },
    "prompt": {
        "task": "The task, its inputs and its output format are unambiguous",
        "evaluation": "It passes a fixed set of typical and edge cases",
        "injection": "Untrusted input cannot override its instructions",
        "failure": "Refusals and malformed output are handled",
        "model": "The model and its settings are pinned, and the cost is known",
        "secrets": _SHARED["secrets"],
    },
    "documentation-site": {
        "quickstart": "A newcomer can follow the quickstart from a clean machine",
        "examples": "Every example runs against this release",
        "links": "Links, anchors and redirects resolve",
        "navigation": "Search and navigation reach every page",
        "accessibility": "Headings, contrast and alternative text are in order",
        "licence": _SHARED["licence"],
    },
    "infrastructure": {
        "plan": "The planned change is reviewed, and destroys nothing unexpected",
        "privilege": "Roles and network rules grant the least that is needed",
        "secrets": "Secrets are in a secret store, and not in code or state files",
        "recovery": "A restore and a rollback have been tried",
        "alerts": "Failures raise an alert that has an owner",
        "capacity": "Quotas, scaling limits and cost are known",
    },
    "paper": {
        "claims": "Every claim in the abstract is backed by a result",
        "method": "The method is given in enough detail to repeat it",
        "statistics": "Comparisons have fair baselines and state their uncertainty",
        "figures": "Figures and tables agree with the text and the data",
        "citations": "Each citation exists and says what it is cited for",
        "disclosure": "Limitations, conflicts, and the availability of data and code are stated",
    },
}
_ALIASES = {
    "cli": "cli-tool",
    "api": "rest-api",
    "web": "web-app",
    "model": "model-or-dataset",
    "dataset": "model-or-dataset",
    "docs": "documentation-site",
}
_ID_WORDS = 5


def built_in(name: str) -> dict[str, str] | None:
    slug = "-".join(_words(name))
    return BUILT_IN.get(_ALIASES.get(slug, slug))


def read_checklist(lines: Sequence[str]) -> dict[str, str]:
    """Items by id: a Markdown list's, or one a line. A ticked box is a claim, so it is an item."""
    scanned = scan(lines, read_code=True)
    items = [_item(line) for line in scanned if line.kind == "item"] or _plain(scanned)
    checklist: dict[str, str] = {}
    seen: Counter[str] = Counter()
    for text in dict.fromkeys(filter(None, items)):
        slug = "-".join(_words(text)[:_ID_WORDS]) or "item"
        seen[slug] += 1
        checklist[slug if seen[slug] == 1 else f"{slug}.{seen[slug]}"] = text
    return checklist


def read_resource_map(lines: Sequence[str]) -> list[str]:
    """Paths from the first column of Markdown tables and from lists, or else one a line."""
    scanned = scan(lines, read_code=True)
    cells = [
        _item(line) if line.kind == "item" else "".join(split_row(line.text)[:1])
        for line in scanned
        if line.kind in ("item", "row") and not line.is_header
    ]
    paths = map(_path_in, cells) if cells else _plain(scanned)
    return list(dict.fromkeys(filter(None, paths)))


def _path_in(cell: str) -> str:
    text = cell.strip()
    if text.startswith("`"):
        return text.split("`")[1]
    if text.startswith("[") and "](" in text:
        return text[1:].partition("](")[0].strip("`")
    first, *rest = text.split(maxsplit=1) or [""]
    return first if not rest or "/" in first else ""


def _item(line: Line) -> str:
    return box[1] if (box := line.checkbox) else line.content


def _plain(lines: Sequence[Line]) -> list[str]:
    return [line.text for line in lines if line.kind == "text" and line.text[0] != "#"]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())
