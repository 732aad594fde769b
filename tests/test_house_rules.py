"""Rules of the house that import-linter cannot see."""

import ast

from tests.support import ROOT

PACKAGES = ("ledger", "reducers", "projections", "loopledger", "cli")


def calls(*packages):
    for package in packages:
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Call):
                    yield str(path.relative_to(ROOT)), ast.unparse(node.func)


def test_reducers_read_no_clock_and_do_no_io():
    impure = (".now", ".today", ".utcnow", ".fromtimestamp", ".astimezone")
    found = [
        (path, name)
        for path, name in calls("reducers")
        if name in ("open", "print", "input", "hash") or name.endswith(impure)
    ]
    assert found == []


def test_only_the_gateway_writes_to_a_store():
    writes = ("store.insert", ".insert_events")
    writers = {path for path, name in calls(*PACKAGES) if name.endswith(writes)}
    assert {path for path in writers if not path.startswith("ledger/stores/")} == {
        "ledger/gateway.py"
    }
