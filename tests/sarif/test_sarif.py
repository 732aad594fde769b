import csv
import io
import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import loopledger
from loopledger.driving.scans import details
from loopledger.projections.sarif import limits_passed, sarif_log
from loopledger.projections.spreadsheet import findings_csv
from loopledger.reducers.citations import Citations
from loopledger.reducers.findings import Finding
from loopledger.reducers.sarif.log import read_scan
from loopledger.reducers.sources import SourceFile
from tests.support import BIN, write_tree


def result(text="Query is built from a string", uri="db.py", line=3, **more):
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}
    return {"message": {"text": text}, "locations": [{"physicalLocation": place}], **more}


def log(*results, rules=(), **run):
    tool = {"driver": {"name": "lint", "rules": list(rules)}}
    return {"version": "2.1.0", "runs": [{"tool": tool, "results": list(results), **run}]}


def scan(document, roots=()):
    content = document if isinstance(document, bytes) else json.dumps(document, indent=1).encode()
    return read_scan(SourceFile.unrecorded("a.sarif", content), roots)


def imported(ledger, tmp_path, document):
    text = document if isinstance(document, str | bytes) else json.dumps(document)
    loopledger.import_paths(ledger, write_tree(tmp_path, {"a.sarif": text}) / "a.sarif")
    return loopledger.read(ledger, "a.sarif").status()


@pytest.mark.parametrize(
    ("given_", "rule", "severity"),
    [
        ({"level": "error"}, {}, "P1"),
        ({"level": "warning"}, {}, "P2"),
        ({"level": "note"}, {}, "P2"),
        ({}, {}, "P2"),
        ({}, {"defaultConfiguration": {"level": "error"}}, "P1"),
        ({"level": "note"}, {"defaultConfiguration": {"level": "error"}}, "P2"),
        ({"level": "error"}, {"properties": {"security-severity": "9.0"}}, "P1"),
        ({"level": "note"}, {"properties": {"security-severity": "9.1"}}, "P0"),
        ({"properties": {"security-severity": 9.8}}, {}, "P0"),
        ({}, {"properties": {"security-severity": "7.0"}}, "P1"),
        ({}, {"properties": {"security-severity": "6.9"}}, "P2"),
        ({}, {"properties": {"security-severity": "High"}}, "P1"),
        ({}, {"properties": {"security-severity": "CRITICAL"}}, "P0"),
        ({}, {"properties": {"security-severity": "blocker"}}, "P0"),
        ({}, {"properties": {"security-severity": "major"}}, "P1"),
        ({}, {"properties": {"security-severity": "Very High"}}, "P1"),
        ({}, {"properties": {"security-severity": "CVSS v3.1: 9.8"}}, "P0"),
        ({}, {"properties": {"security-severity": "CVSS:3.1/AV:N (8.1)"}}, "P1"),
        ({}, {"properties": {"security-severity": "7.5 (High)"}}, "P1"),
        ({"kind": "review"}, {"defaultConfiguration": {"level": "error"}}, "P2"),
    ],
)
def test_severity(given_, rule, severity):
    (finding,) = scan(log(result(ruleIndex=0, **given_), rules=[{"id": "R1", **rule}])).findings
    assert (finding.severity, finding.rule) == (severity, "R1")


ERROR = {"defaultConfiguration": {"level": "error"}}


def override(level, **descriptor):
    setting = {"descriptor": descriptor, "configuration": {"level": level}}
    return {"ruleConfigurationOverrides": [setting]}


@pytest.mark.parametrize(
    ("given_", "rule", "invocations", "severity"),
    [
        ({"ruleId": "R1"}, ERROR, [override("note", index=0, toolComponent={"index": 0})], "P1"),
        ({"ruleId": "R1"}, ERROR, [override("note", index=0)], "P2"),
        ({"ruleId": "R1/sub", "ruleIndex": 0}, {}, [override("error", index=0)], "P1"),
        ({"ruleId": "R1/sub"}, ERROR, [], "P1"),
        ({"ruleId": "R1/a"}, ERROR, [override("note", id="R1/b")], "P1"),
        ({"ruleId": "R1/a"}, {}, [override("error", id="R1/a")], "P1"),
        ({"ruleId": "R1", "provenance": None}, ERROR | {"guid": None}, [], "P1"),
        ({"rule": {"guid": "g"}}, ERROR, [], "P1"),
        ({"ruleId": "R1"}, {}, [override("error", guid="g")], "P1"),
        ({"ruleId": "unlisted"}, {}, [override("error", id="unlisted")], "P1"),
        ({"ruleId": "R1"}, ERROR, [{}, override("note", id="R1")], "P1"),
        (
            {"ruleId": "R1", "provenance": {"invocationIndex": 1}},
            ERROR,
            [{}, override("note", id="R1")],
            "P2",
        ),
    ],
)
def test_a_level_comes_from_the_very_rule_and_invocation(given_, rule, invocations, severity):
    rules = [{"id": "R1", "guid": "g", **rule}]
    document = log(result(**given_), rules=rules, invocations=invocations)
    document["runs"][0]["tool"]["extensions"] = [{"name": "pack", "rules": [{"id": "R1"}]}]
    assert [finding.severity for finding in scan(document).findings] == [severity]


