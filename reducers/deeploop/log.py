"""One shape for what a review or research run recorded, whether it was imported or is live."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import chain, pairwise
from typing import Any

import msgspec
from msgspec.structs import replace

from loopledger.ledger import events
from loopledger.reducers.deeploop import files
from loopledger.reducers.deeploop.fields import (
    as_count,
    as_dict,
    lower_keys,
    pick,
    snake,
    text_of,
    with_lineage,
)
from loopledger.reducers.deeploop.iterations import Iteration, gather_iterations
from loopledger.reducers.deeploop.recognition import Kind, kind_of
from loopledger.reducers.deeploop.rows import (
    NOT_TEXT,
    Damage,
    LogRow,
    Role,
    document_damage,
    read_document,
    read_file,
)
from loopledger.reducers.history import History
from loopledger.reducers.jsonlines import parse_objects
from loopledger.reducers.records import is_note
from loopledger.reducers.sources import Packet, Source, SourceFile
from loopledger.reducers.times import parse_time

BUDGET_KEYS = ("maxIterations", "newMaxIterations", "maxIters", "iterationCap")
EXTENSION_KEYS = ("extend", "extendBy", "additionalIterations")
_SESSION, _PARENT = "sessionId", "parentSessionId"
_LIFECYCLE: dict[str, tuple[str, Role]] = {
    events.PAUSE: ("user_paused", "pause"),
    events.RESUME: ("resumed", "reopening"),
    events.RESTART: ("restarted", "reopening"),
    events.CLOSE: ("closed", "closing"),
}
_Parsed = dict[SourceFile, tuple[list[LogRow], list[Damage]]]


class Log(msgspec.Struct, frozen=True, kw_only=True):
    """`rows` is the state log in file order; `iterations` has one entry a number, ascending.

    `narratives` and `deltas` also hold those of iterations that the log does not have. `config` is
    a live run's settings, or the config file over the log's config rows. `budget` includes
    extensions. `replaced` names the files that the next import changed, in an earlier revision.
    `recorded_at` is the ledger's clock for each event that brought in state rows, by `seq`.
    `superseded` points at the logs of an imported run's earlier generations, and `stale` at one of
    them that the last import brought back. `others` are files of
    prose that are no narrative or report by their names.
    `skipped` are links that could hold results.
    """

    kind: Kind
    live: bool = False
    config: dict[str, Any] = {}
    config_source: Source | None = None
    config_file: SourceFile | None = None
    budget: int | None = None
    session: str | None = None
    generation: int = 1
    superseded: tuple[Source, ...] = ()
    stale: Source | None = None
    rows: tuple[LogRow, ...] = ()
    deltas: tuple[LogRow, ...] = ()
    iterations: tuple[Iteration, ...] = ()
    narratives: dict[int, tuple[SourceFile, ...]] = {}
    damage: tuple[Damage, ...] = ()
    file: SourceFile | None = None
    report: SourceFile | None = None
    registry: SourceFile | None = None
    dashboard: SourceFile | None = None
    strategy: SourceFile | None = None
    resource_map: SourceFile | None = None
    invocation: SourceFile | None = None
    frontier: SourceFile | None = None
    inbox: SourceFile | None = None
    pivots: tuple[SourceFile, ...] = ()
    others: tuple[SourceFile, ...] = ()
    skipped: tuple[Source, ...] = ()
    shares_folder: bool = False
    replaced: tuple[str, ...] = ()
    recorded_at: dict[int, str] = {}

    @property
    def unreadable(self) -> tuple[Damage, ...]:
        """The lines and files in which a finding could hide."""
        return tuple(damage for damage in self.damage if damage.lost)

    @property
    def closing(self) -> LogRow | None:
        """The last closing row, unless an iteration or a reopening follows it."""
        for row in reversed(self.rows):
            if row.role in ("closing", "iteration", "reopening"):
                return row if row.role == "closing" else None
        return None

    def named(self, *names: str) -> list[LogRow]:
        """The state rows with one of these snake_case names."""
        return [row for row in self.rows if row.name in names]


def read_log(history: History) -> Log:
    """The run's current generation, as it stands."""
    if history.packet is None:
        return _read_live(history)
    *ended, current = generations(history)
    superseded = tuple(old[-1].files[old[-1].log].source() for old in ended)
    latest = history.packet
    stale = None if latest is current[-1] else latest.files[latest.log].source()
    log = read_packet(replace(current[-1], replaced=()))
    return replace(log, generation=len(ended) + 1, superseded=superseded, stale=stale)


