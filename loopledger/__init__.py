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
    "loopledger.ledger.errors": "BadInput CheckFailed LedgerError Refused Unavailable",
    "loopledger.sharing.bundles": "export",
    "loopledger.sharing.copying": "copy",
    "loopledger.sharing.redacting": "redact approve_redactions",
    "loopledger.driving.driving": "drive",
    "loopledger.driving.executors": "Executor",
    "loopledger.driving.reviewing": "review",
    "loopledger.driving.judging": "judge",
    "loopledger.reading.reviewers": "reviewers",
    "loopledger.reading.files": "rebuild restore",
    "loopledger.reading.changes": "diff export_diff",
    "loopledger.reading.findings": "export_findings findings",
    "loopledger.importing.inputs": "import_paths import_text",
    "loopledger.access.handle": "Ledger",
    "loopledger.recording.live": "append close pause restart resume retract schema start",
    "loopledger.kinds.kind": "Format Kind",
    "loopledger.reducers.rules": "Rules",
    "loopledger.measuring.setup": "start_experiment",
    "loopledger.measuring.evaluator": "measure",
    "loopledger.measuring.tasks": "check_node",
    "loopledger.recording.checks": "check",
    "loopledger.recording.merges": "merge",
    "loopledger.sharing.proofs": "checkpoint keygen origin_proof prove prove_consistency",
    "loopledger.reading.runs": "Run audit read runs",
    "loopledger.reading.trail": "log",
    "loopledger.recording.rulings": "dismiss link rerate resolve unlink",
    "loopledger.recording.setup": "resolve_setup",
    "loopledger.viewer.site": "report",
    "loopledger.sharing.verifying": "verify verify_bundle verify_proof",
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
