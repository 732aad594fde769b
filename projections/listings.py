"""Tables over many runs, drawn from the same documents that `--json` prints."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from loopledger.projections.document import Block, Bullets, Cell, Document, Section, Table
from loopledger.projections.text import location
from loopledger.reducers.view import LEVELS

_PLACES_SHOWN = 3


def runs_table(runs: Iterable[tuple[Mapping[str, Any], str]]) -> Document:
    """From each run's status and headline."""
    rows: list[Sequence[Cell]] = []
    for status, headline in runs:
        claimed = status.get("claimed_verdict")
        counts = [_count(status, s) for s in ("P0", "P1", "P2")] if "unitemised" in status else None
        rows.append(
            (
                *(status["run"], status["kind"], status["state"], status["iterations"], headline),
                claimed if claimed != status.get("verdict") and claimed else "",
                "/".join(counts or ()),
            )
        )
    headers = ("Run", "Kind", "State", "Iterations", "Result", "Claimed", "P0/P1/P2")
    return Document("", [Table(headers, rows, "No runs.")])


def _count(status: Mapping[str, Any], severity: str) -> str:
    return str(status["active"][severity] + status["unitemised"][severity])


def audit_report(entries: Sequence[Mapping[str, Any]], with_summary: bool) -> Document:
    if not entries:
        return Document("", ["Everything adds up."])
    by_run: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        by_run[entry["run"]].append(f"{entry['code']}: {entry['message']}{_places(entry)}")
    blocks: list[Block] = [_audit_summary(entries)] if with_summary else []
    return Document("", blocks + [Section(run, [Bullets(lines)]) for run, lines in by_run.items()])


def _audit_summary(entries: Sequence[Mapping[str, Any]]) -> Table:
    by_code: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for entry in entries:
        by_code[entry["code"]].append(entry)
    rows = [
        (
            code,
            min((e["level"] for e in group), key=LEVELS.index),
            len({e["run"] for e in group}),
            len(group),
        )
        for code, group in by_code.items()
    ]
    # A false verdict is the worst that a run can say of itself.
    rows.sort(key=lambda r: (LEVELS.index(r[1]), not r[0].startswith("verdict"), -r[2], r[0]))
    return Table(("Code", "Level", "Runs", "Entries"), rows)


def _places(entry: Mapping[str, Any]) -> str:
    places = list(dict.fromkeys(_place(source, entry["run"]) for source in entry["sources"]))
    more = [f"{len(places) - _PLACES_SHOWN} more"] if len(places) > _PLACES_SHOWN else []
    return f" [{', '.join(places[:_PLACES_SHOWN] + more)}]" if places else ""


def _place(source: Mapping[str, Any], run: str) -> str:
    place = location(source["path"], source["line"])
    if place is None:
        return f"event {source['seq']}"
    # A merge points into its lineages.
    return place if source["run"] == run else f"{source['run'].removeprefix(f'{run}/')}/{place}"
