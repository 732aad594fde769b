"""Several executors, a lineage each, and one merge of them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.driving import executors, journal
from loopledger.driving.driver import Controls, Driver, Ending, ending_of, existing_ending
from loopledger.driving.executors import SETTINGS, Executor
from loopledger.driving.journal import DRIVEN, Lease
from loopledger.driving.loops import loop_of
from loopledger.kinds.kind import Observed
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry, Merge, Pin
from loopledger.ledger.limits import check_run_name
from loopledger.reading.replay import Reading, Replay
from loopledger.recording import live
from loopledger.recording.live import entry_of
from loopledger.reducers.findings import FindingsView
from loopledger.reducers.history import History
from loopledger.reducers.identity.lineages import MERGED, has_results
from loopledger.reducers.review.view import ReviewView


def lineage_name(run: str, label: str | None) -> str:
    return f"{run}/lineages/{label}"


def merge_name(run: str) -> str:
    return run + MERGED


def fan_out(
    ledger: Ledger, run: str, team: Sequence[Executor], concurrency: int, controls: Controls
) -> tuple[Ending, dict[str, Ending]]:
    """The ending of the whole and of each lineage. Only if none was cut off are they merged."""
    with backend(ledger).gateway.locked():
        reading = journal.read_live(ledger, run)
        _check(ledger, reading, team)
        if reading.view.state != "running":
            return Ending("paused", f"{run!r} is {reading.view.state}; resume it first"), {}
        for executor in team:
            _open_lineage(ledger, reading.history, executor)
        earlier = Replay(ledger).history(merge_name(run)).merge
        names = {lineage_name(run, executor.label) for executor in team}
        if earlier and names - {pin.run for pin in earlier.lineages}:
            _merge(ledger, run)  # Or it would go on passing, were this drive cut off.
        # The run's own fence stands for the whole, so a second driver takes over every lineage.
        lease = Lease(ledger, run, {"lineages": [one.label for one in team]}, controls.stop)
    shared = replace(controls, stop=lease)
    drivers = [Driver(ledger, lineage_name(run, one.label), one, shared) for one in team]
    ended = _drive_all(drivers, concurrency, lease)
    endings = {str(one.label): ending for one, ending in zip(team, ended, strict=True)}
    with backend(ledger).gateway.locked():
        if lost := lease.lost():
            return ending_of(lost), endings
        cut_off = (one for one in ended if one.ending in ("interrupted", "fenced_out"))
        ending = next(cut_off, None) or _merge(ledger, run)
        lease.write([entry_of(DRIVEN, ending)])
    return ending, endings


def check_labels(team: Sequence[Executor]) -> None:
    labels = [one.label for one in team]
    if None in labels or len(set(labels)) < len(labels):
        raise BadInput("each of several executors needs a label of its own: LABEL=CMD")


def _check(ledger: Ledger, reading: Reading, team: Sequence[Executor]) -> None:
    run, labels = reading.view.run, [one.label for one in team]
    check_labels(team)
    if not loop_of(ledger, reading).fans_out:
        raise BadInput(
            f"{run!r} is of kind {reading.view.kind}, and only reviews and research fan out. "
            "Give one executor, with no label"
        )
    replay = Replay(ledger)
    check_run_name(merge_name(run))
    if (target := replay.history(merge_name(run))).events and not target.merge:
        raise BadInput(f"{target.run!r} is a run already, and the merge needs that name")
    for name in (lineage_name(run, label) for label in labels):
        check_run_name(name)
        if replay.history(name).events and (
            journal.read_live(ledger, name).view.kind != reading.view.kind
        ):
            raise BadInput(f"{name!r} is a run of another kind; choose another label")


def _open_lineage(ledger: Ledger, parent: History, executor: Executor) -> None:
    name, life = lineage_name(parent.run, executor.label), parent.life
    lineage = Replay(ledger).history(name)
    if lineage.events:
        if _predates_restart(lineage, parent):
            live.restart(ledger, name, reason=f"{parent.run} was restarted")
        return
    chosen = executors.with_defaults(executor, life.settings)
    own = {f"executor_{setting}": getattr(chosen, setting) for setting in SETTINGS} | {
        "executor": executor.label,
        "max_iterations": life.settings["max_iterations"] + life.extended,
        "spec_folder": None,  # Lineages would write over one another's packet.
    }
    changed = [key for key, value in own.items() if value != life.settings.get(key)]
    origins = life.origins | dict.fromkeys(changed, "drive")
    opening = live.opening_of(life.kind or "", life.settings | own, origins)
    # The parent's tie, since the driver may stand in another folder, and holds the lock.
    ties = [Entry(event.type, event.data) for event in parent.events if event.type == events.TIE]
    live.write(ledger, name, [entry_of(events.START, opening)], observed=Observed(ties[-1:]))


def _predates_restart(lineage: History, parent: History) -> bool:
    opening = parent.current[0]
    return opening.type == events.RESTART and lineage.current[0].seq < opening.seq


def _drive_all(drivers: Sequence[Driver], concurrency: int, lease: Lease) -> list[Ending]:
    if concurrency == 1:  # In this thread, where a question can be asked and interrupted.
        return [driver.drive() for driver in drivers]

    def drive(driver: Driver) -> Ending:
        try:
            return driver.drive()
        except BaseException:
            lease.set()
            raise

    with ThreadPoolExecutor(concurrency) as pool:
        try:
            return list(pool.map(drive, drivers))
        except BaseException:
            lease.set()
            raise


def _merge(ledger: Ledger, run: str) -> Ending:
    """Every lineage is merged, so leaving a failed one out of the command hides nothing."""
    replay, prefix = Replay(ledger), lineage_name(run, "")
    names = [name for name in replay.names() if name.startswith(prefix)]
    read = (replay.read(name) for name in names if "/" not in name.removeprefix(prefix))
    lineages = [one for one in read if not (one.history.life.retracted or one.history.merge)]
    unfinished = [one for one in lineages if not _is_finished(one)]
    if has_results((own := replay.read(run)).view):
        lineages.append(own)
    heads = (one.history.events[-1] for one in lineages)
    # A lineage that stopped half way could pass on what it had seen so far.
    missing = [one.view.run for one in unfinished if not _is_doubted(one)]
    merged = Merge(sorted(Pin(head.run, head.version, head.hash) for head in heads), missing)
    if merged != replay.history(merge_name(run)).merge:
        backend(ledger).gateway.append(
            merge_name(run), [entry_of(events.MERGE, merged)], keep_secrets=True
        )
    if not unfinished:
        return Ending("finished", "every lineage finished")
    failed = any((end := existing_ending(one)) and end.ending == "failed" for one in unfinished)
    labels = ", ".join(one.view.run.removeprefix(prefix) for one in unfinished)
    return Ending("failed" if failed else "waiting", f"not finished: {labels}")


def _is_finished(lineage: Reading) -> bool:
    ending = existing_ending(lineage)
    if ending is None and isinstance(lineage.view, ReviewView):
        return lineage.view.settled or lineage.view.state == "imported"
    return lineage.view.state == "imported" or (ending is not None and ending.ending == "finished")


def _is_doubted(lineage: Reading) -> bool:
    return isinstance(lineage.view, FindingsView) and not lineage.view.complete
