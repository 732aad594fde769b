"""Standard input as a run."""

import json

import pytest

import loopledger
from tests.sarif.test_sarif import log, result
from tests.support import jsonl, read_tree

SCAN = json.dumps(log(result(level="error")))
ROW = {"type": "iteration", "iteration": 1, "mode": "review", "findingDetails": []}


@pytest.mark.parametrize(
    ("text", "file", "kind"),
    [
        ("# Review\n\nNo findings.\n", "report.md", "review"),
        (f"The scanner said:\n{SCAN}\n", "report.md", "review"),
        (SCAN, "log.json", "review"),
        (jsonl(ROW), "state.jsonl", "review"),
        ("commit\tloss\tstatus\tdescription\nabc1234\t1.5\tkeep\tbase\n", "log.tsv", "experiment"),
    ],
)
def test_the_content_names_the_file(ledger, tmp_path, text, file, kind):
    assert loopledger.import_text(ledger, text, name="r")["runs"][0]["kind"] == kind
    assert loopledger.import_text(ledger, text, name="r")["appended"] == 0
    loopledger.restore(ledger, "r", out=tmp_path / "out")
    assert read_tree(tmp_path / "out") == {file: text.encode()}


def test_the_same_name_updates_the_run_and_takes_no_other(sh):
    sh.run("import", "-", "--name", "r", stdin=json.dumps(log()))
    sh.run("import", "-", "--name", "r", stdin=SCAN)
    assert sh.json("status", "r")["verdict"] == "CONDITIONAL"
    assert "another format" in sh.run("import", "-", "--name", "r", stdin="Fine.", code=2).stderr
    assert "--name" in sh.run("import", "-", stdin=SCAN, code=2).stderr


def test_nothing_and_a_taken_name_are_refused(ledger):
    loopledger.start(ledger, "review", "live", {"target": "shop"})
    for text, name, why in ((" \n", "r", "empty"), (SCAN, "live", "another run")):
        with pytest.raises(loopledger.BadInput, match=why):
            loopledger.import_text(ledger, text, name=name)
