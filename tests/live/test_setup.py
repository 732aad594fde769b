import json
import os
import pty
import subprocess

import pytest

import loopledger
from loopledger.recording.setup import resolve_setup
from loopledger.reducers.review.checklists import BUILT_IN
from tests.support import BIN

HEADING = "PRE-BOUND SETUP ANSWERS:\n"
PROMPT = f"""Review the checkout, and be brief.

{HEADING}  # Fixed by the release script.
  review_target: src/C#/checkout  # trailing comment
  maxIterations: 4
  executor_model: "model #2"

  resource_map_emit: False
  execution_mode: interactive
  spec_folder:
  colour: blue

Then report:
  - what you found
"""


@pytest.fixture
def file(tmp_path):
    def write(content, name="given.md"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("saved", [PROMPT, "\ufeff" + PROMPT.replace("\n", "\r\n")])
def test_a_block_inside_a_prompt(file, saved):
    setup = resolve_setup("review", {}, answers=file(saved))
    assert setup.settings == {
        "target": "src/C#/checkout",
        "max_iterations": 4,
        "executor_model": "model #2",
        "resource_map_emit": False,
        "execution_mode": "INTERACTIVE",
    }
    (warning,) = setup.warnings
    assert "line 12" in warning
    assert "colour" in warning


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADING + "  review_target shop\n", "line 2: expected `key: value`"),
        (HEADING + "  review_target: a\n    maxIterations: 3\n", "line 3: expected"),
        (HEADING + "  review_target: a\n\tmaxIterations: 3\n", "line 3: expected"),
        (HEADING + "  review_target: a\nmaxIterations: 3\n", "line 3: expected"),
        (HEADING + "  review_target: a\n\n  maxIterations=3\n", "line 4: expected"),
        (HEADING + "  review_target: a\n  review_target: b\n", "line 3: .* already given"),
        (HEADING + "  review_target: a\n\n" + HEADING, "line 4: a second"),
        (HEADING + "  review_target: a\n  maxIterations: many\n", r"line 3 \(maxIterations\)"),
        (HEADING + "  review_target: a\n  convergenceThreshold: nan\n", "line 3"),
        ("review_target: a\n", "has no line that reads"),
        ((HEADING + "  review_target: a\n").encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_block_names_its_line(file, text, message):
    with pytest.raises(loopledger.BadInput, match=message):
        resolve_setup("review", {}, answers=file(text))


def test_precedence_is_recorded(sh, file):
    config = {
        "reviewTarget": "from-config",
        "maxIterations": 9,
        "convergenceThreshold": 0.2,
        "executor": {"kind": "codex", "timeoutSeconds": 60},
    }
    done = sh.run(
        *("start", "review", "r", "--target", "from-flag", "--max-iterations", 5),
        *("--answers", file(HEADING + "  review_target: from-answers\n")),
        *("--config", file(json.dumps(config), "config.json")),
        *("--stride", "login", "refund", "--checklist", "CLI tool"),
    )
    assert "--target is overridden" in done.stderr
    status = sh.json("status", "r")
    names = ("target", "max_iterations", "convergence", "executor_timeout", "stuck_threshold")
    assert [(status["settings"][name], status["origins"][name]) for name in names] == [
        ("from-answers", "answers"),
        (5, "flag"),
        (0.2, "config"),
        (60, "config"),
        (2, "default"),
    ]
    assert status["coverage"]["cells"] == 4 + 12 + len(BUILT_IN["cli-tool"])


@pytest.mark.parametrize(
    ("name", "text"), [("c.yaml", "topic: caching\n"), ("c.toml", 'topic = "caching"\n')]
)
def test_other_config_formats(file, name, text):
    assert resolve_setup("research", {}, config=file(text, name)).settings == {"topic": "caching"}


@pytest.mark.parametrize("name", ["c.json", "c.yaml", "c.toml"])
def test_a_broken_config_is_named(file, name):
    with pytest.raises(loopledger.BadInput, match=name):
        resolve_setup("research", {}, config=file("[1, {", name))


def test_without_a_terminal_every_unresolved_field_is_listed(sh):
    done = sh.run("start", "research", "r", "--convergence", 3, stdin="caching\n", code=2)
    for part in ("--convergence", "research_topic is missing", "--topic", "--answers", "--config"):
        assert part in done.stderr
    assert not sh.location.exists()


def test_a_terminal_is_asked_for_the_missing_field_alone(sh):
    ours, theirs = pty.openpty()
    command = [BIN / "loopledger", "start", "research", "r", "--max-iterations", "3", "--json"]
    os.write(ours, b"HTTP caching\n")
    done = subprocess.run(
        command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, env=sh.env, timeout=60
    )
    shown = b""
    while b"Topic: " not in shown and done.returncode == 0:
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert json.loads(done.stdout)["fence"] == 1
    assert shown.count(b":") == 1
    status = sh.json("status", "r")
    assert (status["topic"], status["origins"]["topic"]) == ("HTTP caching", "prompt")


def review(**flags):
    return resolve_setup("review", {"target": "shop", **flags}).settings


def test_checklists(file):
    assert len(BUILT_IN) == 9
    assert review(checklist="REST API")["checklist"] == BUILT_IN["rest-api"]
    listed = file("# Release\n\nBefore tagging:\n- [x] Changelog is written\n2. Tests pass\n")
    assert review(checklist=listed)["checklist"] == {
        "changelog-is-written": "Changelog is written",
        "tests-pass": "Tests pass",
    }
    twins = file("one two three four five six\none two three four five seven\n")
    assert len(review(checklist=twins)["checklist"]) == 2
    with pytest.raises(loopledger.BadInput, match="neither a file nor one of library"):
        review(checklist="libary")


def test_resource_maps(file, tmp_path):
    table = "| Path | Note |\n|---|---|\n| `shop/my cart.py` | new |\n| Makefile | |\n"
    file(table + "\n- shop/tax.py is old\n- Some prose here\n", "resource-map.md")
    paths = ["shop/my cart.py", "Makefile", "shop/tax.py"]
    assert review(spec_folder=tmp_path)["resource_map"] == paths
    assert review(resource_map=file("a.py\n\nb.py\n"))["resource_map"] == ("a.py", "b.py")


def test_a_review_needs_something_to_cover(ledger):
    assert review(dimensions=("Security, speed",))["dimensions"] == ("security", "speed")
    with pytest.raises(loopledger.BadInput, match="nothing to cover"):
        loopledger.start(ledger, "review", "r", review(dimensions=("none",)))


def test_a_malformed_line_after_a_blank_does_not_swallow_the_settings_below(file):
    block = f"{HEADING}  review_target: shop\n\n  max iterations 3\n  spec_folder: specs\n"
    with pytest.raises(loopledger.BadInput, match="line 4"):
        resolve_setup("review", {}, answers=file(block))


def test_convergence_that_is_off_stays_off_whatever_the_order_of_keys(file):
    config = {"antiConvergence": {"convergenceMode": "off"}, "stopPolicy": "convergence"}
    setup = resolve_setup("review", {"target": "shop"}, config=file(json.dumps(config), "c.json"))
    assert setup.settings["stop_policy"] == "max-iterations"


@pytest.mark.parametrize(
    ("budget", "sensitive", "warned"), [(1, False, 1), (2, False, 0), (2, True, 1), (3, True, 0)]
)
def test_a_budget_too_small_to_pass_warns(budget, sensitive, warned):
    flags = {"target": "shop", "max_iterations": budget, "security_sensitive": sensitive}
    assert len(resolve_setup("review", flags).warnings) == warned
