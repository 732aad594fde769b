"""Whether a finding's path lies within what a review was asked to look at. No disk is read."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from loopledger.reducers.code.model import Tie
from loopledger.reducers.deeploop.fields import as_strings, text_of
from loopledger.reducers.findings import Finding

_LINES = re.compile(r"(?::\d{1,9}(?:-\d{1,9})?){1,2}$")
_DEPTH_MAX = 64


def path_of(written: str) -> str:
    """A path without its line numbers, with forward slashes and no needless segments."""
    return posixpath.normpath(_LINES.sub("", written.strip()).replace("\\", "/"))


class Scope:
    """The scope files, or else the target. A target with spaces is prose, and bounds nothing."""

    def __init__(self, target: str, files: Sequence[str], tie: Tie | None = None) -> None:
        given = files or ([target] if len(target.split()) == 1 else [])
        self.roots = dict.fromkeys(map(path_of, given))
        self._resolved = None
        if tie:  # A target that is no path leaves the whole repository.
            roots = [tie.from_top(path_of(file)) or "." for file in files]
            self._resolved = Scope("", roots or [tie.target or "."])
        self._globs = [root for root in self.roots if any(mark in root for mark in "*?[")]
        self._absolute = any(root.startswith("/") for root in self.roots)

    @classmethod
    def of(cls, settings: Mapping[str, Any], tie: Tie | None = None) -> "Scope":
        return cls(text_of(settings, "target"), as_strings(settings.get("scope_files")), tie)

    def admits(self, finding: Finding) -> bool:
        """By the file that its place was found to mean. A bare name alone could be anywhere."""
        code, file = finding.code, finding.file or ""
        path = code and (code.first or code).path
        if path and self._resolved:
            return self._resolved.holds(path)
        is_vague = "/" not in path_of(file) or (code is not None and code.state == "ambiguous")
        return is_vague or any(self.holds(one) for one in (file, path) if one)

    def holds(self, file: str) -> bool:
        path = path_of(file)
        if not self.roots or any(fnmatchcase(path, glob) for glob in self._globs):
            return True
        parts = path.split("/", _DEPTH_MAX)
        if self._has_prefix(parts):
            return True
        # The working folder is not recorded, so only a path that cannot fit is outside.
        if path.startswith("/"):
            tails = (parts[start:] for start in range(1, len(parts)))
            return "." in self.roots or any(map(self._has_prefix, tails))
        return parts[0] != ".." and ("." in self.roots or self._absolute)

    def _has_prefix(self, parts: list[str]) -> bool:
        return any("/".join(parts[:end]) in self.roots for end in range(1, len(parts) + 1))
