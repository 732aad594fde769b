"""A tamper-evident ledger for agent loops. The names in `__all__` are the whole public API.

with loopledger.Ledger() as ledger:
    loopledger.import_paths(ledger, "specs")
    for run in loopledger.runs(ledger):
        print(run.name, run.status().get("verdict"))
"""

from importlib import import_module

# Loaded on first use, since an agent starts a process for every append. Type checkers read the
# same list in `__init__.pyi`.
_HOMES = {
    "ledger.errors": "BadInput CheckFailed LedgerError Refused Unavailable",
    "loopledger._bundles": "export",
    "loopledger._copying": "copy",
    "loopledger._drive.driving": "drive",
    "loopledger._drive.executors": "Executor",
    "loopledger._files": "rebuild restore",
    "loopledger._findings": "diff export_findings findings",
    "loopledger._importing": "import_paths",
    "loopledger._ledger": "Ledger",
    "loopledger._live": "append close pause restart resume retract schema start",
    "loopledger._measure_setup": "start_experiment",
    "loopledger._measuring": "measure",
    "loopledger._merging": "merge",
    "loopledger._proofs": "checkpoint keygen origin_proof prove prove_consistency",
    "loopledger._reading": "Run audit log read runs",
    "loopledger._rulings": "dismiss link rerate resolve unlink",
    "loopledger._setup": "resolve_setup",
    "loopledger._site": "report",
    "loopledger._verifying": "verify verify_bundle verify_proof",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}

__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> object:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'loopledger' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOME_OF[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