def earlier_logs(
    history: History, report_counts: Callable[[SourceFile], bool] = lambda report: False
) -> Iterator[Log]:
    """This generation as it stood before each import that rewrote some results, oldest first.

    Revisions in which only a dashboard, registry, strategy or config changed are passed over. So
    are those that only lost their report or other prose, unless it counts: the next has the rest.
    Revisions share the `SourceFile` objects that did not change, so readers can cache by them.
    """
    parsed: _Parsed = {}
    for packet in generations(history)[-1][:-1] if history.packets else ():
        lost = [packet.files[path] for path in packet.replaced if files.is_evidence(packet, path)]
        others = (file for file in files.others_in(packet) if file.path in packet.replaced)
        is_lost = any(not files.is_report(file.path) or report_counts(file) for file in lost)
        if is_lost or any(map(report_counts, others)):
            yield read_packet(packet, parsed)


def generations(history: History) -> list[list[Packet]]:
    """An imported run's revisions. A log that is replaced under a new session id starts a list.

    A session that has ended never starts another. If its files come back they are left out,
    unless they hold new results: then they count as a rewrite, which withdraws nothing.
    """
    found = [history.packets[:1]]
    ended: set[str | None] = set()
    current = session = None
    for before, after in pairwise(history.packets):
        if before.log in before.replaced:
            if session not in ended:
                current = _session_of(before) or current
                # The ledger need not have seen the session that this one took over from.
                ended |= {_session_of(before, _PARENT)} - {current, None}
            session = _session_of(after)
            if session not in (None, current, *ended) and _is_older(after, found[-1][0]):
                ended.add(session)
            if current and session not in (None, current, *ended):
                ended.add(current)
                current = session
                found.append([])
        if session not in ended or _has_new_results(after, [*chain.from_iterable(found)]):
            found[-1].append(after)
    return found


def _is_older(packet: Packet, other: Packet) -> bool:
    """By its generation and by the clock, since a fresh run counts from 1 again."""
    ours, theirs = map(_opening, (packet, other))
    return bool(ours and theirs and ours[0] < theirs[0] and ours[1] < theirs[1])


def _opening(packet: Packet) -> tuple[int, datetime] | None:
    """Its generation and when that began, if it says both."""
    log = read_packet(packet)
    number = as_count(pick(with_lineage(log.config), "generation"))
    dated = (log.config, *(row.fields for row in log.rows))
    began = next(filter(None, (parse_time(pick(d, "createdAt", "timestamp")) for d in dated)), None)
    return (number, began.utc) if number and began else None


def _has_new_results(packet: Packet, earlier: list[Packet]) -> bool:
    evidence = (file for path, file in packet.files.items() if files.is_evidence(packet, path))
    return not all(
        any(p.files[f.path].content.startswith(f.content) for p in earlier if f.path in p.files)
        for f in (*evidence, *files.others_in(packet))
    )


def _session_of(packet: Packet, key: str = _SESSION) -> str | None:
    log, word = packet.files.get(packet.log), snake(key).partition("_")[0]
    lines = (line for line in (log.lines if log else ()) if word in line.lower())
    rows = (lower_keys(row.fields) for line in lines for row in parse_objects(line) if row.fields)
    config = files.own_file(packet, kind_of(packet) or "review", "config.json")
    return _session(rows, key) or _session([read_document(config) or {}], key)


def _session(objects: Iterable[dict[str, Any]], key: str = _SESSION) -> str | None:
    for fields in objects:
        for holder in (fields, as_dict(fields.get("lineage")), as_dict(fields.get("scope"))):
            if session := text_of(holder, key):
                return session
    return None


