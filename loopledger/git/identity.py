"""What a repository is known by, wherever it is cloned or moved to."""

import re
from contextlib import suppress
from pathlib import Path

from blake3 import blake3

from loopledger.git.repository import GitFailed, Repository
from loopledger.ledger.events import RepositoryId

# The scheme, user, port and ending, in which the addresses of one remote differ.
_ADDRESS = re.compile(rb"(?:\w+://)?(?:[^/]*@)?([^/:]*)(?::[0-9]*(?=/))?[:/]*(.*?)(?:\.git)?/?")


def identify(top: Path) -> RepositoryId | None:
    """None with neither a commit nor a remote, or where git cannot tell."""
    repository, origin, first = Repository(top), None, None
    with suppress(GitFailed):
        address = repository.git("config", "--get", "remote.origin.url", exit_max=1).strip()
        if address and (parts := _ADDRESS.fullmatch(address.lower())):
            origin = blake3(b"/".join(parts.groups())).hexdigest(16)
        if repository.git("rev-parse", "--is-shallow-repository").strip() == b"false":
            roots = repository.git("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
            first = roots.decode().strip()
    return RepositoryId(origin, first) if origin or first else None
