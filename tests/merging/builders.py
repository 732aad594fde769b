"""Small reviews, live and as scanner logs."""

import json

import loopledger
from loopledger.reading.findings import findings

QUERY = "Query is built by string concatenation"
COOKIE = "Session cookie lacks the Secure flag"
RETRY = "Retry has no upper bound"


def item(title, severity="P1", file="db.py:10", alias="F1", **more):
    return {"id": alias, "severity": severity, "title": title, "file": file, **more}


def iteration(number, *items, **more):
    return {
        "type": "iteration",
        "iteration": number,
        "status": "complete",
        "dimensions": ["correctness"],
        "findingDetails": list(items),
        **more,
    }


def review(ledger, name, *items, **more):
    loopledger.start(ledger, "review", name, {"target": "shop"})
    loopledger.append(ledger, name, iteration(1, *items, **more))
    return name


def scan(ledger, path, *results, indent=1):
    """Import a SARIF log of (message, line, snippet) results, and return its run's name."""
    places = (
        {
            "artifactLocation": {"uri": "app.py"},
            "region": {"startLine": line, "snippet": {"text": snippet}},
        }
        for _, line, snippet in results
    )
    listed = [
        {"ruleId": "R1", "message": {"text": result[0]}, "locations": [{"physicalLocation": place}]}
        for result, place in zip(results, places, strict=True)
    ]
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": listed}]}
    path.write_text(json.dumps(log, indent=indent))
    return loopledger.import_paths(ledger, path)["runs"][0]["run"]


def only(ledger, run, **wanted):
    (found,) = findings(ledger, run, **wanted)
    return found


def status(ledger, run):
    return loopledger.read(ledger, run).status()


def events(ledger):
    return len(list(loopledger.log(ledger)))
