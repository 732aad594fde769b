"""A report's folder, in which no page of an earlier report outlasts a later one.

Each page is named in a journal before it is written, so that a kill leaves none unaccounted for.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import msgspec

from loopledger.ledger.errors import BadInput
from loopledger.projections.output import (
    DRAFT_NAME,
    failure_to_write,
    path_under,
    write_into,
    write_under,
)
from loopledger.projections.text import json_text

_MANIFEST = ".loopledger-report.json"
_JOURNAL = ".loopledger-report.journal"


def replace_pages(root: Path, pages: Iterable[tuple[str, bytes]]) -> dict[str, int]:
    """Write these pages and remove the others. Returns the size of each."""
    earlier, journal_path = _earlier_pages(root), root / _JOURNAL
    write_under(root, _MANIFEST, json_text(sorted(earlier)).encode())
    sizes: dict[str, int] = {}

    def announced(page: tuple[str, bytes]) -> tuple[str, bytes]:
        path, content = page
        journal.write(f"{path}\n".encode())
        sizes[path] = len(content)
        return path.rpartition("/")[2], content

    try:
        journal_path.unlink(missing_ok=True)
        with journal_path.open("xb", buffering=0) as journal:
            for folder, same in groupby(pages, lambda page: page[0].rpartition("/")[0]):
                write_into(path_under(root, f"{folder}/index.html").parent, map(announced, same))
    except OSError as error:
        raise failure_to_write(journal_path, error) from None
    drafts = {str(Path(path).with_name(DRAFT_NAME)) for path in earlier if Path(path).name}
    for path in sorted(drafts | (earlier - sizes.keys())):
        _remove(path_under(root, path))
    write_under(root, _MANIFEST, json_text(sorted(sizes)).encode())
    _remove(journal_path)
    return sizes


def _earlier_pages(root: Path) -> set[str]:
    try:
        pages = msgspec.json.decode((root / _MANIFEST).read_bytes(), type=set[str])
    except (OSError, msgspec.MsgspecError):
        if os.path.lexists(root / "index.html"):
            raise BadInput(
                f"{root / 'index.html'} is not part of a report; give --out another folder"
            ) from None
        return set()
    with suppress(OSError):  # A last line without its end names a page that was never begun.
        pages.update((root / _JOURNAL).read_bytes().decode(errors="replace").split("\n")[:-1])
    return pages


def _remove(page: Path) -> None:
    try:
        page.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"cannot remove the stale page {page}: {error.strerror}") from None
    with suppress(OSError):  # Only an empty folder goes.
        page.parent.rmdir()
