"""`review`: starts, drives, merges and gates a review of the branch that the user stands on."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace as replace_fields
from itertools import count
from pathlib import Path
from shlex import quote
from typing import Any

from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.driving import journal
from loopledger.driving.driver import existing_ending
from loopledger.driving.driving import drive
from loopledger.driving.executors import Executor, program_of
from loopledger.driving.fan_out import check_labels, lineage_name, merge_name
from loopledger.git.repository import GitFailed, Repository, shown
from loopledger.kinds.kind import Observed
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.projections.briefs import ITEMS_MAX
from loopledger.projections.text import location
from loopledger.reading.changes import diff
from loopledger.reading.replay import Replay, replay_for
from loopledger.reading.runs import Run, read, reading_of
from loopledger.recording import live
from loopledger.recording.ties import NothingDiffers, tie_for
from loopledger.reducers.code.model import Dismissal, Tie, is_within
from loopledger.reducers.code.recorded import Recorded
from loopledger.reducers.findings import SEVERITIES, FindingsView, counts_text, digest
from loopledger.reducers.rulings import is_dismissed_by_a_person, recorded_rulings
from loopledger.reducers.wording import listed

_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_ID_CHARS = 7
_REASON_CHARS_MAX = 500


def review(
    ledger: Ledger,
    *executors: Executor | str,
    base: str | None = None,
    target: str | None = None,
    fail_on: str | None = None,
    again: bool = False,
    verifiers: str | Sequence[str] = (),
    **how: Any,
) -> dict[str, Any]:
    """Review the work tree around the current folder, and return the status of the merged run.

    The same request on the same code goes on with its run, unless `again`. `how` goes to `drive`.
    With `verifiers`, only rulings that they signed soften the result or reach the brief.
    The status also has `review`: `{base, reused, earlier, failures}`. `earlier` names the reviews
    to `diff` against, as `{base, branch}`, and `failures` says why the `fail_on` gate fails.
    """
    if fail_on not in (None, *SEVERITIES):
        raise BadInput(f"the severities are P0, P1 and P2, not {fail_on!r}")
    team = _labelled([Executor(one) if isinstance(one, str) else one for one in executors])
    try:
        repository = Repository.containing(Path.cwd())
    except GitFailed as why:
        raise BadInput(f"{why}. Without git, use `loopledger start review` and `drive`") from None
    settings, tie = _subject(ledger, repository, base, target)
    settings["executor"] = _name_of(team)
    branch = shown(repository.git("branch", "--show-current")).strip() or "detached"
    if backend(ledger).exists():
        dismissed = _dismissals(replay_for(ledger, None, verifiers).as_baseline(), tie)
        tie = replace(tie, dismissed=tuple(dismissed)[-ITEMS_MAX:])
    with backend(ledger).gateway.locked(create=True):
        replay = Replay(ledger)
        run, reused = _run_for(replay, f"{branch}@{_version(tie)}", settings, tie, again)
        if reused:
            _resume_failed(ledger, run, team)
        else:
            start = live.entry_of(events.START, live.opening_of("review", settings, None))
            live.write(ledger, run, [start], observed=Observed([Entry.of(events.TIE, tie)]))
    if progress := how.get("progress"):
        progress({"run": run, "stage": "opened", "text": _plan(settings, tie, reused)})
    status = drive(ledger, run, *team, **how)
    result = read(ledger, status["run"], verifiers=verifiers)
    earlier = _earlier(replay, run, branch, settings, tie)
    failures = list(_failures(result, status, fail_on, repository, tie))
    if failures and (last := earlier["branch"]):
        failures += _dismissed_before(ledger, last, result.name, verifiers)
    return result.status() | {
        "drive": status["drive"],
        "review": {
            "base": settings.get("base"),
            "reused": reused,
            "earlier": earlier,
            "failures": failures,
        },
    }


def _labelled(team: Sequence[Executor]) -> list[Executor]:
    """One that has no label is named for its program."""
    if not team:
        raise BadInput("give at least one executor")
    taken, named = {one.label for one in team}, []
    for one in team:
        label = one.label or next(
            name for name in _series(program_of(one), "-") if name not in taken
        )
        taken.add(label)
        named.append(replace_fields(one, label=label))
    check_labels(named)
    return named


def _series(name: str, mark: str) -> Iterator[str]:
    return (f"{name}{mark}{number}" if number > 1 else name for number in count(1))


def _name_of(team: Sequence[Executor]) -> str:
    """A command may hold a secret, so only a short digest tells one team from another."""
    asked = sorted((str(one.label), one.command, one.model, one.reasoning) for one in team)
    return f"{', '.join(one[0] for one in asked)} ({digest(asked)[:6]})"


def _subject(
    ledger: Ledger, repository: Repository, base: str | None, target: str | None
) -> tuple[dict[str, Any], Tie]:
    """What differs from the base. A target that is named and does not differ is reviewed whole."""
    if target is not None and not os.path.exists(target):  # noqa: PTH110 (as in `tie_for`)
        raise BadInput(f"the target {target!r} is not a file or folder")
    whole = {"target": target or os.path.relpath(repository.root)}
    chosen = base or _default_base(repository)
    try:
        if chosen:
            return whole | {"base": chosen}, tie_for(ledger, whole | {"base": chosen})
        why = f"there is no base: this clone has none of {', '.join(_BASES)}"
    except NothingDiffers as error:
        if base:
            raise
        why = str(error)
    if target is None:
        everything = f"`--target {whole['target']}`"
        raise BadInput(f"{why}. Give `--base REV`, or {everything} to review everything")
    return whole, tie_for(ledger, whole)


def _default_base(repository: Repository) -> str | None:
    found = zip(_BASES, repository.lookup(_BASES), strict=True)
    return next((name for name, there in found if there), None)


def _version(tie: Tie) -> str:
    seen = tie.snapshot
    return (seen.commit or "unborn")[:_ID_CHARS] + f"+{seen.digest[:_ID_CHARS]}" * seen.dirty


def _run_for(
    replay: Replay, name: str, settings: Mapping[str, Any], tie: Tie, again: bool
) -> tuple[str, bool]:
    """The latest run of this very request, or else a free name."""
    taken, same = set(replay.names()), None
    for run in _series(name, "."):
        if run not in taken:
            break
        history = replay.history(run)
        old = Recorded(history.events).tie
        if (
            old
            and not (again or history.life.retracted or history.origin)
            and history.life.settings.get("executor") == settings["executor"]
            and _request(old) == _request(tie)
            and _saw_only(replay, merge_name(run), tie)
        ):
            same = run
    return same or run, same is not None


def _request(tie: Tie) -> object:
    return tie.root, tie.folder, tie.target, tie.merge_base, tie.snapshot.digest


def _saw_only(replay: Replay, merge: str, tie: Tie) -> bool:
    view = replay.read(merge).view if replay.history(merge).merge else None
    lineages = view.code.lineages.values() if isinstance(view, FindingsView) else ()
    return all(one.seen.digest == tie.snapshot.digest for one in lineages if one.seen)


def _resume_failed(ledger: Ledger, run: str, team: Sequence[Executor]) -> None:
    """Whoever asks again has had the chance to mend the cause, such as a missing key."""
    for name in (lineage_name(run, one.label) for one in team):
        if backend(ledger).chain.last_event(name):
            ending = existing_ending(journal.read(ledger, name))
            if ending and ending.ending == "failed":
                live.resume(ledger, name, reason="the review was asked for again")


def _dismissals(replay: Replay, tie: Tie) -> Iterator[Dismissal]:
    """In the files that differ or, if those are not all known, in the target. The latest last."""
    found: dict[tuple[str, str], tuple[int, Dismissal]] = {}
    changed = set(tie.changed) if len(tie.changed) == tie.changed_count else set()
    for history in replay.histories():
        if history.origin or not any(
            r.ruling.action == "dismiss" for r in recorded_rulings(history)
        ):
            continue
        view = replay.read(history.run).view
        findings = view.findings if isinstance(view, FindingsView) else ()
        for one in filter(is_dismissed_by_a_person, findings):
            path = (one.code and one.code.path) or one.file or ""
            is_here = path in changed if changed else is_within(path, tie.target)
            step = next((s for s in reversed(one.transitions) if s.change == "dismissed"), None)
            if step and is_here and os.path.isfile(Path(tie.root, path)):  # noqa: PTH113
                where = location(path, one.line) or ""
                dismissal = Dismissal(
                    one.title[:_REASON_CHARS_MAX], where, step.reason[:_REASON_CHARS_MAX]
                )
                found[path, one.title] = step.source.seq, dismissal
    return (dismissal for _, dismissal in sorted(found.values(), key=lambda pair: pair[0]))


def _plan(settings: Mapping[str, Any], tie: Tie, reused: bool) -> str:
    if reused:
        return "going on with the review of this same code; `--again` starts a new one"
    if "base" not in settings:
        return f"reviewing all of {settings['target']}"
    files = listed(tie.changed, tie.changed_count)
    return f"reviewing what differs from {settings['base']}: {files}"


def _earlier(
    replay: Replay, run: str, branch: str, settings: Mapping[str, Any], tie: Tie
) -> dict[str, str | None]:
    """The latest reviews of this target by this team: of the merge base, and of the branch."""
    found: dict[str, tuple[int, str]] = {}
    names = set(replay.names())
    for name in names - {run}:
        is_of_branch = name.startswith(f"{branch}@")
        is_of_base = tie.merge_base and f"@{tie.merge_base[:_ID_CHARS]}" in name
        if not ((is_of_branch or is_of_base) and merge_name(name) in names):
            continue
        history = replay.history(name)
        old = Recorded(history.events).tie
        is_like = history.life.settings.get("executor") == settings["executor"]
        if old and is_like and old.target == tie.target and not history.life.retracted:
            is_base = old.snapshot.commit == tie.merge_base and not old.snapshot.dirty
            if is_base or is_of_branch:
                key, this = (
                    "base" if is_base else "branch",
                    (history.events[0].seq, merge_name(name)),
                )
                found[key] = max(this, found.get(key, this))
    return {key: found[key][1] if key in found else None for key in ("base", "branch")}


def _dismissed_before(
    ledger: Ledger, last: str, run: str, verifiers: str | Sequence[str]
) -> Iterator[str]:
    """A dismissal stays with its run, since the code around the finding may have changed."""
    dismissed = diff(ledger, last, run, verifiers=verifiers)["dismissed"]
    if ids := [entry["id"] for entry in dismissed if entry["status"] == "active"]:
        yield (
            f"what was dismissed in {last} is back. If that still holds: "
            f"loopledger dismiss {quote(run)} {' '.join(ids)} --reason TEXT"
        )


def _failures(
    result: Run, status: Mapping[str, Any], fail_on: str | None, repository: Repository, tie: Tie
) -> Iterator[str]:
    view = reading_of(result).view
    if fail_on is None or not isinstance(view, FindingsView):
        return
    if status["drive"]["ending"] != "finished":
        yield "the review did not finish"
    if result.fails_on(fail_on):
        yield f"the verdict is {view.headline()}, with {counts_text(view.outstanding)} open"
    # A PASS for code that an executor mended on the way is no PASS for the code that was asked for.
    for label, code in view.code.lineages.items():
        if code.seen and code.seen.digest != tie.snapshot.digest:
            options = ("-r", "--name-only", "--no-renames", "--diff-filter=a")
            if edited := repository.paths("diff-tree", *options, tie.snapshot.tree, code.seen.tree):
                yield f"{label} saw files that changed meanwhile: {listed(edited, len(edited))}"
