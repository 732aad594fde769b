"""Keeps a live run's packet up to date in its spec folder. Nothing of anyone else's is lost."""

import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from loopledger.access.handle import Ledger, backend
from loopledger.ledger import events
from loopledger.ledger.errors import BadInput
from loopledger.ledger.work_trees import top_of
from loopledger.projections import output
from loopledger.projections.layouts import deeploop, packets
from loopledger.projections.layouts.deeploop_packet import OWNER_KEY, narrative_files
from loopledger.reading.read_model import ReadModel
from loopledger.reading.replay import view_of
from loopledger.reducers.deeploop.fields import as_count, as_dict, with_lineage
from loopledger.reducers.deeploop.files import narrative_path
from loopledger.reducers.deeploop.log import Log
from loopledger.reducers.deeploop.refreshing import SEQ_KEY, as_given
from loopledger.reducers.history import History
from loopledger.reducers.jsonlines import parse_objects
from loopledger.reducers.redaction import was_redacted_from

_ARCHIVES = {"review": "review-archive", "research": "research_archive"}
# Any of these shows that a run has used a folder.
_TRACES = ("*state.jsonl", "*config.json", "*findings-registry.json", "*dashboard.md")
# People and agents also write files of these names.
_PROSE = ("review-report.md", "research.md", "resource-map.md")
_PARTS_MAX = 99
_DRAWINGS_MAX = 3


def refresh(ledger: Ledger, run: str) -> list[str]:
    """Write the packet, each file in one step. Returns warnings about what was found in the way.

    It is drawn while the writers' lock is free, and lands under it only if the run is unchanged.
    """
    for _ in range(_DRAWINGS_MAX):
        with ReadModel(ledger) as model:
            history = model.replay.history(run)
        view = view_of(history)
        assert isinstance(view, packets.PacketView)
        drawn = {name: text.encode() for name, text in packets.files(view).items()}
        with backend(ledger).gateway.locked():
            if backend(ledger).chain.last_event(run) == history.events[-1]:
                return _land(ledger, history, view, drawn)
    return []  # Others keep writing to the run, and the last of them will land a packet.


def _land(
    ledger: Ledger, history: History, view: packets.PacketView, written: dict[str, bytes]
) -> list[str]:
    log = view.log
    spec = Path(view.settings["spec_folder"])
    try:
        spec = _spec_folder(spec, backend(ledger).root, history, log)
        folder = _folder_of(spec, log)
        _archive_older_generation(spec, folder, log, deeploop.session_id(view))
        strategy = f"deep-{log.kind}-strategy.md"
        if before := _content(folder / strategy):
            # Bytes that are not UTF-8 pass through unchanged.
            updated = packets.updated_strategy(view, before.decode(errors="surrogateescape"))
            written[strategy] = updated.encode(errors="surrogateescape")
        written |= {path: file.content for path, file in narrative_files(log)}
        warnings = [
            *_set_aside_foreign_rows(folder, history, written),
            *_unrecorded_results(folder, history, log),
            *_step_aside(folder, log, written),
        ]
        for name, content in written.items():  # The config is first, and claims the folder.
            output.write_under(spec, (folder / name).relative_to(spec).as_posix(), content)
    except OSError as error:
        raise BadInput(f"{error.filename or spec}: {error.strerror}") from None
    return warnings


def _spec_folder(given: Path, root: Path, history: History, log: Log) -> Path:
    """Where the folder is now: its project may have been renamed, copied or cloned since."""
    here, is_there = Path.cwd(), given.is_dir()
    around = list(takewhile(lambda f: not given.is_relative_to(f), (here, *here.parents)))
    projects = [f for f in around if f in (root, top_of(here))] if is_there else [*around, root]
    for project in projects:
        for start in range(1, len(given.parts) + 1):
            if _own_folder(moved := project.joinpath(*given.parts[start:]), log):
                return moved
    is_new = history.events[0].recorded_at == history.events[-1].recorded_at
    if is_new or given.parent.is_dir() or given.parent.parent in (root, here):
        return given
    raise BadInput(f"{given} is gone. Write from inside the moved project, or make it again")


def _folder_of(spec: Path, log: Log) -> Path:
    """`<spec>/<kind>`, or a numbered folder inside it where that holds another run."""
    free = (f for f in _folders(spec, log) if not any(any(f.glob(trace)) for trace in _TRACES))
    if folder := _own_folder(spec, log) or next(free, None):
        return folder
    raise BadInput(f"{spec / log.kind} holds {_PARTS_MAX} other runs already; move some away")


def _own_folder(spec: Path, log: Log) -> Path | None:
    owner = log.config_source.event if log.config_source else None
    folders = filter(Path.is_dir, _folders(spec, log)) if spec.is_dir() else ()
    return next((f for f in folders if _config_in(f, log).get(OWNER_KEY) == owner), None)


def _folders(spec: Path, log: Log) -> Iterator[Path]:
    yield spec / log.kind
    for number in range(1, _PARTS_MAX + 1):
        yield spec / log.kind / f"{spec.name}-pt-{number:02}"