def test_a_notification_takes_its_level_and_its_text_from_its_descriptor():
    note = {"descriptor": {"id": "N1"}, "message": {"id": "m", "arguments": ["a.py"]}}
    document = log(invocations=[{"toolExecutionNotifications": [note]}])
    assert not scan(document).problems
    described = {"id": "N1", "messageStrings": {"m": {"text": "Cannot parse {0}"}}, **ERROR}
    document["runs"][0]["tool"]["driver"]["notifications"] = [described]
    (problem,) = scan(document).problems
    assert problem.message.endswith("Cannot parse a.py")


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Input reaches a\ncall to eval.\nuse a parser", "Input reaches a call to eval."),
        ("Unsafe call\neval(body)", "Unsafe call"),
        ("Problem: MD5 hashes a password\nFix: use argon2", "R1, Problem: MD5 hashes a password"),
        ("The query holds a [request value](1).", "The query holds a request value."),
        ("Call of handlers[name](1)", "Call of handlers[name](1)"),
        ("Broken link \\[home\\](1)", "Broken link [home](1)"),
    ],
)
def test_a_title_is_a_whole_statement_in_plain_text(text, title):
    rules = [{"id": "R1", "shortDescription": {"text": "Lint finding: R1"}}]
    assert scan(log(result(text, ruleId="R1"), rules=rules)).findings[0].title == title


def test_a_ruling_outlives_a_better_title_of_a_result_without_a_rule():
    found = scan(log(result("Input reaches a\ncall to eval."))).findings
    before = Citations([replace(found[0], title="Input reaches a")]).cite(0)
    assert Citations(found).find(before) == 0


def test_a_long_json_log_that_names_its_tool_last_is_found(ledger, tmp_path):
    (run,) = log(*(result(line=n, level="error") for n in range(1, 600)))["runs"]
    text = json.dumps({"runs": [{"results": run["results"], "tool": run["tool"]}]})
    assert text.index('"driver"') > 64 << 10
    loopledger.import_paths(ledger, write_tree(tmp_path / "scans", {"lint.json": text}))
    assert loopledger.read(ledger, "lint.json").status()["active"]["P1"] == 599


def test_a_rules_score_and_summary_outlive_a_live_run_and_a_merge(ledger, tmp_path):
    def exported(run):
        text = loopledger.export_findings(ledger, run, format="sarif")
        return json.loads(text)["runs"][0]["tool"]["driver"]["rules"][0]

    title = "The order query is built from a request string"
    rule = {"id": "R1", "shortDescription": {"text": "SQL injection"}}
    rule |= {"properties": {"security-severity": "8.5"}}
    document = log(result(f"{title}\nSeen twice.", ruleId="R1"), rules=[rule])
    imported(ledger, tmp_path, document)
    assert exported("a.sarif")["shortDescription"] == {"text": "SQL injection"}
    for run, found in (
        ("live", details(scan(document))),
        ("a", [{"severity": "P1", "title": title, "file": "db.py:3"}]),
    ):
        loopledger.start(ledger, "review", run, {"target": "shop"})
        row = {"type": "iteration", "iteration": 1, "status": "complete", "findingDetails": found}
        loopledger.append(ledger, run, row)
    assert loopledger.merge(ledger, "a", "a.sarif", into="m").status()["active"]["P1"] == 1
    assert [exported(run)["properties"]["security-severity"] for run in ("live", "m")] == [
        "8.5"
    ] * 2


