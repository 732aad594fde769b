"""Kinds from other packages: working, missing and broken."""

import json
import re
import subprocess
import sys
from functools import partial

import pytest

import loopledger
from loopledger.cli.mcp_server import build
from loopledger.projections.snapshots import SNAPSHOT_EVERY
from tests.kinds.support import EXAMPLE, install, install_example, install_project, score
from tests.mcp_server.test_server import call, error_of, talk
from tests.support import FIXTURES, ROOT, jsonl, write_tree

SWEEP = (EXAMPLE / "eval_sweep.py").read_text("utf-8")
MANY = [score(str(number)) for number in range(SNAPSHOT_EVERY)]


@pytest.fixture
def site(tmp_path):
    return install_example(tmp_path / "site")


@pytest.fixture
def run(sh, site):
    """The command, with the packages of `site`."""
    return partial(sh.run, env={"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"})


def status_of(run, name="s"):
    return json.loads(run("status", name, "--json").stdout)


def edit(site, old, new):
    assert old in SWEEP
    (site / "eval_sweep.py").write_text(SWEEP.replace(old, new))


def with_settings(fields):
    settings = f"class Settings(msgspec.Struct, rename='camel'):\n    {fields}\nKIND ="
    return SWEEP.replace("KIND =", settings).replace("decide=decide", "settings=Settings")


def test_the_example_counts_and_refuses_a_second_score(run):
    run("start", "sweep", "s")
    run("append", "s", stdin=jsonl(score("a"), score("b", False)))
    assert "scored_twice" in run("append", "s", stdin=jsonl(score("b")), code=3).stderr
    assert (status_of(run)["passed"], status_of(run)["failed"]) == (1, 1)
    assert "passed 1, failed 1" in run("runs").stdout
    assert "cannot be driven" in run("drive", "s", "--executor", "true", code=2).stderr


def test_the_manual_builds_a_kind(sh, tmp_path):
    page = (ROOT / "docs/extending.md").read_text("utf-8")
    blocks = partial(re.findall, string=page, flags=re.DOTALL | re.MULTILINE)
    (pyproject,), (session,) = blocks(r"^```toml\n(.*?)^```"), blocks(r"^```console\n(.*?)^```")
    source, reducer = blocks(r"^```python\n(.*?)^```")
    env = sh.env | {"PYTHONPATH": str(install_project(tmp_path / "site", pyproject, source))}

    def printed(*command):
        done = subprocess.run(command, cwd=sh.folder, env=env, capture_output=True, text=True)
        return done.stdout + done.stderr

    for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        assert re.fullmatch(re.escape(shown).replace(r"\.\.\.", ".*"), printed("sh", "-c", command))
    assert printed(sys.executable, "-c", reducer) == "{'night': 1} at event 7\n"


def test_without_its_package_a_run_is_listed_and_disturbs_nothing(sh, run):
    run("start", "sweep", "s")
    run("append", "s", stdin=jsonl(*MANY))
    sh.run("import", FIXTURES / "reviews/cart-api", "--name", "r")
    assert {one["run"]: one["kind"] for one in sh.json("runs")} == {"r": "review", "s": "sweep"}
    assert [entry["code"] for entry in sh.json("audit", "s")] == ["kind_unknown"]
    sh.run("status", "s", "--fail-on", "P0", code=1)
    sh.run("merge", "r", "s", "--into", "m", code=2)
    sh.run("report", "--out", "report")
    assert "no kind 'sweep'" in sh.run("append", "s", stdin=jsonl(score("x")), code=2).stderr
    sh.run("close", "s", code=2)
    sh.run("append", "s", stdin=jsonl(*[{"type": "note", "text": "seen"}] * SNAPSHOT_EVERY))
    sh.run("retract", "s", "--reason", "not ours")
    run("append", "s", stdin=jsonl(score("0")), code=3)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit('too old')", "too old"),
        ("KIND = 3", "not a loopledger.Kind"),
        (SWEEP, "not a loopledger.Kind of that name"),
        (SWEEP.replace(', tag="score"', ""), "with a `tag`"),
        (with_settings("limit: 'Missing'"), "Missing"),
        (SWEEP.replace("decide=decide", "settings=dict"), "must be a msgspec.Struct"),
    ],
)
def test_a_package_that_fails_to_load_is_named_and_the_others_work(run, site, source, cause):
    install(site, "faulty", source, bad="faulty:KIND")
    said = run("start", "bad", "b", code=2).stderr
    assert "'bad' of faulty failed to load" in said
    assert cause in said
    assert "faulty failed to load" in run("import", FIXTURES / "scanners").stderr
    assert "Not available" in run("start", "--help").stdout
    run("start", "sweep", "s")


def test_a_package_cannot_take_a_built_in_name(run, site):
    install(site, "usurper", SWEEP.replace('"sweep"', '"review"'), review="usurper:KIND")
    assert "another kind has that name" in run("import", FIXTURES / "scanners").stderr
    assert "findingDetails" in run("schema", "review").stdout


