"""Writing files out of the ledger: projections, and the sources that were imported."""

import os
from pathlib import Path

from loopledger.access.handle import Ledger
from loopledger.ledger.errors import BadInput
from loopledger.projections import markdown, output, trail
from loopledger.projections.text import json_text
from loopledger.reading.replay import Reading, Replay
from loopledger.reading.runs import Progress


def rebuild(
    ledger: Ledger,
    *runs: str,
    out: str | os.PathLike[str],
    at: int | None = None,
    check: bool = False,
    progress: Progress | None = None,
) -> list[Path]:
    """Write the projections of these runs or of all, a folder each, and return their paths.

    With `check`, write nothing and return the paths that are missing or differ.
    """
    root, replay, paths = Path(out), Replay(ledger, at), []
    for files in replay.project(_projections, replay.histories(runs, progress=progress)):
        for relative, content in files:
            if not check:
                paths.append(output.write_under(root, relative, content))
            elif not output.holds(path := output.path_under(root, relative), content):
                paths.append(path)
    return paths


def _projections(reading: Reading) -> list[tuple[str, bytes]]:
    view, folder = reading.view, output.folder_name(reading.view.run)
    texts = reading.layout().files(view) | {
        "status.json": json_text(view.status()),
        "audit-trail.md": markdown.render(trail.audit_trail(view, reading.history.events)),
    }
    return [(f"{folder}/{name}", text.encode()) for name, text in sorted(texts.items())]


def restore(
    ledger: Ledger,
    run: str,
    *,
    out: str | os.PathLike[str],
    at: int | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write an imported run's files under `out`, byte for byte, and return their paths."""
    root, replay = Path(out), Replay(ledger, at)
    packet = replay.history(replay.resolve(run)).packet
    if packet is None:
        raise BadInput(f"{run!r} was not imported from files; `loopledger rebuild` writes it out")
    for name, file in packet.files.items():
        path = output.path_under(root, name)
        if not overwrite and os.path.lexists(path) and not output.holds(path, file.content):
            raise BadInput(f"{path} exists and differs; use another folder, or --overwrite")
    return [output.write_under(root, name, file.content) for name, file in packet.files.items()]
