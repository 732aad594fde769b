"""Recording a person's rulings on findings."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loopledger.access.handle import Ledger
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput
from loopledger.reading.findings import review_of
from loopledger.reading.replay import Replay, replay_for
from loopledger.recording.live import KeyFile, Receipt, entry_of, write
from loopledger.reducers.citations import Citation, Citations
from loopledger.reducers.doubts import Doubt, DoubtCitation
from loopledger.reducers.findings import SEVERITIES, Finding, FindingsView, Severity
from loopledger.reducers.identity.defects import Defect, report_name
from loopledger.reducers.identity.lineages import MERGED
from loopledger.reducers.rulings import Action, Ruling

_IDS_SHOWN = 5


def resolve(
    ledger: Ledger,
    run: str,
    *ids: str,
    reason: str,
    undo: bool = False,
    sign: KeyFile | None = None,
) -> Receipt:
    """Record that findings are fixed. One that is raised again later reopens."""
    return _rule(ledger, run, "reopen" if undo else "resolve", ids, reason, sign)


def dismiss(
    ledger: Ledger,
    run: str,
    *ids: str,
    reason: str,
    undo: bool = False,
    sign: KeyFile | None = None,
) -> Receipt:
    """Record that findings, doubts or refused blockers are wrong, or accepted as they are."""
    return _rule(ledger, run, "reopen" if undo else "dismiss", ids, reason, sign)


def rerate(
    ledger: Ledger,
    run: str,
    *ids: str,
    severity: Severity,
    reason: str,
    sign: KeyFile | None = None,
) -> Receipt:
    """Give findings another severity."""
    if severity not in SEVERITIES:
        raise BadInput(f"the severities are P0, P1 and P2, not {severity!r}")
    return _rule(ledger, run, "rerate", ids, reason, sign, severity)


def link(ledger: Ledger, run: str, *ids: str, reason: str, sign: KeyFile | None = None) -> Receipt:
    """Record that two or more findings of a merge are one defect."""
    return _rule(ledger, run, "link", ids, reason, sign)


def unlink(
    ledger: Ledger, run: str, *ids: str, reason: str, sign: KeyFile | None = None
) -> Receipt:
    """Record that findings of a merge are different defects.

    One finding is split into its reports. One report, as `lineage:id`, is parted from the rest.
    """
    return _rule(ledger, run, "unlink", ids, reason, sign)


class _Reports:
    """A run's findings as its lineages reported them, and the names that each answers to."""

    def __init__(self, view: FindingsView) -> None:
        self._run = view.run
        self._findings = (*view.findings, *view.refused)
        self._reports = [report for finding in self._findings for report in _reports_of(finding)]

    def named(self, given: str) -> list[Finding]:
        """The reports of the finding with this id, or else with this alias."""
        found = [finding for finding in self._findings if finding.id == given]
        if not found:
            wanted = given.casefold()
            found = [f for f in self._findings if wanted in map(str.casefold, (f.id, *f.aliases))]
            found = found or [r for r in self._reports if wanted in map(str.casefold, _names(r))]
        if len(found) > 1:
            shown = ", ".join(f"{f.id} ({f.title[:40]})" for f in found[:_IDS_SHOWN])
            raise BadInput(f"{given!r} fits {len(found)} findings: {shown}. Give the id")
        if not found:
            raise BadInput(
                f"{self._run!r} has no finding {given!r}; `loopledger findings --all` lists them"
            )
        return list(_reports_of(found[0]))

    def cite(self, named: Sequence[Sequence[Finding]]) -> tuple[tuple[Citation, ...], ...]:
        citations = Citations(self._reports)
        position = {id(report): index for index, report in enumerate(self._reports)}
        return tuple(tuple(citations.cite(position[id(r)]) for r in reports) for reports in named)

    def split(self, named: list[Finding]) -> list[list[Finding]]:
        """What `unlink` means by a single name."""
        if len(named) > 1:
            return [[report] for report in named]
        whole = next(_reports_of(f) for f in self._findings if named[0] in _reports_of(f))
        return [named, [report for report in whole if report is not named[0]]]


