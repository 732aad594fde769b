"""Which reviewer is worth its cost: what became of its findings, and the time that it took."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.reducers.deeploop.fields import pick
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.findings import Finding, FindingsView, TimeSpent
from loopledger.reducers.history import History
from loopledger.reducers.identity.defects import Defect
from loopledger.reducers.identity.lineages import executor_of, executors
from loopledger.reducers.rulings import apply_rulings, is_dismissed_by_a_person
from loopledger.reducers.view import Lineage

_STEP_SECONDS_MAX = 1_000_000


class Credit(msgspec.Struct, frozen=True, gc=False):
    """One run's finding. `finders` has the runs that report it, if it was merged with any other.

    `overruled` says that a ruling on the merge dismissed it, whatever its own run has.
    """

    run: str
    id: str
    event: str
    dismissed: bool
    falsely_cited: bool
    finders: tuple[str, ...] = ()
    overruled: bool = False


class Effort(msgspec.Struct, frozen=True):
    run: str
    label: str
    executor: str | None
    time: TimeSpent | None


class Credits(msgspec.Struct, frozen=True):
    """What one review, or one merge, says of its reviewers."""

    runs: Sequence[Effort] = ()
    findings: Sequence[Credit] = ()
    is_merge: bool = False


class Reviewer(msgspec.Struct, frozen=True, kw_only=True):
    """`raised` is `alone` + `confirmed` + those never merged with another run.

    `seconds` is the sum over the `timed_runs`, and is `claimed` if any part of it is.
    """

    lineage: str | None = None
    executor: str | None
    runs: int
    raised: int
    alone: int
    confirmed: int
    dismissed: int
    falsely_cited: int
    seconds: float | None
    timed_runs: int
    claimed: bool


def time_spent(history: History, log: Log) -> TimeSpent | None:
    """Failed attempts cost time too. A run's own figures count if every iteration has one."""
    attempts = (event.fields() for event in history.current if event.type == events.ATTEMPT)
    if measured := _durations((one.get("seconds") for one in attempts), 1):
        return TimeSpent(sum(measured), claimed=False)
    said = _durations((pick(one.fields, "durationMs") for one in log.iterations), 1000)
    is_whole = bool(said) and len(said) == len(log.iterations) and all(said)
    return TimeSpent(sum(said), claimed=True) if is_whole else None


def _durations(values: Iterable[object], per_second: int) -> list[float]:
    numbers = (value for value in values if isinstance(value, int | float))
    return [n / per_second for n in numbers if 0 <= n <= _STEP_SECONDS_MAX * per_second]


def own_credits(view: FindingsView) -> Credits:
    if not (view.iterations or view.findings or view.time_spent):
        return Credits()  # Such as the run that a fan-out's lineages start from.
    effort = Effort(view.run, view.run, executor_of(view), view.time_spent)
    return Credits([effort], [_credit(view.run, finding) for finding in view.findings])


def merge_credits(
    lineages: Sequence[Lineage], defects: Sequence[Defect], history: History
) -> Credits:
    executor = executors(history, lineages)
    efforts = [
        Effort(one.view.run, one.label, executor[one.label], one.view.time_spent)
        for one in lineages
        if isinstance(one.view, FindingsView)
    ]
    runs = {effort.label: effort.run for effort in efforts}
    reports = [report for defect in defects for report in defect.reports]
    ruled = iter(apply_rulings(reports, history)[0])
    credits = []
    for defect in defects:
        finders = tuple(runs[label] for label in defect.lineages) if len(runs) > 1 else ()
        for own, report in zip(defect.reports, ruled, strict=False):
            overruled = report.status == "dismissed" != own.status
            credits.append(_credit(runs[own.lineages[0]], report, finders, overruled))
    return Credits(efforts, credits, is_merge=True)


def _credit(
    run: str, finding: Finding, finders: tuple[str, ...] = (), overruled: bool = False
) -> Credit:
    dismissed = is_dismissed_by_a_person(finding)
    # The place in a judge's finding is the judge's word.
    is_false = finding.code is not None and finding.code.is_false and not finding.is_judged
    event = finding.sources[0].event
    return Credit(run, finding.id, event, dismissed, is_false, finders, overruled)


def by_lineage(merge: Credits) -> list[Reviewer]:
    found: dict[str, list[Credit]] = defaultdict(list)
    for credit in merge.findings:
        found[credit.run].append(credit)
    return [replace(_reviewer([one], found[one.run]), lineage=one.label) for one in merge.runs]


def by_executor(everything: Iterable[Credits]) -> list[Reviewer]:
    """Each review counts once, as it stands, with what any merge has shown of its findings.

    An executor does not confirm itself. Those who found most alone come first.
    """
    efforts: dict[str, Effort] = {}
    named: dict[str, str] = {}
    own: list[Credit] = []
    merged: dict[tuple[str, str, str], list[Credit]] = defaultdict(list)
    for one in everything:
        if one.is_merge:
            named |= {effort.run: effort.executor for effort in one.runs if effort.executor}
            for credit in one.findings:
                merged[credit.run, credit.id, credit.event].append(credit)
        else:
            efforts |= {effort.run: effort for effort in one.runs}
            own += one.findings
    # A fan-out may know an executor that its lineage does not name.
    executor = {run: named.get(run, effort.executor) for run, effort in efforts.items()}
    teams: dict[str | None, list[Effort]] = defaultdict(list)
    for run, effort in efforts.items():
        teams[executor[run]].append(replace(effort, executor=executor[run]))
    found: dict[str | None, list[Credit]] = defaultdict(list)
    for credit in own:
        seen = merged.get((credit.run, credit.id, credit.event), [])
        finders = {executor[run] or run for one in seen for run in one.finders if run in executor}
        whole = replace(
            credit,
            finders=tuple(finders),
            dismissed=credit.dismissed or any(one.overruled for one in seen),
            falsely_cited=any(one.falsely_cited for one in (credit, *seen)),
        )
        found[executor[credit.run]].append(whole)
    reviewers = (_reviewer(team, found[name]) for name, team in teams.items())
    return sorted(reviewers, key=lambda one: (-one.alone, -one.raised, one.executor or ""))


def _reviewer(efforts: Sequence[Effort], credits: Sequence[Credit]) -> Reviewer:
    times = [effort.time for effort in efforts if effort.time]
    return Reviewer(
        executor=efforts[0].executor,
        runs=len(efforts),
        raised=len(credits),
        alone=sum(len(credit.finders) == 1 for credit in credits),
        confirmed=sum(len(credit.finders) > 1 for credit in credits),
        dismissed=sum(credit.dismissed for credit in credits),
        falsely_cited=sum(credit.falsely_cited for credit in credits),
        seconds=round(sum(time.seconds for time in times), 3) if times else None,
        timed_runs=len(times),
        claimed=any(time.claimed for time in times),
    )
