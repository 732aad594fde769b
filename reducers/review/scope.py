"""Whether a finding's path lies within what a review was asked to look at. No disk is read."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

_LINES = re.compile(r"(?::\d{1,9}(?:-\d{1,9})?){1,2}$")
_DEPTH_MAX = 64


def path_of(written: str) -> str:
    """A path without its line numbers, with forward slashes and no needless segments."""
    return posixpath.normpath(_LINES.sub("", written.strip()).replace("\\", "/"))


class Scope:
    """The scope files, or else the target. A target with spaces is prose, and bounds nothing."""

    def __init__(self, target: str, files: Sequence[str]) -> None:
        given = files or ([target] if len(target.split()) == 1 else [])
        self.roots = dict.fromkeys(map(path_of, given))
        self._globs = [root for root in self.roots if any(mark in root for mark in "*?[")]
        self._absolute = any(root.startswith("/") for root in self.roots)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Scope":
        return cls(settings.get("target", ""), settings.get("scope_files", ()))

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