def test_a_fault_in_its_code_records_nothing_and_stops_no_listing(run, site):
    run("start", "sweep", "s")
    run("append", "s", stdin=jsonl(score("a")))
    edit(site, "    return tally", "    return tally if score.case == 'a' else None")
    assert "returned None" in run("append", "s", stdin=jsonl(score("b")), code=2).stderr
    assert status_of(run)["version"] == 2
    edit(site, "    case: str", "    case: int")
    assert "kind_failed" in run("audit").stdout
    run("status", "s", "--fail-on", "P0", code=1)
    run("restart", "s")
    run("append", "s", stdin=jsonl(score(1)))
    assert status_of(run)["cases"] == {"1": True}


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("tally.passed = 10**400", "passed 1000"),
        ("tally.passed = 10**5000", "kind_failed"),
        ("tally.cases[chr(0xD800)] = True", "kind_failed"),
        ("raise SystemExit(0)", "kind_failed"),
    ],
)
def test_no_state_stops_a_listing_or_passes_a_gate(run, site, line, shown):
    run("start", "sweep", "s")
    run("append", "s", stdin=jsonl(score("a")))
    edit(site, "    return tally", f"    {line}\n    return tally")
    assert shown in run("runs").stdout + run("audit").stdout
    run("report", "--out", "report")
    run("status", "s", "--fail-on", "P0", code=1 if shown == "kind_failed" else 2)


def test_a_state_that_cannot_be_cached_does_not_fail_an_append(run, site):
    edit(site, "    failed: int", "    failed: 'Missing'")
    run("start", "sweep", "s")
    run("append", "s", stdin=jsonl(*MANY))


def test_a_setting_may_have_the_name_of_an_option(run, site):
    (site / "eval_sweep.py").write_text(with_settings("key: str"))
    run("start", "sweep", "s", "--setting-key", "id", "--key", "retry")
    assert status_of(run)["settings"] == {"key": "id"}


def test_a_snapshot_is_keyed_by_the_code_of_the_kind(run, site, tmp_path):
    run("start", "sweep", "s")
    run("append", "s", stdin=jsonl(*MANY))
    assert list(tmp_path.glob(".loopledger/cache/*.state"))
    edit(site, "cases[score.case] =", "cases['case ' + score.case] =")
    run("append", "s", stdin=jsonl(score("case 1")), code=3)


def test_a_state_that_json_would_change_is_not_snapshotted(run, site):
    source = SWEEP.replace("dict[str, bool]", "dict").replace("case: str", "case: int")
    (site / "eval_sweep.py").write_text(source)
    run("start", "sweep", "s")
    run("append", "s", stdin=jsonl(*map(score, range(SNAPSHOT_EVERY))))
    run("append", "s", stdin=jsonl(score(1)), code=3)


def test_a_kind_may_have_only_a_format(sh, run, site):
    source = (
        "import loopledger\n"
        "read = lambda text: {'total': sum(map(int, text.split()))}\n"
        "KIND = loopledger.Kind('sum', formats=[loopledger.Format('*.sum', read)])\n"
    )
    install(site, "sums", source, sum="sums:KIND")
    run("import", write_tree(sh.folder / "in", {"a.SUM": "\ufeff1\r\n2\r\n", "b.sum": "x"}))
    assert status_of(run, "a.SUM")["total"] == 3
    assert "invalid literal" in run("audit", "b.sum").stdout
    assert "cannot be started" in run("start", "sum", "s", code=2).stderr
    assert {(one["kind"], one["next"]["reason"]) for one in sh.json("runs")} == {
        ("sum", "kind_unknown")
    }


@pytest.mark.usefixtures("sweep_installed")
def test_an_agent_runs_it_over_mcp(ledger):
    async def sweep(client):
        await call(client, "start", kind="sweep", run="s", settings={})
        assert (await call(client, "append", run="s", records=[score("a")]))["passed"] == 1
        assert "scored_twice" in await error_of(client, "append", run="s", records=[score("a")])
        return await call(client, "next", run="s")

    assert talk(build(ledger), sweep)["next"]["action"] == "continue"


def test_a_kind_needs_rules_or_a_format():
    with pytest.raises(ValueError, match="rules or a format"):
        loopledger.Kind("empty")


def test_an_agent_gives_a_setting_by_its_json_name(site):
    (site / "eval_sweep.py").write_text(with_settings("max_cases: int"))
    code = (
        "import sys, loopledger\n"
        "from loopledger.driving.advising import start_plain\n"
        "start_plain(loopledger.Ledger(sys.argv[1]), 'sweep', 's', {'maxCases': 2}, None)"
    )
    subprocess.run([sys.executable, "-c", code, site / "ledger"], cwd=site, check=True)
