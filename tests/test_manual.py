"""The manual runs, and names all that exists."""

import ast
import re
import shutil
import subprocess
import sys

import pytest

import loopledger
from loopledger.cli.main import group
from loopledger.ledger import events
from tests.support import FIXTURES, ROOT, write_tree

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / name).read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)


@pytest.fixture
def execute(sh):
    shutil.copytree(FIXTURES, sh.folder / "fixtures")

    def run(*command, folder="."):
        done = subprocess.run(
            command,
            cwd=sh.folder / folder,
            env=sh.env | {"LOOPLEDGER": str(sh.folder / folder / ".loopledger")},
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def follow(name, execute, folder="."):
    """Runs a page's commands. What a `console` block shows must be printed; `...` is any lines."""
    printed = []
    for language, text in re.findall(r"^```(sh|console)\n(.*?)^```", page(name), re.S | re.M):
        if language == "sh":
            printed.append(execute("sh", "-ec", text, folder=folder))
            continue
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            printed.append(execute("sh", "-c", command, folder=folder))
            pattern = ".*".join(map(re.escape, shown.split("...\n")))
            assert re.fullmatch(pattern, printed[-1], re.DOTALL), printed[-1]
    return printed


def test_the_readme_shows_real_output(execute):
    execute("sh", ROOT / "scripts/sample_repo.sh", "shop")
    assert follow("README.md", execute, "shop")[-1].endswith("exit 1\n")


def test_the_guide_to_gating_shuts_the_gate_and_opens_it(execute):
    execute("sh", ROOT / "scripts/sample_repo.sh", "shop")
    before, after = follow("docs/guide-gate.md", execute, "shop")
    assert before.endswith("gate shut\n")
    assert "Verdict PASS" in after


def test_the_guide_to_optimising_ends_with_the_winner_committed(execute, sh, monkeypatch):
    agent = """#!/bin/sh
    echo x >> ../tries; sed -n "$(wc -l < ../tries)p" ../ideas > src/cost
    echo '{"type":"change","description":"an idea"}'
    """
    files = {"bench.sh": "echo METRIC ms=$(cat src/cost)", "test.sh": "! grep -qx 1 src/cost"}
    project = {f"project/{name}": text for name, text in (files | {"src/cost": "90\n"}).items()}
    write_tree(sh.folder, project | {"ideas": "70\n80\n1\n35\n", "bin/claude": agent})
    (sh.folder / "bin/claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(sh.folder / "bin"), prepend=":")
    setup = "git init; git config user.name a; git config user.email a@b; git add .; git commit -ma"
    execute("sh", "-ec", setup, folder="project")
    _, _, morning, taken, again = follow("docs/guide-optimise.md", execute, "project")
    assert "probably real" in morning
    assert "-90\n+35\n" in taken
    assert "morning: keep (ms 35" in again
    assert "+80" in (sh.folder / "project/loopledger-reports/night/research_log.md").read_text()


def test_the_guide_to_auditing_runs(execute):
    assert "Verified" in follow("docs/guide-audit.md", execute)[-1]


def test_the_python_page_runs(execute):
    assert "FAIL" in execute(sys.executable, "-c", "".join(blocks("docs/python.md", "python")))


def test_the_demo_runs_twice(execute):
    for _ in range(2):
        printed = execute("sh", ROOT / "scripts/demo.sh", "demo")
        assert "shop/auth.py:42     file_missing" in printed
        assert "exit 1" in printed
        assert "the run says CONDITIONAL, but it is FAIL" in printed
        assert printed.rstrip().endswith("demo/report/index.html")


def test_the_api_its_stub_and_its_page_agree():
    stub = ast.parse(page("loopledger/__init__.pyi"))
    homes = {alias.name: node.module for node in stub.body for alias in node.names}
    assert homes == {name: getattr(loopledger, name).__module__ for name in loopledger.__all__}
    first_cells = re.findall(r"^\| (.*?) \|", page("docs/python.md"), re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", "".join(first_cells))) == set(homes)
    assert [name for name in homes if not getattr(loopledger, name).__doc__] == []


def test_every_command_is_in_the_manual():
    first_cells = re.findall(r"^\| (.*?) \|", page("docs/commands.md"), re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", "".join(first_cells))) == set(group.list_commands(None))


def test_every_shared_event_type_is_specified():
    types = [value for name, value in vars(events).items() if name.isupper()]
    assert [name for name in types if f"`{name}`" not in page("docs/format.md")] == []


def test_the_readme_lists_every_page():
    assert [path.name for path in PAGES[1:] if f"(docs/{path.name})" not in page("README.md")] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", path.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