def _config_in(folder: Path, log: Log) -> dict[str, Any]:
    """The config file or, if that is gone or spoilt, the log's first row."""
    for name in (f"deep-{log.kind}-config.json", f"deep-{log.kind}-state.jsonl"):
        first = next(parse_objects(_content(folder / name).decode(errors="replace")), None)
        if first and first.fields:
            return first.fields
    return {}


def _archive_older_generation(spec: Path, folder: Path, log: Log, session: str | None) -> None:
    """As spec-driven-loops does at a restart. The strategy stays: it holds a person's text."""
    config = _config_in(folder, log)
    earlier = with_lineage(config).get("sessionId", session)
    if earlier == session:
        return
    restarted = next(iter(log.recorded_at.values())).replace(":", "-")
    archive = output.path_under(spec, f"{_ARCHIVES[log.kind]}/{restarted}-{session}")
    archive.mkdir(parents=True, exist_ok=True)
    registry = deeploop.REGISTRIES[log.kind]
    # The log and the config go last, so that an interrupted move is finished next time.
    last = (f"deep-{log.kind}-{name}" for name in ("dashboard.md", "state.jsonl", "config.json"))
    prose = (*_PROSE, *map(_beside, _PROSE))
    for path in (folder / name for name in ("iterations", "deltas", *prose, registry, *last)):
        if os.path.lexists(path) and not os.path.lexists(archive / path.name):
            path.rename(archive / path.name)


def _set_aside_foreign_rows(
    folder: Path, history: History, written: dict[str, bytes]
) -> Iterator[str]:
    """Rows written straight into the log did not pass the gateway, but are not dropped."""
    kind = history.life.kind
    state, name = folder / f"deep-{kind}-state.jsonl", f"deep-{kind}-unrecorded.jsonl"
    foreign = _foreign_rows(_content(state), written[state.name], history)
    if foreign:
        kept = dict.fromkeys([*_content(folder / name).splitlines(), *foreign])
        path = output.write_under(folder, name, b"".join(line + b"\n" for line in kept))
        yield (
            f"{state} had rows that are not in the ledger. They are now in {path}: "
            "record them with `loopledger append`"
        )


def _foreign_rows(found: bytes, due: bytes, history: History) -> list[bytes]:
    """`ledgerSeq` alone proves nothing: whoever adds a row may well copy the keys of the last."""
    due_lines = set(due.splitlines())
    changed = [line for line in found.splitlines() if line.strip() and line not in due_lines]
    rewritten = map(_as_given, due_lines.difference(found.splitlines()) if changed else ())
    recorded = {row[SEQ_KEY]: row for row in rewritten if row.get("type") == "iteration"}
    # The rows of a close, a ruling or a refusal come and go with the findings.
    derived = {event.seq for event in history.events if event.type != events.RECORD}
    redacted = {event.seq for event in history.events if event.redacted}

    def is_own(row: dict[str, Any]) -> bool:
        seq = as_count(row.get(SEQ_KEY))
        if seq in redacted and seq in recorded:  # The row was written before the redaction.
            return row.get("iteration") == recorded[seq].get("iteration")
        return row == recorded.get(seq) if row.get("type") == "iteration" else seq in derived

    return [line for line in changed if not is_own(_as_given(line))]


def _as_given(line: bytes) -> dict[str, Any]:
    row = next(parse_objects(line.decode(errors="replace")), None)
    return as_given(as_dict(row and row.fields))


def _unrecorded_results(folder: Path, history: History, log: Log) -> Iterator[str]:
    """The agents of spec-driven-loops write these two files and expect them to be read."""
    row = log.rows[-1] if log.rows else None
    if row is None or row.number is None or row.source.seq != history.events[-1].seq:
        return
    narrative = [] if row.number in log.narratives else [narrative_path(row.number)]
    for name in (*narrative, f"deltas/iter-{row.number:03}.jsonl"):
        if _content(folder / name).strip():
            yield (
                f"{folder / name} is not in the ledger, so a finding that only it holds does not "
                "count. A live run reads only the records and the --narrative given to `append`"
            )


def _step_aside(folder: Path, log: Log, written: dict[str, bytes]) -> Iterator[str]:
    """Where a narrative or report is someone's own text, the ledger's takes another name."""
    files = [file for attempts in log.narratives.values() for file in attempts]
    recorded = {file.content for file in files}
    redacted = [file for file in files if any(event.redacted for event in file.events)]
    for name in [name for name in written if name in _PROSE or name.startswith("iterations/")]:
        found = _content(folder / name)
        if any(file.path == name and was_redacted_from(file, found) for file in redacted):
            continue
        if found and found not in recorded and not found.startswith(deeploop.GENERATED.encode()):
            other = _beside(name)
            written[other] = written.pop(name)
            if not (folder / other).exists():
                yield f"{folder / name} is not the ledger's, so it stays; see {other} beside it"


def _beside(name: str) -> str:
    return f"{name.removesuffix('.md')}.ledger.md"


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
