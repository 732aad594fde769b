import base64
import json
from pathlib import Path

import loopledger
from tests.faults.support import iteration, sql
from tests.support import read_tree

SECRET = "Marlow Quay Clinic"
BLOCKER = {"id": "F1", "severity": "P0", "title": f"Bills of {SECRET} leak", "file": "log.py:3"}


def review(ledger, run, *findings):
    loopledger.start(ledger, "review", run, {"target": "shop"})
    return loopledger.append(ledger, run, iteration(1, *findings))


def redact(ledger, text=SECRET, **options):
    return loopledger.redact(ledger, text, **{"reason": "private"} | options)


def holds(location, text=SECRET):
    """In any file of a folder, or any row of a database: plain, as JSON, or in base64."""
    if isinstance(location, Path):
        contents = read_tree(location).values()
    else:
        contents = [state for (state,) in sql(location, "select state from stored_events")]
    shifted = (base64.b64encode(b"x" * n + text.encode())[4:-4] for n in range(3))
    forms = [text.encode(), json.dumps(text)[1:-1].encode(), *filter(None, shifted)]
    return any(form in content for content in contents for form in forms)


def codes(ledger, *runs):
    return {entry["code"] for entry in loopledger.audit(ledger, *runs)}


def verdict(ledger, run, **options):
    return loopledger.read(ledger, run, **options).status()["verdict"]


def state_of(location, run, version):
    return sql(location, f"select state from stored_events {_where(run, version)}")[0][0]


def put_state(location, run, version, state):
    hex = state.hex()
    literal = f"x'{hex}'" if isinstance(location, Path) else f"decode('{hex}', 'hex')"
    sql(location, f"update stored_events set state = {literal} {_where(run, version)}")


def _where(run, version):
    return f"where originator_id = 'run:{run}' and originator_version = {version}"
