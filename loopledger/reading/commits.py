"""Whether what a run saw is what a commit holds."""

from collections.abc import Iterator

from loopledger.git.checkouts import repository_for
from loopledger.git.repository import GitFailed
from loopledger.git.trees import Tree, within
from loopledger.ledger.errors import BadInput
from loopledger.reducers.code.model import RunCode
from loopledger.reducers.wording import listed


def differences(run: str, code: RunCode, revision: str) -> list[str]:
    """Why the run, or a lineage of it, does not speak for this commit. Git needs only that one."""
    leaves = code.lineages or {run: code}
    tied = next((leaf for leaf in leaves.values() if leaf.tie), None)
    tree = None
    if tied:
        try:
            repository = repository_for(tied)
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
    elif seen.target_digest != tree.files.digest(tie.target, tie.excluded):
        repository, names = tree.repository, ""
        if not code.foreign and repository.has(seen.tree):
            changed = within(repository.changed(seen.tree, tree.id), tie.target, tie.excluded)
            names = f": {listed(changed, len(changed))}"
        yield f"saw {seen}, which differs from commit {str(tree.commit)[:12]} in its target{names}"
