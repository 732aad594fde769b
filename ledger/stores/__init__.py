"""Where rows are kept, and how a location chooses among the stores."""

import os
from pathlib import Path

from loopledger.ledger.errors import BadInput, Unavailable
from loopledger.ledger.stores.base import Store
from loopledger.ledger.work_trees import in_main_work_tree, top_of

FOLDER_NAME = ".loopledger"


def open_store(location: str | os.PathLike[str] | None, wait_seconds: float) -> Store:
    """The store at `location`, else at $LOOPLEDGER, else the nearest. Touches nothing yet."""
    chosen = os.fspath(location or os.environ.get("LOOPLEDGER") or _nearest())
    if chosen.startswith(("postgresql://", "postgres://")):
        try:
            from loopledger.ledger.stores.postgres import PostgresStore
        except ImportError as error:
            raise Unavailable(
                f"PostgreSQL needs loopledger's extra `postgres`, and {error.name} is not installed"
            ) from None
        return PostgresStore(chosen, wait_seconds)
    # A mistyped address must not become a folder's name, which messages would show.
    if "://" in chosen or "password=" in chosen or chosen.startswith(("postgres:", "postgresql:")):
        raise BadInput("a ledger is a folder, or an address that starts with postgresql://")
    from loopledger.ledger.stores.sqlite import SQLiteStore

    return SQLiteStore(Path(chosen).expanduser().resolve(), wait_seconds)


def _nearest() -> Path:
    """The work tree's own, else the main work tree's, else one above either."""
    here = Path.cwd()
    ways = [[start, *start.parents] for start in (here, in_main_work_tree(here))]
    depth = len(here.relative_to(top_of(here) or here).parts) + 1
    places = (*ways[0][:depth], *ways[1][:depth], *ways[0][depth:], *ways[1][depth:])
    folders = (place / FOLDER_NAME for place in places)
    return next((folder for folder in folders if folder.is_dir()), here / FOLDER_NAME)
