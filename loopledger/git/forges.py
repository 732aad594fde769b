"""Web addresses of cited lines. A remote may hold credentials: only host and path are used."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from loopledger.git.checkouts import repository_for
from loopledger.git.repository import GitFailed, Repository, shown
from loopledger.projections.comments import Line
from loopledger.reducers.code.model import RunCode

_FORMS = {
    "github.com": ("blob", "L"),
    "gitlab.com": ("-/blob", "L"),
    "codeberg.org": ("src/commit", "L"),
    "bitbucket.org": ("src", "lines-"),
}
# As a URL, or as scp writes it.
_REMOTE = re.compile(
    r"(?:(?:https?|ssh|git)://(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d+)?/|(?:[\w.-]+@)?(?P<scp>[\w.-]+):)"
    r"(?P<project>[\w.-]+(?:/[\w.-]+)+)/?",
    re.ASCII,
)
# A forge renders these, and then has no lines to point at.
_RENDERED = (".md", ".markdown", ".rst", ".adoc")


def line_links(code: RunCode, lines: Iterable[Line]) -> dict[Line, str]:
    """For those that their commit holds as they were seen, which an uncommitted edit is not."""
    wanted = [line for line in dict.fromkeys(lines) if line.path.isprintable()]
    try:
        repository = repository_for(code.any_tied)
        remote = _REMOTE.fullmatch(_remote(repository)) if wanted else None
        host = (remote["host"] or remote["scp"]).lower() if remote else ""
        if remote is None or host not in _FORMS:
            return {}
        found = repository.lookup([f"{line.commit}:{line.path}" for line in wanted])
    except GitFailed:
        return {}
    (view, anchor), project = _FORMS[host], remote["project"].removesuffix(".git")
    return {
        line: f"https://{host}/{project}/{view}/{line.commit}/{quote(line.path)}"
        + "?plain=1" * line.path.endswith(_RENDERED)
        + (f"#{anchor}{line.number}" if line.number else "")
        for line, there in zip(wanted, found, strict=True)
        if there and there[0] == line.blob
    }


def _remote(repository: Repository) -> str:
    names = shown(repository.git("remote")).split()
    if not names:
        return ""
    name = "origin" if "origin" in names else names[0]
    return shown(repository.git("remote", "get-url", "--", name)).strip()