def test_a_rule_of_an_extension_is_found_by_index():
    document = log(result(rule={"index": 0, "toolComponent": {"index": 0}}), rules=[{"id": "own"}])
    critical = {"id": "pack/sqli", "properties": {"security-severity": "9.8"}}
    document["runs"][0]["tool"]["extensions"] = [{"name": "pack", "rules": [critical]}]
    assert [(f.rule, f.severity) for f in scan(document).findings] == [("pack/sqli", "P0")]


def test_the_index_tells_apart_rules_with_one_id():
    rules = [{"id": "R", "properties": {"security-severity": score}} for score in ("9.8", "2")]
    (found,) = scan(log(result(ruleId="R", ruleIndex=0), rules=rules)).findings
    assert found.severity == "P0"


def test_a_message_is_filled_in_from_its_rule():
    rule = {"id": "R1", "messageStrings": {"m": {"text": "{0} is {{unused}}"}}}
    entry = result(ruleId="R1") | {"message": {"id": "m", "arguments": ["`os`"]}}
    assert scan(log(entry, rules=[rule])).findings[0].title == "`os` is {unused}"


def test_passes_suppressions_and_baselines():
    found = scan(
        log(
            result("a", kind="pass"),
            result("b", suppressions=[{"kind": "inSource"}]),
            result("c", suppressions=[{"kind": "external", "status": "rejected"}]),
            result("d", baselineState="absent"),
        )
    )
    standings = {finding.title: finding.status for finding in found.findings}
    assert standings == {"b": "dismissed", "c": "active", "d": "resolved"}


def test_twins_stay_two_and_each_points_at_its_own_line():
    document = log(result(), result())
    lines = json.dumps(document, indent=1).split("\n")
    first, second = scan(document).findings
    assert first.id != second.id
    assert first.sources[0].line < second.sources[0].line
    assert all('"message"' in lines[f.sources[0].line] for f in (first, second))


def test_absolute_addresses_become_relative():
    document = log(result(uri="file:///src/my%20shop/db.py"), result("b", uri="file:///lib/x.py"))
    assert {f.file for f in scan(document, ["/src"]).findings} == {"my shop/db.py", "/lib/x.py"}


@pytest.mark.parametrize(
    "document",
    [
        log(invocations=[{"executionSuccessful": False}]),
        log(invocations=[{"toolExecutionNotifications": [{"level": "error"}]}]),
        log(results=None),
        log({"level": "error"}),
        {"version": "2.1.0", "runs": []},
        json.dumps(log(result(level="error")))[:-20],
        json.dumps(log(result(level="error"))).encode("utf-16"),
    ],
    ids=["failed", "error", "no results", "bad result", "no runs", "cut", "utf-16"],
)
def test_a_log_that_could_hide_a_blocker_is_no_pass(ledger, tmp_path, document):
    status = imported(ledger, tmp_path, document)
    assert (status["verdict"], status["complete"]) == ("UNKNOWN", False)


def test_a_clean_log_passes_even_with_a_byte_order_mark(ledger, tmp_path):
    assert imported(ledger, tmp_path, "\ufeff" + json.dumps(log()))["verdict"] == "PASS"


@pytest.mark.parametrize(("level", "entries"), [("error", []), ("note", ["warning"])])
def test_a_rescan_is_flagged_only_for_what_it_loses(ledger, tmp_path, level, entries):
    imported(ledger, tmp_path, log(result("moves", level="error", line=5)))
    imported(ledger, tmp_path, log(result("moves", level=level, line=9)))
    assert [entry["level"] for entry in loopledger.audit(ledger)] == entries


def test_a_rewritten_log_keeps_what_vanished_and_does_not_double_what_moved(ledger, tmp_path):
    imported(ledger, tmp_path, log(result("gone", level="error"), result("moves", line=5)))
    status = imported(ledger, tmp_path, log(result("moves", line=9)))
    assert status["active"] == {"P0": 0, "P1": 1, "P2": 1}
    assert "source_rewritten" in {entry["code"] for entry in loopledger.audit(ledger)}


def test_real_scanners(sh):
    write_tree(sh.folder, {"shop/run.py": "import os\n\nprint(eval(input()))\n"})
    (sh.folder / "out").mkdir()
    for command in (
        "ruff check --isolated --no-cache --select F,S --output-format sarif -o out/ruff.json shop",
        "bandit -q -r shop -f sarif -o out/bandit.json",
    ):
        program, *arguments = command.split()
        subprocess.run([BIN / program, *arguments], cwd=sh.folder, capture_output=True)
    sh.run("import", "out")
    found = {(f["rule"], f["file"], f["line"]) for f in sh.json("findings")}
    assert found == {
        ("F401", "shop/run.py", 1),
        ("S307", "shop/run.py", 3),
        ("B307", "shop/run.py", 3),
    }


