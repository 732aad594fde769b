"""Where rows are kept, and how a location chooses among the stores."""

import os
from pathlib import Path

from loopledger.ledger.errors import BadInput, Unavailable
from loopledger.ledger.stores.base import Store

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
    here = Path.cwd()
    folders = (folder / FOLDER_NAME for folder in (here, *here.parents))
    return next((folder for folder in folders if folder.is_dir()), here / FOLDER_NAME)
