"""`check`: holds any run's findings against a commit or the work tree, and records the result."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from loopledger.access.handle import Ledger
from loopledger.git import checkouts
from loopledger.git.citations import Placer, follow_all
from loopledger.git.repository import GitFailed, Repository, shown
from loopledger.git.trees import Tree
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.reading.findings import review_of
from loopledger.reading.replay import Replay
from loopledger.recording.live import write
from loopledger.reducers.code.findings import cited_by
from loopledger.reducers.code.model import STATES, Checkout, Details, Observation, Placed, RunCode
from loopledger.reducers.findings import Finding, FindingsView
from loopledger.reducers.identity.defects import Defect


def check(ledger: Ledger, run: str, *, commit: str | None = None) -> dict[str, Any]:
    """Hold a run's findings against a commit, by default the work tree. It resolves nothing.

    The first check places them, and a later one follows them through edits and renames. The
    receipt has the `code` that was checked, and `states`, which counts the active findings.
    """
    replay = Replay(ledger)
    if (whole := replay.resolve(run)) != run:
        raise BadInput(f"a check needs a run's whole name, such as {whole!r}")
    view = review_of(replay, run)
    try:
        repository = checkouts.repository_for(view.code)
    except GitFailed as error:
        raise BadInput(f"a check needs the code, but {error}") from None
    checkout = _checkout(ledger, repository, view.code)
    if commit is None:
        tree = Tree.working(repository, checkout)
    else:
        tree = Tree.stored(repository, repository.commit(commit))
    snapshot = tree.snapshot(checkout)
    body = msgspec.json.encode(Details(_placed(tree, checkout, view)))
    entry = Entry.of(events.OBSERVATION, Observation(snapshot, check=True), body)
    # The lines are masked already, and the quotes are as the run has them.
    receipt = write(ledger, view.run, [entry], keep_secrets=True)
    checked = review_of(Replay(ledger, receipt["seq"]), view.run).findings
    counts = Counter(one.code.state for one in checked if one.code and one.status == "active")
    return receipt | {
        "code": {"commit": snapshot.commit, "tree": snapshot.tree, "dirty": snapshot.dirty},
        "states": {state: counts[state] for state in STATES},
    }


def _checkout(ledger: Ledger, repository: Repository, code: RunCode) -> Checkout:
    if code.tie and not code.foreign:
        return replace(code.tie, root=shown(repository.root))
    return checkouts.here(ledger)[1]


def _placed(tree: Tree, checkout: Checkout, view: FindingsView) -> tuple[Placed, ...]:
    """A citation that was false as it was recorded stays so, whatever the code comes to hold."""
    followed: list[Placed] = []
    new: list[Finding] = []
    for report in (report for finding in view.findings for report in _reports(finding)):
        code = report.code
        if code and code.origin:
            followed.append(Placed(cited_by(report).key(), code.origin, report.sources[0].event))
        elif not (code and code.is_false and code.by == "record"):
            new.append(report)
    now = follow_all(tree, [one.code for one in followed])
    placed = Placer(tree, checkout).place(map(cited_by, new))
    return (
        *(replace(one, code=code) for one, code in zip(followed, now, strict=True)),
        *(Placed(cited_by(one).key(), placed[cited_by(one)], one.sources[0].event) for one in new),
    )


def _reports(finding: Finding) -> Sequence[Finding]:
    return finding.reports if isinstance(finding, Defect) else (finding,)
