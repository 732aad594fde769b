"""Ties a review to its git work tree, and looks at that tree with each of its records."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from loopledger.access.handle import Ledger, backend
from loopledger.git import checkouts
from loopledger.git.repository import GitFailed, Repository
from loopledger.git.trees import Tree, within
from loopledger.kinds.kind import Observed
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput
from loopledger.ledger.events import Entry
from loopledger.ledger.masking import mask
from loopledger.reducers.code.model import Cited, Details, Observation, Placed, RunCode, Tie
from loopledger.reducers.code.recorded import Recorded
from loopledger.reducers.deeploop.live_rules import FAILED
from loopledger.reducers.wording import listed

if TYPE_CHECKING:
    from loopledger.git.citations import Placer

_CHANGED_MAX = 200
_WARNINGS_MAX = 20
_PACKET_FOLDERS = ("review", "review-archive")
# A finding's id, its citation as the finding will have it, and that with its path verbatim.
_Citation = tuple[str, Cited, Cited]


class NothingDiffers(BadInput):
    """The target is as it was at the merge base."""


class _Detail(msgspec.Struct):
    id: str | int | None = None
    file: str | None = None
    line: int | str | None = None
    snippet: Any = None


class _Row(msgspec.Struct, rename="camel"):
    """What a record says of the code."""

    type: str
    status: Any = None
    finding_details: list[_Detail] | None = None
    files_reviewed: list[str] | None = None
    resolved_findings: list[str | int] | None = None


def at_start(ledger: Ledger, settings: Mapping[str, Any]) -> Observed:
    """A review that cannot be tied starts all the same, unless it has a base."""
    try:
        tie = tie_for(ledger, settings)
    except GitFailed as why:
        if settings.get("base"):
            raise BadInput(f"a review with a base needs git, but {why}") from None
        return Observed(facts={"code": None, "untied": str(why)})
    return Observed([Entry.of(events.TIE, tie)], {"code": RunCode(tie).status()})


def tie_for(ledger: Ledger, settings: Mapping[str, Any]) -> Tie:
    repository, checkout = checkouts.here(ledger)
    given, base = settings["target"], settings.get("base")
    if os.path.exists(given):  # noqa: PTH110 (Path.exists raises on an overlong name)
        target = checkouts.from_top(repository, Path(given))
    else:
        target = "" if base else None
    if target is None:
        raise GitFailed(f"the target is not a path in {checkout.root}")
    spec = settings.get("spec_folder")
    own = [*checkouts.ledger_files(ledger), *(Path(spec, n) for n in _PACKET_FOLDERS if spec)]
    excluded = checkouts.inside(repository, own, target)
    merge_base = repository.merge_base(base) if base else None
    checkout = replace(checkout, target=target, excluded=excluded, merge_base=merge_base)
    tree = Tree.working(repository, checkout)
    if target and not within(tree.files, target, ()):
        raise GitFailed("git sees no file in the target: it is empty, ignored or in a submodule")
    changed = (
        within(repository.changed(merge_base, tree.id), target, excluded) if merge_base else []
    )
    if base and not changed:
        raise NothingDiffers(
            f"nothing in {given} differs from {base}, so there is nothing to review"
        )
    return Tie(
        **msgspec.structs.asdict(checkout),
        snapshot=tree.snapshot(checkout),
        changed=tuple(changed[:_CHANGED_MAX]),
        changed_count=len(changed),
    )


def leave_out(ledger: Ledger, run: str, folders: Sequence[Path]) -> None:
    """From now on, files in these folders are no change to the code of a tied, running run."""
    with backend(ledger).gateway.locked():
        if not backend(ledger).tied_kind(run) or backend(ledger).state(run).life.state != "running":
            return
        if tie := _recorded(ledger, run).tie:
            more = checkouts.inside(Repository(Path(tie.root)), folders, tie.target)
            wider = replace(tie, excluded=tuple(dict.fromkeys(tie.excluded + more)))
            if wider != tie:
                backend(ledger).gateway.append(run, [Entry.of(events.TIE, wider)])


def at_append(ledger: Ledger, run: str, entries: Sequence[Entry]) -> Observed:
    rows = list(_rows(entries))
    recorded = _recorded(ledger, run) if rows else None
    if recorded is None or recorded.tie is None:
        return Observed()
    cited = cache(partial(_citations, rows))
    try:
        repository = checkouts.repository_of(recorded.tie)
        tree = Tree.working(repository, recorded.tie, meanwhile=lambda: (cited(), _placer()))
        observation = Observation(tree.snapshot(recorded.tie))
        details = _details(tree, recorded.tie, rows, cited(), recorded)
    except (GitFailed, OSError) as error:  # The record matters more than its check.
        observation, details = Observation(problem=str(error)), Details()

    def warnings() -> list[str]:
        said = list(_corrections(observation, details))
        if not _are_edited(rows, recorded, details):
            said += _doubtful_resolutions(ledger, run)
        more = len(said) - _WARNINGS_MAX
        return said[:_WARNINGS_MAX] + [f"and {more} more; see `loopledger audit`"] * (more > 0)

    entry = Entry.of(events.OBSERVATION, observation, msgspec.json.encode(details))
    is_void = _may_void_a_fix(rows, recorded, observation, details)
    return Observed([entry.needing_format_2(is_void)], warnings=warnings)


def _may_void_a_fix(
    rows: Sequence[_Row], recorded: Recorded, observation: Observation, details: Details
) -> bool:
    """A reader of format 1 believes every resolution, and would pass such a run."""
    snapshots = (one.snapshot for one in (*(k.observation for k in recorded.looks), observation))
    *earlier, now = [one.digest for one in snapshots if one] or [""]
    is_undone = now in earlier and now != earlier[-1]
    return is_undone or (now in earlier and not _are_edited(rows, recorded, details))


def _recorded(ledger: Ledger, run: str) -> Recorded:
    with backend(ledger).gateway.locked():
        return Recorded(backend(ledger).chain.run_events(run))


def _rows(entries: Sequence[Entry]) -> Iterator[_Row]:
    """As they will be stored. A malformed record is the gateway's to explain."""
    for entry in entries:
        try:
            row = msgspec.json.decode(mask(entry.data)[0], type=_Row)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            continue
        says_nothing = row.type == "note" or (row.status in FAILED and not row.finding_details)
        if entry.type == events.RECORD and not says_nothing:
            yield row