def read_packet(packet: Packet, parsed: _Parsed | None = None) -> Log:
    """Any one revision of an imported run. `parsed` keeps what several revisions share."""
    parsed = {} if parsed is None else parsed
    kind, file = kind_of(packet) or "review", packet.files.get(packet.log)
    rows, damage = _rows_of([(None, file)] if file else [], parsed)
    rows = list(_numbered(rows, damage))
    deltas, delta_damage = _rows_of(files.deltas_in(packet), parsed)
    narratives = files.narratives_in(packet)
    config_file = files.own_file(packet, kind, "config.json")
    settings = read_document(config_file)
    if config_file and settings is None:
        damage.append(document_damage(config_file))
    declared = [(row.fields, row.source) for row in rows if row.role == "config"]
    declared += [(settings, config_file.source())] if config_file and settings else []
    config = {key: value for fields, _ in declared for key, value in fields.items()}
    return Log(
        kind=kind,
        config=config,
        config_source=declared[-1][1] if declared else None,
        config_file=config_file,
        budget=_budget(settings or {}, rows),
        session=_session(row.fields for row in rows) or _session([config]),
        rows=tuple(rows),
        deltas=tuple(deltas),
        iterations=gather_iterations(kind, rows, deltas, narratives),
        narratives=narratives,
        damage=(*damage, *delta_damage, *_not_text(narratives)),
        file=file,
        report=files.report_in(packet, kind),
        registry=files.own_file(packet, kind, "findings-registry.json"),
        dashboard=files.own_file(packet, kind, "dashboard.md"),
        strategy=files.own_file(packet, kind, "strategy.md"),
        resource_map=packet.files.get("resource-map.md"),
        invocation=packet.files.get("invocation-metadata.json"),
        frontier=packet.files.get(files.FRONTIER),
        inbox=packet.files.get("inbox.jsonl"),
        pivots=files.pivots_in(packet),
        others=files.others_in(packet),
        skipped=files.skipped_in(packet),
        shares_folder=files.shares_folder(packet),
        replaced=packet.replaced,
        recorded_at={event.seq: event.recorded_at for event in file.events} if file else {},
    )


def _rows_of(
    numbered: list[tuple[int | None, SourceFile]], parsed: _Parsed
) -> tuple[list[LogRow], list[Damage]]:
    rows, damage = [], []
    for number, file in numbered:
        if file not in parsed:
            parsed[file] = read_file(file, number)
        rows += parsed[file][0]
        damage += parsed[file][1]
    return rows, damage


def _numbered(rows: list[LogRow], damage: list[Damage]) -> Iterator[LogRow]:
    """An iteration row without a number follows the highest so far, so its results still count."""
    highest = 0
    for row in rows:
        if row.role == "iteration" and row.number is None:
            if row.name != "iteration":
                yield replace(row, role="other")
                continue
            row = replace(row, number=highest + 1)
            problem = f"an iteration without a number, read as iteration {row.number}"
            damage.append(Damage(row.source, problem, lost=False))
        if row.role == "iteration":
            highest = max(highest, row.number or 0)
        yield row


def _not_text(narratives: dict[int, tuple[SourceFile, ...]]) -> Iterator[Damage]:
    for number, found in narratives.items():
        yield from (Damage(f.source(1), NOT_TEXT, True, "", number) for f in found if not f.is_text)


def _budget(settings: dict[str, Any], rows: list[LogRow]) -> int | None:
    """The most that the run granted itself: in its config, or in a row that extends it."""
    budget = None
    for row in rows:
        if row.role in ("config", "reopening"):
            stated = max((as_count(pick(row.fields, key)) or 0 for key in BUDGET_KEYS), default=0)
            more = as_count(pick(row.fields, *EXTENSION_KEYS))
            if stated:
                budget = max(budget or 0, stated)
            elif more and budget:
                budget += more
    return max(budget or 0, as_count(pick(settings, *BUDGET_KEYS)) or 0) or None


def _read_live(history: History) -> Log:
    life, rows = history.life, []
    narratives: dict[int, tuple[SourceFile, ...]] = {}
    for event in history.current:
        if event.type in _LIFECYCLE:
            rows.append(LogRow(event.fields(), Source.of(event), *_LIFECYCLE[event.type], None))
        elif event.type == events.RECORD and not is_note(event):
            rows.append(row := _live_row(event))
            if event.body and row.number is not None:
                narrative = SourceFile(files.narrative_path(row.number), event)
                narratives[row.number] = (*narratives.get(row.number, ()), narrative)
    kind: Kind = "research" if life.kind == "research" else "review"
    granted = as_count(pick(life.settings, "maxIterations"))
    return Log(
        kind=kind,
        live=True,
        generation=life.generation,
        config=life.settings,
        config_source=Source.of(history.events[0]) if history.events else None,
        budget=None if granted is None else granted + life.extended,
        rows=tuple(rows),
        iterations=gather_iterations(kind, rows, (), narratives, live=True),
        narratives=dict(sorted(narratives.items())),
        damage=tuple(_not_text(narratives)),
        recorded_at={event.seq: event.recorded_at for event in history.current},
    )


def _live_row(event: events.Event) -> LogRow:
    """A record means what the gateway took it for. Its extra keys are not interpreted."""
    fields, source = event.fields(), Source.of(event)
    name = text_of(fields, "type")
    if name == "iteration":
        return LogRow(fields, source, name, "iteration", as_count(fields.get("iteration")))
    return LogRow(fields, source, name, "other", None)
