"""How findings change from one run to the next, and whether that fails a gate."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from loopledger.access.handle import Ledger
from loopledger.git.checkouts import repository_for
from loopledger.git.citations import follow_all
from loopledger.git.forges import line_links
from loopledger.git.repository import GitFailed
from loopledger.git.trees import Tree
from loopledger.ledger.errors import BadInput
from loopledger.projections import comments, finding_tables
from loopledger.projections.catching_up import catch_up_advice
from loopledger.projections.document import Document
from loopledger.reading.findings import caveat_of, entry_of, review_of
from loopledger.reading.replay import Replay, replay_for
from loopledger.reading.runs import plain
from loopledger.reducers.code.model import Code
from loopledger.reducers.findings import (
    SEVERITIES,
    Finding,
    FindingsView,
    Severity,
    active_findings,
    no_counts,
)
from loopledger.reducers.identity.diff import follow
from loopledger.reducers.review.merge import ReviewMerge
from loopledger.reducers.rulings import is_dismissed_by_a_person

_CHANGES = ("new", "fixed", "persisting", "dismissed", "unreported", "worse")


def diff(
    ledger: Ledger,
    before: str,
    after: str,
    *,
    at: int | None = None,
    fail_on: str | None = None,
    verifiers: str | Iterable[str] = (),
) -> dict[str, Any]:
    """Which findings are `new`, `fixed`, `unreported`, `persisting` or `dismissed` in `after`.

    `worse` repeats the persisting ones that are rated worse. `caveats` says, by run, why its list
    may be short. With `fail_on`, `failures` gives each reason why that gate fails. `verifiers`
    are as for `read`.
    """
    return Comparison(ledger, before, after, at, fail_on, verifiers).changes


def export_diff(
    ledger: Ledger,
    before: str,
    after: str,
    *,
    at: int | None = None,
    fail_on: str | None = None,
    verifiers: str | Iterable[str] = (),
) -> str:
    """What `diff` returns, as a comment for a pull request, in Markdown."""
    return Comparison(ledger, before, after, at, fail_on, verifiers).comment()


class Comparison:
    def __init__(
        self,
        ledger: Ledger,
        before: str,
        after: str,
        at: int | None,
        fail_on: str | None,
        verifiers: str | Iterable[str] = (),
    ) -> None:
        if fail_on not in (None, *SEVERITIES):
            raise BadInput(f"the severities are P0, P1 and P2, not {fail_on!r}")
        replay = replay_for(ledger, at, verifiers)
        self._earlier = review_of(replay.as_baseline(), before)
        self._later = review_of(replay, after)
        self._fail_on, self.is_one_run = fail_on, self._earlier.run == self._later.run
        self.changes = _changes(replay, self._earlier, self._later)
        if fail_on:
            replay.check_chain()
            self.changes["failures"] = [
                *_added(self.changes, fail_on),
                *_hidden(replay, self._later, fail_on),
            ]
        if fail_on and verifiers and not self.changes["failures"]:
            # An unsigned act in the earlier run can make a finding new, and that counts too.
            unverified = diff(ledger, before, after, at=replay.at, fail_on=fail_on)
            self.changes["failures"] = unverified["failures"]

    def document(self) -> Document:
        return finding_tables.changes(self.changes)

    def comment(self) -> str:
        entries = [entry for key in _CHANGES for entry in self.changes[key]]
        links = line_links(self._later.code, filter(None, map(comments.line_of, entries)))
        return comments.changes(self.changes, self._earlier, self._later, self._fail_on, links)


def _changes(replay: Replay, earlier: FindingsView, later: FindingsView) -> dict[str, Any]:
    was = [f for f in earlier.findings if f.status == "active" or is_dismissed_by_a_person(f)]
    now = [finding for finding in later.findings if finding.status != "resolved"]
    code = _followed(was, later)
    # Nobody can have spoken of a pair before both runs had a finding.
    since = max(min((f.sources[0].seq for f in one), default=replay.at) for one in (was, now))
    # One that the later run calls fixed at its very place is not its twin elsewhere.
    resolved = [finding for finding in later.findings if finding.status == "resolved"]
    places = {_spot(finding) for finding in was} - {_spot(finding) for finding in now}
    offered = [*now, *(finding for finding in resolved if _spot(finding) in places)]
    origins = follow(was, offered, replay.merges_written_after(since), code)
    changes: dict[str, Any] = {key: [] for key in _CHANGES}
    for index, finding in enumerate(now):
        old = was[origins[index].position] if index in origins else None
        if old and old.status != "active" and origins[index].by == "judge":
            old = None  # A judge never removes a finding, so its match carries no dismissal.
        entry = entry_of(later.run, finding) | (
            {"was": _outline(old), "matched_by": origins[index].by} if old else {}
        )
        for key in _sorts(old, finding):
            changes[key].append(entry)

    paired = {match.position for index, match in origins.items() if index < len(now)}
    gone = [i for i, finding in enumerate(was) if i not in paired and finding.status == "active"]
    closed = follow([was[i] for i in gone], resolved, (), [code[i] for i in gone])
    mended = {match.position for match in closed.values()}
    first, second = earlier.code.subject, later.code.subject
    is_same_code = first and second and first.digest == second.digest
    for position, index in enumerate(gone):
        finding, there = was[index], code[index]
        never_there = finding.code and finding.code.is_false
        untouched = is_same_code or never_there or (there and there.state == "found")
        key = "unreported" if untouched and position not in mended else "fixed"
        changes[key].append(entry_of(earlier.run, finding) | plain({"now": there}))
    for entries in changes.values():
        entries.sort(key=lambda entry: entry["severity"])
    caveats = {view.run: caveat for view in (earlier, later) if (caveat := caveat_of(view))}
    return changes | {"caveats": caveats}


def _spot(finding: Finding) -> tuple[str, str | None, int | None]:
    return finding.title, finding.file, finding.line


def _sorts(old: Finding | None, finding: Finding) -> Sequence[str]:
    """A dismissal holds only for the severity that the person saw."""
    if finding.status != "active":
        return ["dismissed"] if old and old.status == "active" else []
    if old is None:
        return ["new"]
    if finding.severity < old.severity:
        return ["persisting", "worse"]
    return ["persisting" if old.status == "active" else "dismissed"]


def _followed(findings: Sequence[Finding], later: FindingsView) -> list[Code | None]:
    """What became of each finding's lines in the code of the later run, where that can be told."""
    origins = [finding.code and finding.code.origin for finding in findings]
    known = list(dict.fromkeys(filter(None, origins)))
    # Without git, a file is still known to be the same if the later run cites that version.
    cited = {(one.path, one.blob) for f in later.findings if (one := f.code and f.code.origin)}
    now = {origin: origin for origin in known if (origin.path, origin.blob) in cited}
    if known and (seen := later.code.subject):
        with suppress(GitFailed):
            tree = Tree.stored(repository_for(later.code.any_tied), seen.commit, seen.tree)
            now = dict(zip(known, follow_all(tree, known), strict=True))
    return [origin and now.get(origin) for origin in origins]