def _reports_of(finding: Finding) -> Sequence[Finding]:
    return finding.reports if isinstance(finding, Defect) else (finding,)


def _names(report: Finding) -> list[str]:
    qualified = (f"{label}:{alias}" for label in report.lineages for alias in report.aliases)
    return [report.id, report_name(report), *qualified] if report.lineages else []


def _rule(
    ledger: Ledger,
    run: str,
    action: Action,
    ids: Sequence[str],
    reason: str,
    sign: KeyFile | None,
    severity: Severity | None = None,
) -> Receipt:
    if not reason.strip():
        raise BadInput("a ruling needs a reason")
    if not ids:
        raise BadInput("name at least one finding")
    found = None
    if sign is not None:
        from loopledger.ledger.proofs.files import read_key

        # It is on the findings as a gate with this key sees them, if the names are clear there.
        signed = replay_for(ledger, None, str(read_key(Path(sign)).verifier))
        with suppress(BadInput):
            found = _ruling(signed, run, action, ids, reason, severity)
    ruling, warnings = found or _ruling(Replay(ledger), run, action, ids, reason, severity)
    receipt = write(ledger, run, [entry_of(events.RULING, ruling)], sign=sign)
    warnings = [*receipt.get("warnings", ()), *warnings]
    return receipt | {"warnings": warnings} if warnings else receipt


def _ruling(
    replay: Replay,
    run: str,
    action: Action,
    ids: Sequence[str],
    reason: str,
    severity: Severity | None,
) -> tuple[Ruling, list[str]]:
    """The ruling, and warnings of what it leaves as it is."""
    view = review_of(replay, run)
    if view.run != run:
        raise BadInput(f"a ruling needs a run's whole name, such as {view.run!r}")
    if view.fanned_out:
        raise BadInput(f"{run!r} was fanned out, and its findings are in {run + MERGED!r}")
    known = _Reports(view)
    # The doubt about a refused blocker has that finding's id, and is ruled on as a finding.
    doubts = {
        doubt.id.casefold(): doubt
        for doubt in (*view.all_doubts, *view.dismissed_doubts)
        if doubt.id.startswith("D-")
    }
    cited = tuple(_cite(doubts[i.casefold()], action) for i in ids if i.casefold() in doubts)
    named = [known.named(given) for given in dict.fromkeys(ids) if given.casefold() not in doubts]
    if action in ("link", "unlink"):
        named = known.split(named[0]) if action == "unlink" and len(named) == 1 else named
        _check_sides(view, action, named)
    closed = [one[0] for one in named if severity and all(r.status != "active" for r in one)]
    warnings = [
        f"{one.title!r} stays {one.status} until it is reopened, with --undo" for one in closed
    ]
    return Ruling(action, reason, known.cite(named), severity, doubts=cited), warnings


def _cite(doubt: Doubt, action: Action) -> DoubtCitation:
    if doubt.source is None:
        raise BadInput(f"no ruling lifts this doubt; mend its cause: {doubt.message}")
    if action not in ("dismiss", "reopen"):
        raise BadInput(f"{doubt.id} is a doubt and no finding; `loopledger dismiss` lifts it")
    return DoubtCitation.of(doubt)


def _check_sides(view: FindingsView, action: Action, sides: Sequence[Sequence[Finding]]) -> None:
    if view.kind != "merge":
        raise BadInput(
            f"{view.run!r} is not a merge; {action} findings in one, even of this run alone"
        )
    reports = [report_name(report) for side in sides for report in side]
    if len(sides) < 2 or not all(sides) or len(set(reports)) < len(reports):
        raise BadInput(f"{action} needs two different findings, or reports given as lineage:id")
