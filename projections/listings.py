"""Tables over many runs, drawn from the same documents that `--json` prints."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from loopledger.projections.document import Block, Bullets, Cell, Document, Section, Table
from loopledger.projections.text import location
from loopledger.reducers.view import LEVELS

_PLACES_SHOWN = 3


def runs_table(runs: Iterable[tuple[bytes, str]]) -> Document:
    """From each run's status in JSON, and its headline."""
    rows: list[Sequence[Cell]] = []
    for encoded, headline in runs:
        status = msgspec.json.decode(encoded)
        counts = [_count(status, s) for s in ("P0", "P1", "P2")] if "unitemised" in status else None
        rows.append(
            (
                *(status["run"], status["kind"], status["state"], status["iterations"], headline),
                status.get("disputed_claim") or "",
                "/".join(counts or ()),
            )
        )
    headers = ("Run", "Kind", "State", "Iterations", "Result", "Claimed", "P0/P1/P2")
    return Document("", [Table(headers, rows, "No runs.")])


def _count(status: Mapping[str, Any], severity: str) -> str:
    return str(status["active"][severity] + status["unitemised"][severity])


def audit_report(
    entries: Sequence[Mapping[str, Any]], with_summary: bool, with_notes: bool = True
) -> Document:
    """With a summary, the runs that need action come first."""
    if not entries:
        return Document("", ["Everything adds up."])
    shown = [entry for entry in entries if with_notes or entry["level"] != "note"]
    by_run: dict[str, list[str]] = defaultdict(list)
    for entry in sorted(shown, key=_urgency) if with_summary else shown:
        line = f"{entry['level']} {entry['code']}: {entry['message']}{_places(entry)}"
        by_run[entry["run"]].append(line)
    blocks: list[Block] = [_audit_summary(shown)] if with_summary and shown else []
    if hidden := len(entries) - len(shown):
        lead = "" if shown else "Nothing needs action. "
        blocks.append(f"{lead}Notes not shown: {hidden}. Add --notes to see them.")
    return Document("", blocks + [Section(run, [Bullets(lines)]) for run, lines in by_run.items()])


def _urgency(entry: Mapping[str, Any]) -> tuple[int, bool]:
    """A false verdict is the worst that a run can say of itself."""
    return LEVELS.index(entry["level"]), not entry["code"].startswith("verdict")


def _audit_summary(entries: Sequence[Mapping[str, Any]]) -> Table:
    groups: dict[tuple[tuple[int, bool], str], list[str]] = defaultdict(list)
    for entry in entries:
        groups[_urgency(entry), entry["code"]].append(entry["run"])
    ranked = sorted(
        (urgency, -len(set(runs)), code, len(runs)) for (urgency, code), runs in groups.items()
    )
    rows = [(code, LEVELS[level], -runs, count) for (level, _), runs, code, count in ranked]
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
