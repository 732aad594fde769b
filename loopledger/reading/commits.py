"""Whether what a run saw is what a commit holds."""

from collections.abc import Iterator
from contextlib import suppress

from loopledger.git.checkouts import repository_for, repository_of
from loopledger.git.repository import GitFailed
from loopledger.git.trees import Tree, within
from loopledger.ledger.errors import BadInput
from loopledger.reducers.code.model import RunCode
from loopledger.reducers.wording import listed


def differences(run: str, code: RunCode, revision: str) -> list[str]:
    """Why the run, or a lineage of it, does not speak for this commit. Git needs only that one."""
    leaves = code.lineages or {run: code}
    tree = None
    if code.any_tied.tie:
        try:
            repository = repository_for(code.any_tied)
        except GitFailed as error:
            raise BadInput(f"{revision!r} cannot be looked up: {error}") from None
        tree = Tree.stored(repository, repository.commit(revision))
    return [f"{name} {why}" for name, leaf in leaves.items() for why in _differences(leaf, tree)]


def _differences(code: RunCode, tree: Tree | None) -> Iterator[str]:
    tie, seen = code.tie, code.seen
    if tie is None or tree is None:
        yield "is not tied to git, so nothing shows which code it saw"
    elif seen is None:
        yield "has no completed iteration, or git could not be read at its last one"
    elif code.ahead:
        yield "has withdrawn a finding on code that no completed iteration saw; it needs one more"
    elif seen.target_digest != tree.files.digest(tie.target, tie.excluded):
        repository, names = tree.repository, ""
        if not code.foreign and repository.has(seen.tree):
            changed = within(repository.changed(seen.tree, tree.id), tie.target, tie.excluded)
            names = f": {listed(changed, len(changed))}"
        yield f"saw {seen}, which differs from commit {str(tree.commit)[:12]} in its target{names}"


def is_as_seen(code: RunCode) -> bool:
    """Whether the work tree is known to be as the run's last completed iteration saw it."""
    if code.tie and code.seen:
        with suppress(GitFailed):
            tree = Tree.working(repository_of(code.tie), code.tie)
            return tree.snapshot(code.tie).digest == code.seen.digest
    return False