def _added(changes: Mapping[str, Any], fail_on: str) -> Iterator[str]:
    for key, said in (("new", "new findings"), ("worse", "rated worse")):
        counts = no_counts()
        for entry in changes[key]:
            counts[entry["severity"]] += entry["severity"] <= fail_on
        if any(counts.values()):
            yield f"{said}: " + ", ".join(f"{n} {severity}" for severity, n in counts.items() if n)


def _hidden(replay: Replay, view: FindingsView, fail_on: str) -> Iterator[str]:
    """Why the later run's list cannot be taken for all that it found."""
    levels = [severity for severity in SEVERITIES if severity <= fail_on]
    if not view.complete:
        yield f"{view.run} is not complete: {view.all_doubts[0].message}"
    if view.failed_gates:
        yield f"{view.run} failed its terminal gates: {', '.join(view.failed_gates)}"
    if any(view.unitemised[severity] for severity in levels):
        yield f"{view.run} counts findings that it does not list, and they may be new"
    if isinstance(view, ReviewMerge) and (labels := [*_worsened(replay, view, levels)]):
        merge = replay.read(view.run)
        advice = catch_up_advice(merge.history, merge.retracted).removesuffix(".")
        yield from (f"{label} got worse after the merge. {advice}" for label in labels)


def _worsened(replay: Replay, view: ReviewMerge, levels: Sequence[Severity]) -> Iterator[str]:
    """The lineages, or those that it would gain, with what the merge does not list."""
    runs = {run: run for run in replay.gained(replay.history(view.run))}
    for pinned in view.lineages:
        if next(replay.recorded(pinned.run, pinned.version), None):
            runs[pinned.run] = pinned.label
    reports = (report for defect in view.findings for report in defect.reports)
    active = active_findings(reports)
    listed = {(r.lineages[0], r.id, s) for r in active for s in SEVERITIES if r.severity <= s}
    for run, label in runs.items():
        if isinstance(now := replay.read(run).view, FindingsView):
            gated = (f for f in active_findings(now.findings) if f.severity in levels)
            new = (f for f in gated if (label, f.id, f.severity) not in listed)
            is_short = now.failed_gates or any(now.unitemised[s] for s in levels)
            if is_short or not now.complete or any(new):
                yield label


def _outline(finding: Finding) -> dict[str, Any]:
    keys = ("id", "severity", "title", "file", "line", "status")
    return {key: getattr(finding, key) for key in keys}