_KEYS = ["message", "text", "arguments", "level", "properties", "security-severity", "ruleIndex"]
_KEYS += ["rule", "index", "toolComponent", "locations", "physicalLocation", "region", "startLine"]
_VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYS), inner),
    max_leaves=8,
)


@given(st.lists(_VALUES, max_size=3))
def test_every_result_is_a_finding_or_is_named(results):
    found = scan(log(*results))
    assert len(found.findings) + len(found.problems) == len(results)


def finding(title="Token is logged", **more):
    return Finding(
        **{"id": "f", "severity": "P1", "title": title, "file": "a.py", "line": 9} | more
    )


def results_of(*findings, root=""):
    return sarif_log({"r": findings}, root)["runs"][0]["results"]


def test_severities_survive_a_round_trip():
    findings = [finding(f"Defect {s}", severity=s) for s in ("P0", "P1", "P2")]
    back = scan(sarif_log({"r": findings})).findings
    assert [(f.title, f.severity, f.file, f.line) for f in back] == [
        (f.title, f.severity, f.file, f.line) for f in findings
    ]


def test_fingerprints_outlive_a_shift_and_tell_twins_apart():
    (before,) = results_of(finding())
    after, twin = results_of(finding(line=30, severity="P0"), finding(line=40))
    assert before["partialFingerprints"] == after["partialFingerprints"]
    assert twin["partialFingerprints"] != after["partialFingerprints"]


def test_only_active_findings_are_written_and_addresses_are_relative():
    (written,) = results_of(
        finding(status="dismissed"),
        finding(status="resolved"),
        finding(file="/src/my shop/a.py"),
        root="/src",
    )
    assert (
        written["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "my%20shop/a.py"
    )


def test_every_rule_has_descriptions_and_help():
    (rule,) = sarif_log({"r": [finding(file=None, line=None)]})["runs"][0]["tool"]["driver"][
        "rules"
    ]
    assert all(rule[part]["text"] for part in ("shortDescription", "fullDescription", "help"))


@pytest.mark.parametrize("title", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "＝1"])
def test_no_cell_is_a_formula(title):
    (row,) = csv.DictReader(io.StringIO(findings_csv({"=run": [finding(title, file="-a.py")]})))
    assert (row["run"], row["title"], row["file"]) == ("'=run", f"'{title.strip()}", "'-a.py")


@pytest.mark.parametrize(
    ("root", "file"),
    [
        ({}, "src/db.py"),
        ({"uri": "file:///"}, "src/db.py"),
        ({"uri": "file:///ci/"}, "src/db.py"),
        ({"uri": "file:///shop/api/"}, "api/src/db.py"),
        ({"uri": "x/", "uriBaseId": "SRC"}, "db.py"),
    ],
)
def test_base_ids_are_followed(root, file):
    one = result()
    one["locations"][0]["physicalLocation"]["artifactLocation"]["uriBaseId"] = "SRC"
    bases = {"ROOT": root, "SRC": {"uri": "src/", "uriBaseId": "ROOT"}}
    assert scan(log(one, originalUriBaseIds=bases), ["/shop"]).findings[0].file == file


def test_overrides_and_global_messages_reach_into_an_extension():
    rule = {"index": 0, "toolComponent": {"index": 0}}
    override = {"descriptor": rule, "configuration": {"level": "error"}}
    document = log(
        result(rule=rule, message={"id": "m", "arguments": ["q"]}),
        rules=[{"id": "own"}],
        invocations=[{"ruleConfigurationOverrides": [override]}],
    )
    pack = {"rules": [{"id": "X"}], "globalMessageStrings": {"m": {"text": "{0} is tainted"}}}
    document["runs"][0]["tool"]["extensions"] = [pack]
    (found,) = scan(document).findings
    assert (found.rule, found.severity, found.title) == ("X", "P1", "q is tainted")


