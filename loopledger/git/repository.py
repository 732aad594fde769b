"""Reads a git repository. Its index, files and refs stay as they are, and no hook runs.

All that is ever added is loose objects, which `git gc` drops in time. An append comes here, so
git is started directly, and as seldom as can be.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen

from loopledger.ledger.errors import BadInput
from loopledger.reducers.code.model import Hunk

BLOB_BYTES_MAX = 8 << 20
_SETTINGS = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false"),
    *("core.safecrlf=false", "core.ignoreStat=false", "index.skipHash=true"),
    *("core.sparseCheckout=false", "hook.post-index-change.enabled=false"),
)
# Git sets some of these for its hooks, from where we may be called.
_OVERRIDING = re.compile(r"GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|DIFF_OPTS|\w+_PATHSPECS)")


class GitFailed(BadInput):
    """Git is not installed, or could not do what was asked."""


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._env = {k: v for k, v in os.environ.items() if not _OVERRIDING.fullmatch(k)}
        self._env |= {"GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
        self._env["GIT_OPTIONAL_LOCKS"] = "0"  # Or git refreshes the index of a submodule.

    @classmethod
    def containing(cls, folder: Path) -> "Repository":
        if not any(os.path.lexists(one / ".git") for one in (folder, *folder.parents)):
            raise GitFailed(f"{shown(folder)} is not in a git work tree")
        top = cls(folder).git("rev-parse", "--show-toplevel")
        return cls(Path(os.fsdecode(top.removesuffix(b"\n"))))

    def git(self, *arguments: str, stdin: bytes = b"", index: str = "", exit_max: int = 0) -> bytes:
        with self.running(*arguments, stdin=stdin, index=index, exit_max=exit_max) as output:
            pass
        return output[0]

    @contextmanager
    def running(
        self, *arguments: str, stdin: bytes | bytearray = b"", index: str = "", exit_max: int = 0
    ) -> Iterator[list[bytes]]:
        """Git works alongside the block. After it, git gets `stdin`, and the list its output."""
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        command = ["git", *settings, *arguments]
        output: list[bytes] = []
        env = self._env | {"GIT_INDEX_FILE": index} if index else self._env
        try:
            process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=self.root, env=env)
        except (OSError, ValueError) as error:
            raise GitFailed(f"cannot run git in {shown(self.root)}: {error}") from None
        with process:
            yield output
            out, err = process.communicate(bytes(stdin))
        if not 0 <= process.returncode <= exit_max:
            said = " ".join(shown(err).split())[:300]
            raise GitFailed(f"`git {arguments[0]}` failed in {shown(self.root)}: {said}")
        output.append(out)

    def commit(self, revision: str) -> str:
        """The commit that a user's revision names."""
        if not revision.startswith("-") and revision.isprintable():
            (found,) = self.lookup([f"{revision}^{{commit}}"])
            if found:
                return found[0]
        if not self.has("HEAD"):
            raise BadInput(f"{revision!r} names no commit: the repository has none yet")
        raise BadInput(f"{revision!r} names no commit in {shown(self.root)}{self._if_shallow()}")

    def merge_base(self, revision: str) -> str:
        found = self.git("merge-base", self.commit(revision), self.commit("HEAD"), exit_max=1)
        if not found:
            raise BadInput(f"{revision!r} and HEAD have no commit in common{self._if_shallow()}")
        return found.decode().strip()

    def _if_shallow(self) -> str:
        is_shallow = self.git("rev-parse", "--is-shallow-repository").strip() == b"true"
        return ". This clone is shallow; deepen it with `git fetch --unshallow`" * is_shallow

    def has(self, name: str | None) -> bool:
        return name is not None and self.lookup([name]) != [None]

    def lookup(self, names: Sequence[str]) -> list[tuple[str, int] | None]:
        """The id and size of each object, or None for one that is not here."""
        listing = self.git("cat-file", "--batch-check", stdin=_lines(names)) if names else b""
        rows = (re.fullmatch(rb"([0-9a-f]+) [a-z]+ (\d+)", row) for row in listing.splitlines())
        return [(row[1].decode(), int(row[2])) if row else None for row in rows]

    def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        """The content of those that are here and not too large."""
        if not (distinct := list(set(ids))):
            return {}
        # It starts up while the sizes are looked up, and is told only then what to read.
        with self.running("cat-file", "--batch", stdin=(asked := bytearray())) as output:
            sizes = dict(filter(None, self.lookup(distinct)))
            wanted = [id for id, size in sizes.items() if size <= BLOB_BYTES_MAX]
            asked += _lines(wanted)
        stream, contents, at = output[0], {}, 0
        for id in wanted:
            at = stream.index(b"\n", at) + 1
            contents[id] = stream[at : at + sizes[id]]
            at += sizes[id] + 1
        return contents

    def paths(self, *arguments: str) -> list[str]:
        """What a command lists, where it takes `-z`."""
        return shown(self.git(arguments[0], "-z", *arguments[1:])).split("\0")[:-1]

    def changed(self, before: str, after: str) -> list[str]:
        return self.paths("diff-tree", "-r", "--name-only", "--no-renames", before, after)

    def renames(self, before: str, after: str) -> dict[str, str]:
        options = ("-r", "-M", "--diff-filter=R", "--name-status")
        fields = self.paths("diff-tree", *options, before, after)
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def filtered(self, paths: Collection[str]) -> set[str]:
        """Those that git stores otherwise than they are on disk, as with LFS."""
        names = "".join(f"{path}\0" for path in paths).encode()
        fields = shown(self.git("check-attr", "-z", "--stdin", "filter", stdin=names)).split("\0")
        found = zip(fields[::3], fields[2::3], strict=False)
        return {path for path, value in found if value not in ("unspecified", "unset")}

    def hunks(self, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], list[Hunk]]:
        """The edits within each pair of blobs, from one diff of two trees that number them."""
        found: dict[tuple[str, str], list[Hunk]] = {pair: [] for pair in pairs}
        if not pairs:
            return found
        sides = (
            "".join(f"100644 blob {pair[side]}\t{n}\n" for n, pair in enumerate(pairs))
            for side in (0, 1)
        )
        trees = self.git("mktree", "--batch", stdin="\n".join(sides).encode()).decode().split()
        options = ("-U0", "--text", "--no-renames", "--ignore-cr-at-eol", "--histogram")
        patch = self.git("diff-tree", "-p", *options, *trees)
        heads = rb"(?m)^(?:diff --git a/(\d+) |@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)"
        edits: list[Hunk] = []
        for number, old, removed, new, added in re.findall(heads, patch):
            if number:
                edits = found[pairs[int(number)]]
            else:  # An empty side is numbered by the line before it.
                gone, come = int(removed or 1), int(added or 1)
                edits.append(Hunk(int(old) + (not gone), gone, int(new) + (not come), come))
        return found


def shown(name: bytes | Path) -> str:
    """As text that can be recorded, whatever its bytes."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()
