"""Which files a path may mean, as people write paths."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from loopledger.reducers.code.model import Checkout, is_within

_LINKS_MAX = 16
_ELISIONS = ("...", "…")
# A bare name with another ending may be a method or a host, unless the repository has the like.
_EXTENSIONS = (
    "c cpp cs css go h html java js json jsx kt md php py rb rs sh sql toml ts tsx yaml yml"
)


class Match(NamedTuple):
    """The files that fit, of which the first `exact` are named in full.

    Only a `sure` match can show a citation to be false. Without `paths`, `reason` says why.
    """

    paths: tuple[str, ...] = ()
    exact: int = 0
    sure: bool = True
    reason: str = ""


class Paths:
    """`links` gives the target of each symbolic link among `files`."""

    def __init__(
        self,
        files: Collection[str],
        checkout: Checkout,
        links: Mapping[str, str] | None = None,
        submodules: Collection[str] = (),
    ) -> None:
        self._files, self._checkout = files, checkout
        self._links, self._submodules = links or {}, submodules

    def match(self, written: str) -> Match:
        path = written if written in self._files else _tidied(written)
        is_bare = "/" not in path
        exact = self._exact(path)
        if exact and not is_bare:
            return Match(exact, len(exact))
        alike = self._ending_in(path)
        if alike and not any(map(self._in_target, exact)) and any(map(self._in_target, alike)):
            return Match(tuple(dict.fromkeys((*alike, *exact))))
        if exact or alike:
            return Match(tuple(dict.fromkeys((*exact, *alike))), len(exact))
        if guessed := self._guessed(path):
            return Match(guessed, sure=False)
        if doubt := self._doubt(path):
            return Match(sure=False, reason=doubt)
        namesakes = self._named(path)
        hint = f"; there is {namesakes[0]}" if len(namesakes) == 1 else ""
        return Match(reason=f"there is no such file{hint}")

    def named_in_full(self, path: str) -> bool:
        return bool(self._exact(path))

    def _in_target(self, path: str) -> bool:
        return is_within(path, self._checkout.target)

    def _readings(self, path: str) -> Iterator[str]:
        """The path from the folder that the run started in, from the top, and from the target."""
        yield self._checkout.from_top(path)
        for start in () if path.startswith("/") else ("", self._checkout.target):
            yield posixpath.normpath(posixpath.join(start, path))

    def _exact(self, path: str) -> tuple[str, ...]:
        real = dict.fromkeys(map(self._real, self._readings(path)))
        found = (one for one in real if one in self._files)
        return tuple(sorted(found, key=lambda one: not self._in_target(one)))

    def _real(self, path: str) -> str:
        """With symbolic links followed. One that leads out or round in a circle gives `..`."""
        if not self._links:
            return path
        for _ in range(_LINKS_MAX):
            link = next((one for one in _prefixes(path) if one in self._links), None)
            if link is None:
                return path
            led = posixpath.join(posixpath.dirname(link), self._links[link]) + path[len(link) :]
            path = self._checkout.from_top(posixpath.join(self._checkout.root, led))
        return ".."

    def _ending_in(self, path: str) -> tuple[str, ...]:
        """A bare name, the end of a path, or one with its middle left out."""
        pieces = re.split(r"(?<![^/])(?:\.\.\.|…)/", path)
        *heads, tail = (f"/{piece}" for piece in pieces)
        return self._real_files(
            one
            for one in self._named(path)
            if f"/{one}".endswith(tail) and _in_order(heads, f"/{one}"[: 1 - len(tail) or None])
        )

    def _guessed(self, path: str) -> tuple[str, ...]:
        """In another case, from another checkout or a diff, or a name cut short at a space."""
        if "://" in path or path.startswith("../"):
            return ()
        folded, named = _folded(f"/{path}"), self._named(path)
        if cased := [one for one in named if _folded(f"/{one}").endswith(folded)]:
            return self._real_files(iter(cased))
        first = path.partition("/")[0]
        tails = [one for one in named if path.endswith(f"/{one}")]
        if not (_is_absolute(path) or first in ("a", "b", posixpath.basename(self._checkout.root))):
            tails = [one for one in tails if "/" in one and first not in self._folders]
        if tails:
            return self._real_files(iter([max(tails, key=len)]))
        return self._real_files(one for one in self._spaced if one.endswith(f" {path}"))

    def _real_files(self, paths: Iterator[str]) -> tuple[str, ...]:
        return tuple(one for one in dict.fromkeys(map(self._real, paths)) if one in self._files)

    def _doubt(self, path: str) -> str | None:
        """Why a path that fits no file may be true all the same."""
        readings = [self._real(one) for one in self._readings(path)]
        name = posixpath.basename(path)
        stem, _, extension = name.rpartition(".")
        if any(one in self._submodules for reading in readings for one in _prefixes(reading)):
            return "it is in a submodule"
        if not name or "" in readings or name in self._folder_names or self._folders & {*readings}:
            return "it is a folder"
        if re.search(r"[*?\[{<$\ufffd]", path) or any(mark in name for mark in _ELISIONS):
            return "it is a pattern"
        leaves = any(is_within(one, "..") for one in readings[: 1 if self._checkout.folder else 2])
        if (
            leaves
            or re.match(r"~|[\w+]+:", path)
            or any(o in self._links for o in self._named(path))
        ):
            return "it is outside the repository"
        steps = [f"/{step}/" for step in path.split("/")[:-1] if step not in _ELISIONS]
        if loose := next((one for one in self._named(path) if _in_order(steps, f"/{one}")), None):
            return f"it may be short for {loose}"
        is_known = extension.lower() in _EXTENSIONS.split() or extension in self._extensions
        if not stem or not (is_known or ("/" in path and extension.isalpha())):
            return "it may not be a file's name"
        return None

    def _named(self, path: str) -> list[str]:
        return self._by_name.get(_folded(posixpath.basename(path)), [])

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for path in self._files:
            by_name[_folded(path.rpartition("/")[2])].append(path)
        return by_name

    @cached_property
    def _folders(self) -> set[str]:
        parents = {path.rpartition("/")[0] for path in self._files}
        return {folder for parent in parents for folder in _prefixes(parent)}

    @cached_property
    def _folder_names(self) -> set[str]:
        return set(map(posixpath.basename, self._folders))

    @cached_property
    def _extensions(self) -> set[str]:
        return {name.rpartition(".")[2] for name in self._by_name if "." in name}

    @cached_property
    def _spaced(self) -> list[str]:
        return [path for path in self._files if " " in path]


def _tidied(written: str) -> str:
    path = re.sub(r"\Afile://|(?:#|::)[^/]*\Z", "", written.strip().replace("\\", "/")[:4096])
    return posixpath.normpath(path) + "/" * path.endswith("/")


def _is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or path[1:3] == ":/"


def _folded(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFC", text)).lower()


def _prefixes(path: str) -> Iterator[str]:
    steps = path.split("/")
    return ("/".join(steps[:end]) for end in range(1, len(steps) + 1))


def _in_order(pieces: list[str], path: str) -> bool:
    """Whether each piece, which opens and ends with a slash, follows the one before."""
    at = 0
    for piece in pieces:
        at = path.find(piece, at)
        if at < 0:
            return False
        at += len(piece) - 1
    return True