def test_a_form_is_titled_by_its_rule():
    rule = {"id": "V1", "shortDescription": {"text": "Overflow in the decoder"}}
    (found,) = scan(log(result("Package: zip\nVersion: 2", ruleId="V1"), rules=[rule])).findings
    assert (found.title, found.description) == (
        "Overflow in the decoder (Package: zip)",
        "Package: zip\nVersion: 2",
    )


@pytest.mark.parametrize("score", ["3.1", "7.8", "9.9"])
def test_an_export_keeps_the_score_of_a_rule(score):
    rule = {"id": "R", "properties": {"security-severity": score}}
    (run,) = sarif_log({"r": scan(log(result(ruleId="R"), rules=[rule])).findings})["runs"]
    assert run["tool"]["driver"]["rules"][0]["properties"]["security-severity"] == score


def test_an_export_past_the_limit_is_split_worst_first(monkeypatch):
    monkeypatch.setattr("loopledger.projections.sarif._RESULTS_MAX", 2)
    monkeypatch.setattr("loopledger.projections.sarif._RESULTS_SHOWN", 1)
    found = scan(log(result("A"), result("B"), result("C", line=9, level="error"))).findings
    exported = sarif_log({"r": found})
    levels = [[one["level"] for one in run["results"]] for run in exported["runs"]]
    assert levels == [["error", "warning"], ["warning"]]
    assert len(scan(exported).findings) == 3
    assert "3 results" in next(limits_passed(exported, ""))


def test_a_severity_limit_is_recorded_and_can_be_lifted(ledger, tmp_path):
    text = json.dumps(log(result(level="error", properties={"security-severity": "9.8"})))
    path = write_tree(tmp_path, {"a.sarif": text}) / "a.sarif"
    for limit, severity in (("P2", "P2"), (None, "P2"), ("P0", "P0")):
        loopledger.import_paths(ledger, path, max_severity=limit)
        exported = loopledger.export_findings(ledger, "a.sarif", format="sarif")
        assert scan(exported.encode()).findings[0].severity == severity
        codes = {entry["code"] for entry in loopledger.audit(ledger)}
        assert ("severity_capped" in codes) == (severity == "P2")


def told(findings):
    return sorted((one["title"], one["description"], one["recommendation"]) for one in findings)


def exported_again(ledger, tmp_path, run):
    text = loopledger.export_findings(ledger, run, format="sarif")
    loopledger.import_paths(ledger, write_tree(tmp_path, {"b.sarif": text}) / "b.sarif")
    return loopledger.findings(ledger, "b.sarif")


def test_each_result_keeps_its_own_detail_and_fix(ledger, tmp_path):
    rule = {"id": "R1", "shortDescription": {"text": "Taint"}, "help": {"text": "Quote it."}}
    fixes = [{"description": {"text": "Use shlex.quote"}}]
    first = result("Input reaches exec.\nFrom the query.", ruleId="R1", fixes=fixes)
    second = result("Input reaches system.\nFrom the environment.", line=9, ruleId="R1")
    imported(ledger, tmp_path, log(first, second, rules=[rule]))
    assert told(loopledger.findings(ledger, "a.sarif"))[0][2] == "Use shlex.quote\n\nQuote it."
    assert told(exported_again(ledger, tmp_path, "a.sarif")) == [
        ("Input reaches exec.", "From the query.", "Quote it."),
        ("Input reaches system.", "From the environment.", "Quote it."),
    ]


def test_a_reviewers_evidence_and_fix_outlive_an_export(ledger, tmp_path):
    text = "### [High] Invoice ids can be guessed\nThey count up.\n\nFix: Draw them at random.\n"
    loopledger.import_text(ledger, text, name="r")
    assert told(exported_again(ledger, tmp_path, "r")) == told(loopledger.findings(ledger, "r"))


@pytest.mark.parametrize("fixes", [[{"description": None}], ["quote it"], {}])
def test_a_fix_that_cannot_be_read_loses_no_result(fixes):
    assert len(scan(log(result(fixes=fixes))).findings) == 1


def test_the_template_of_a_message_is_no_description_or_fix():
    template, about = {"text": "Undefined name `{name}`"}, "Checks for undefined names."
    rule = {
        "id": "F1",
        "shortDescription": template,
        "help": template,
        "helpUri": "https://a.example",
    }
    rules = [rule | {"fullDescription": {"text": about}}]
    [one] = scan(log(result("Undefined name `x`", ruleId="F1"), rules=rules)).findings
    assert (one.description, one.recommendation) == (about, "https://a.example")
