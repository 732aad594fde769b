"""`loopledger mcp`, through the SDK's own client."""

import asyncio
import json
import subprocess
import sys

import pytest
from mcp import Client, MCPError, StdioServerParameters

import loopledger
from loopledger.cli.mcp_server import build
from tests.support import BIN

REVIEW = {"kind": "review", "run": "shop/r 1", "settings": {"target": "shop"}}
BLOCKER = {"id": "F1", "severity": "P0", "title": "Refund skips a check", "file": "shop/a.py:8"}


def iteration(number, **more):
    return {"type": "iteration", "iteration": number, "status": "complete", **more}


def talk(server, conversation):
    async def connected():
        async with Client(server) as client:
            return await conversation(client)

    return asyncio.run(connected())


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def error_of(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


def test_a_review_goes_from_start_to_convergence_over_stdio(sh):
    run = REVIEW["run"]

    async def review(client):
        settings = {"target": "shop", "dimensions": ["security", "correctness"]}
        step = await call(client, "start", **REVIEW | {"settings": settings})
        while step["next"]["action"] != "stop":
            facts = step["facts"]
            record = iteration(
                facts["iteration"],
                dimensions=[cell["cell"] for cell in facts["uncovered"][:1]],
                findingDetails=[BLOCKER] if facts["iteration"] == 1 else [],
                resolvedFindings=[finding["id"] for finding in facts["open_findings"]],
            )
            await call(client, "append", run=run, records=[record], narrative="Read it all.")
            step = await call(client, "next", run=run)
        assert step["next"]["reason"] == "converged"
        assert (await call(client, "close", run=run))["verdict"] == "PASS"
        resolved = await call(client, "findings", run=run, status="resolved")
        assert [one["title"] for one in resolved["findings"]] == [BLOCKER["title"]]

        listed = json.loads((await client.read_resource("loopledger://runs")).contents[0].text)
        return (await client.read_resource(listed[0]["dashboard"])).contents[0].text

    command = str(BIN / "loopledger")
    dashboard = talk(StdioServerParameters(command=command, args=["mcp"], env=sh.env), review)
    assert "PASS" in dashboard
    status = sh.json("status", run)
    assert (status["state"], status["iterations"], status["verdict"]) == ("closed", 3, "PASS")


def test_errors_say_how_to_mend_the_record_and_a_refused_blocker_is_kept(ledger):
    run = REVIEW["run"]

    async def conversation(client):
        await call(client, "start", **REVIEW | {"settings": {"target": "a", "max_iterations": 1}})
        text = await error_of(client, "append", run=run, records=[{"type": "iteration"}])
        assert "missing required field `iteration`" in text
        assert "`schema` tool" in text
        text = await error_of(client, "append", run=run, records=[iteration(1)], findings=[BLOCKER])
        assert "has no argument 'findings'" in text
        assert "Iteration" in (await call(client, "schema", kind="review"))["$defs"]
        for replayed in (False, True):
            taken = await call(client, "append", run=run, records=[iteration(1)], key="k")
            assert taken["receipt"]["replayed"] is replayed
        late = [iteration(2, findingDetails=[BLOCKER])]
        text = await error_of(client, "append", run=run, records=late)
        assert "refused (over_budget)" in text
        assert "resume --extend" in text
        assert "stale_fence" in await error_of(client, "close", run=run, fence=7)
        assert (await call(client, "next", run=run))["verdict"] == "UNKNOWN"
        assert run in (await call(client, "findings"))["caveats"]

    talk(build(ledger), conversation)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("experiment", {"metric": "ms", "direction": "minimize", "evaluator": "x", "folder": "."}),
        ("experiment", {"metric": "ms", "direction": "minimize", "guard": "x"}),
        ("review", {"target": "shop", "spec_folder": "elsewhere"}),
        ("research", {"topic": "ferries", "executor_model": "--other-flag"}),
    ],
)
def test_start_takes_no_command_and_no_folder(ledger, tmp_path, kind, settings):
    arguments = {"kind": kind, "run": "r", "settings": settings}
    text = talk(build(ledger), lambda client: error_of(client, "start", **arguments))
    assert "can only be set with `loopledger start`" in text
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("research", {"topic": "ferries", "questions": ["When?"]}),
        ("experiment", {"metric": "ms", "direction": "minimize", "target": 3}),
        ("claims", {"question": "Does it run?", "depth": "quick"}),
        ("task", {"requirement": "Export orders", "budget": 20000}),
    ],
)
def test_every_kind_starts_with_a_brief_and_has_a_dashboard(ledger, kind, settings):
    async def conversation(client):
        step = await call(client, "start", kind=kind, run="a/b", settings=settings)
        assert next(iter(settings.values())) in step["facts"].values()
        dashboard = await client.read_resource("loopledger://dashboard/a/b")
        assert dashboard.contents[0].text.startswith(("#", "---"))
        with pytest.raises(MCPError, match="there is no run"):
            await client.read_resource("loopledger://dashboard/other")

    talk(build(ledger), conversation)


def test_calls_at_once_and_then_a_merge(ledger):
    async def lineage(client, run):
        await call(client, "start", **REVIEW | {"run": run})
        await call(client, "append", run=run, records=[iteration(1, findingDetails=[BLOCKER])])

    async def conversation(client):
        await asyncio.gather(*(lineage(client, run) for run in "abc"))
        assert (await call(client, "merge", runs=list("abc"), into="m"))["verdict"] == "FAIL"
        page = await call(client, "findings", limit=1, offset=2)
        assert (page["total"], [one["run"] for one in page["findings"]]) == (3, ["c"])
        return await call(client, "findings", run="m")

    assert talk(build(ledger), conversation)["findings"][0]["lineages"] == list("abc")
    assert loopledger.verify(ledger)["ok"]


def test_without_the_extra_the_error_names_it():
    program = "import sys; sys.modules['mcp'] = None; from loopledger.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "mcp"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install '.[mcp]'" in done.stderr


def test_the_findings_of_research_have_no_severity(ledger):
    loopledger.start(ledger, "research", "r", {"topic": "ferries"})
    told = "## Findings\n- The ferry runs all year\n- It is free in winter\n"
    loopledger.append(ledger, "r", iteration(1, newInfoRatio=1), narrative=told)
    page = talk(build(ledger), lambda client: call(client, "findings", run="r"))
    assert [one["severity"] for one in page["findings"]] == [None, None]


def test_measure_runs_only_what_the_user_fixed(ledger, sh):
    (sh.folder / "work").mkdir()
    start = "start experiment e --metric ms --minimize --folder work --evaluator"
    sh.run(*start.split(), "echo METRIC ms=3")

    async def conversation(client):
        settings = {"metric": "ms", "direction": "minimize"}
        await call(client, "start", kind="experiment", run="typed", settings=settings)
        assert "evaluator" in await error_of(client, "measure", run="typed")
        return await call(client, "measure", run="e")

    assert talk(build(ledger), conversation)["measurement"]["value"] == 3