def _details(
    tree: Tree, tie: Tie, rows: Sequence[_Row], cited: Sequence[_Citation], recorded: Recorded
) -> Details:
    placer = _placer()(tree, tie)
    citations = [(id, read, _meant(read, whole, placer)) for id, read, whole in cited]
    reviewed = {
        name: _verbatim(name).file or "" for row in rows for name in row.files_reviewed or ()
    }
    codes = placer.place(meant for _, _, meant in citations)
    placed = tuple(Placed(read.key(), codes[meant], alias=id) for id, read, meant in citations)
    paths = {one.code.path for one in placed if one.code.path}
    paths.update(path for look in recorded.looks for path in look.details.blobs)
    named = placer.files(reviewed.values())
    return Details(
        placed,
        {written: named[name] for written, name in reviewed.items() if name in named},
        {path: tree.blob(path) for path in sorted(paths)},
    )


def _placer() -> "type[Placer]":
    from loopledger.git.citations import Placer  # Loads while git works.

    return Placer


def _citations(rows: Sequence[_Row]) -> list[_Citation]:
    from loopledger.reducers.review.reading.places import named_place  # Likewise.

    found = []
    for detail in (detail for row in rows for detail in row.finding_details or ()):
        written = (detail.file or "").strip()
        if place := named_place(written, "" if detail.line is None else str(detail.line)):
            quote = detail.snippet if isinstance(detail.snippet, str) else None
            read = Cited(place.file, place.line, place.end_line, quote)
            found.append((str(detail.id or ""), read, _verbatim(written)))
    return found


def _meant(read: Cited, whole: Cited, placer: "Placer") -> Cited:
    """Not as it was read, if a file's name holds what would end a path, such as a bracket."""
    if whole.file == read.file or not placer.paths.named_in_full(whole.file or ""):
        return read
    return replace(whole, quote=read.quote) if whole.line else replace(read, file=whole.file)


def _verbatim(written: str) -> Cited:
    """All before the line numbers is the path."""
    lines = re.search(r":L?(\d{1,9})(?:-L?(\d{1,9})|:\d{1,9})?\Z", written)
    if lines is None:
        return Cited(written)
    return Cited(written[: lines.start()], int(lines[1]) or None, int(lines[2] or 0) or None)


def _corrections(observation: Observation, details: Details) -> Iterator[str]:
    if observation.problem:
        yield f"recorded, but not checked against the code: {observation.problem}"
    for one in details.placed:
        if one.code.is_false or one.code.state == "ambiguous":
            yield (
                f"{one.code.state}: {one.alias or 'a finding'} cites {one.cited}, but "
                f"{one.code.reason}. It is kept; give it again with the right `file` and "
                "`snippet`, and its id as `refines`"
            )
    if absent := [written for written, path in details.reviewed.items() if path is None]:
        names = listed(absent, len(absent))
        yield f"`filesReviewed` names what is not there, and covers nothing: {names}"


def _are_edited(rows: Sequence[_Row], recorded: Recorded, details: Details) -> bool:
    """Whether all that is resolved plainly lies in edited files, which spares a replay."""
    edited = {
        one.alias: one.code.blob != details.blobs.get(one.code.path or "", one.code.blob)
        for look in recorded.looks
        for one in look.details.placed
    }
    return all(edited.get(str(id)) for row in rows for id in row.resolved_findings or ())


def _doubtful_resolutions(ledger: Ledger, run: str) -> list[str]:
    """Those of this batch, and earlier ones whose findings are still open."""
    from loopledger.reading.replay import Replay

    reading = Replay(ledger).read(run)
    since = max(e.seq for e in reading.history.events if e.type == events.OBSERVATION)
    flags = (flag for flag in reading.view.flags if flag.code == "resolved_without_change")
    current = (flag for flag in flags if flag.level == "critical" or flag.sources[0].seq > since)
    return list(dict.fromkeys(f"{flag.code}: {flag.message}" for flag in current))
