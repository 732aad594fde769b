"""Files as people and tools save them give the clean file's result, or name the cause."""

import json
import unicodedata
from pathlib import Path

import pytest

import loopledger
from loopledger.recording.setup import resolve_setup
from loopledger.reducers.deeploop.log import read_packet
from loopledger.reducers.sarif.log import read_scan
from loopledger.reducers.sources import Packet, SourceFile
from tests.reading.support import LOG, active, counts, read, row
from tests.support import jsonl, write_tree

FIXTURES = Path(__file__).parents[2] / "fixtures"
TITLE = "Refund skips the owner check"
TOLD = f"# Iteration 1\n\n## Findings\n\n1. [P0] {TITLE} - `refund.py:88`\n"
CLEAN = [row(1, findingsSummary=counts())]


def places(reading):
    return [(f.severity, f.title, f.file, f.line) for f in reading.findings]


def log_of(**files):
    files = {LOG: jsonl(*CLEAN)} | files
    saved = {path: SourceFile.unrecorded(path, text.encode()) for path, text in files.items()}
    return read_packet(Packet("review", LOG, saved))


def scan(result, **rule):
    result = {"ruleId": "S1", "message": {"text": TITLE}} | result
    run = {"tool": {"driver": {"name": "lint", "rules": [{"id": "S1"} | rule]}}}
    text = json.dumps({"version": "2.1.0", "runs": [run | {"results": [result]}]}, indent=1)
    return read_scan(SourceFile.unrecorded("lint.sarif", text.encode()), ())


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("iterations/iteration-001.txt", TOLD),
        ("Iterations/ITERATION-001.MD", TOLD),
        ("iteration-1.md", "\ufeff" + TOLD.replace("\n", "\r\n")),
        ("iteration-1.md", TOLD.replace("[P0]", "\x1b[1;31m[P0]\x1b[0m")),
    ],
)
def test_a_narrative(path, text):
    assert places(read(rows=CLEAN, **{path: text})) == [("P0", TITLE, "refund.py", 88)]


@pytest.mark.parametrize("spell", [str.upper, str.lower, lambda key: key[0].upper() + key[1:]])
def test_keys_in_another_letter_case(spell):
    def respelt(fields):
        return {spell(key): value for key, value in fields.items()}

    detail = respelt({"severity": "p0", "title": TITLE, "file": "refund.py", "line": 88})
    written = respelt(row(4, findingDetails=[detail], newFindingsRatio=0.5))
    assert places(read(rows=[written])) == [("P0", TITLE, "refund.py", 88)]
    config = json.dumps(respelt({"maxIterations": 9}))
    log = log_of(**{LOG: jsonl(written), "Deep-Review-Config.JSON": config})
    assert [(one.number, one.ratio) for one in log.iterations] == [(4, 0.5)]
    assert log.budget == 9


def test_a_title_is_one_finding_however_its_accents_are_composed():
    def listed(number, form):
        title = unicodedata.normalize(form, "Crème brûlée")
        return row(number, findingDetails=[{"severity": "P1", "title": title}])

    assert active(read(rows=[listed(1, "NFC"), listed(2, "NFD")])) == (0, 1, 0)


def test_a_packets_broken_config_names_the_cause():
    (damage,) = log_of(**{"deep-review-config.json": "// mine\n{}"}).damage
    assert damage.problem == "not JSON: Expecting value; it is ignored"


@pytest.mark.parametrize(
    ("name", "text"),
    [("c.json", '{\n"target": "shop",\n}'), ("c.yaml", "target: shop\nconvergence: 0.1\n`x")],
)
def test_a_broken_start_config_names_its_line_on_one_line(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(loopledger.BadInput, match="line 3") as raised:
        resolve_setup("review", {}, config=tmp_path / name)
    assert "\n" not in str(raised.value)


def test_a_record_with_numeric_ids_a_quoted_line_and_nulls(ledger):
    loopledger.start(ledger, "review", "r", {"target": "shop"})
    detail = {"id": 1, "severity": "P0", "title": TITLE, "file": "shop/refund.py", "line": "88"}
    keys = ("focus", "dimensions", "filesReviewed", "resolvedFindings", "adjudications")
    nulls = dict.fromkeys((*keys, "coverage", "fixReplay", "searchLedger", "findingDetails"))
    loopledger.append(ledger, "r", row(1, **nulls | {"findingDetails": [detail]}))
    seen = loopledger.read(ledger, "r")._reading.view
    assert (seen.verdict, places(seen)) == ("FAIL", [("P0", TITLE, "shop/refund.py", 88)])
    loopledger.append(ledger, "r", row(2, **nulls | {"resolvedFindings": [1]}))
    assert loopledger.read(ledger, "r").status()["verdict"] == "PASS"


def test_a_research_record_with_nulls(ledger):
    loopledger.start(ledger, "research", "r", {"topic": "tiles"})
    nulls = dict.fromkeys(("focus", "answeredQuestions", "keyQuestions", "sources"))
    loopledger.append(ledger, "r", row(1, newInfoRatio=0.5, **nulls))
    assert loopledger.read(ledger, "r").status()["iterations"] == 1


@pytest.mark.parametrize("level", ["error.", "critical"])
def test_a_sarif_level_that_the_standard_lacks_counts_as_an_error(level):
    for read_as in (scan({"level": level}), scan({}, defaultConfiguration={"level": level})):
        assert [(f.severity, f.original_severity) for f in read_as.findings] == [("P1", level)]


def test_a_sarif_score_with_a_decimal_comma():
    assert scan({"properties": {"security-severity": "9,8"}}).findings[0].severity == "P0"


def test_a_sarif_key_in_capitals_is_named():
    (problem,) = scan({"Level": "error"}).problems
    assert "the key Level is not read" in problem.message


def test_a_table_in_a_markdown_fence(ledger, tmp_path):
    table = (FIXTURES / "experiments/tile-cache/results.tsv").read_text()
    write_tree(tmp_path, {"a/results.tsv": table, "b/results.tsv": f"```tsv\n{table}```\n"})
    loopledger.import_paths(ledger, tmp_path)
    plain, fenced = (loopledger.read(ledger, f"{n}/results.tsv").status() for n in "ab")
    assert fenced["best_row"]["description"] == plain["best_row"]["description"]
    assert "`" not in json.dumps(fenced).replace(json.dumps(fenced["next"]), "")
