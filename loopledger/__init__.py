"""A tamper-evident ledger for agent loops. The names in `__all__` are the whole public API.

with loopledger.Ledger() as ledger:
    loopledger.import_paths(ledger, "specs")
    for run in loopledger.runs(ledger):
        print(run.name, run.status().get("verdict"))
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ledger.errors import BadInput, CheckFailed, LedgerError, Refused, Unavailable
    from loopledger._files import rebuild, restore
    from loopledger._importing import import_paths
    from loopledger._ledger import Ledger
    from loopledger._live import append, close, pause, restart, resume, retract, schema, start
    from loopledger._reading import Run, audit, log, read, runs
    from loopledger._verifying import verify

# Loaded on first use: an agent starts a process for every append.
_HOMES = {
    "ledger.errors": "BadInput CheckFailed LedgerError Refused Unavailable",
    "loopledger._files": "rebuild restore",
    "loopledger._importing": "import_paths",
    "loopledger._ledger": "Ledger",
    "loopledger._live": "append close pause restart resume retract schema start",
    "loopledger._reading": "Run audit log read runs",
    "loopledger._verifying": "verify",
}

__all__ = [
    "BadInput",
    "CheckFailed",
    "Ledger",
    "LedgerError",
    "Refused",
    "Run",
    "Unavailable",
    "append",
    "audit",
    "close",
    "import_paths",
    "log",
    "pause",
    "read",
    "rebuild",
    "restart",
    "restore",
    "resume",
    "retract",
    "runs",
    "schema",
    "start",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(import_module(module), name)
                return globals()[name]
        raise AttributeError(f"module 'loopledger' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
