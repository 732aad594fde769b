"""Measuring and undoing lose nobody's work, in any repository."""

import os
import shutil
import subprocess

import pytest

import loopledger
from loopledger import BadInput, measure
from tests.experiment.test_measure import begin, git, repository
from tests.support import Shell, read_tree, write_tree

FILES = {"bench.sh": "echo METRIC ms=$(cat src/cost)\n", "src/cost": "10\n"}


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "repo", FILES)


def baseline(ledger, repo, write=("src",)):
    begin(ledger, repo, "sh bench.sh", write=write, confirm_runs=0)
    measure(ledger, "e")


def attempt(ledger, repo, cost=99):
    (repo / "src/cost").write_text(f"{cost}\n")
    return measure(ledger, "e", undo=True)


def on_disk(folder):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path: (path.lstat().st_mode, content(path)) for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "how", ["worktree", "nested worktree", "clone", "copy", "copy without git"]
)
def test_another_checkout_is_refused(ledger, repo, tmp_path, monkeypatch, how):
    (repo / "draft").write_text("uncommitted")
    baseline(ledger, repo)
    other = repo / "trees/other" if "nested" in how else tmp_path / "other"
    if "copy" in how:
        shutil.copytree(
            repo, other, ignore=shutil.ignore_patterns(".git") if "git" in how else None
        )
    else:
        git(repo, *(("clone", ".") if how == "clone" else ("worktree", "add")), other)
    (repo / "src/cost").write_text("99\n")
    monkeypatch.chdir(other / "src")
    with pytest.raises(BadInput, match=f"belongs to {repo}"):
        measure(ledger, "e", undo=True)
    with pytest.raises(BadInput, match="belongs to"):
        loopledger.drive(ledger, "e", "echo 1 > src/cost")
    assert (repo / "src/cost").read_text() == "99\n"
    monkeypatch.chdir(repo / "src")
    assert measure(ledger, "e", undo=True)["undone"] == ["src/cost"]


def test_a_ledger_that_was_copied_or_moved_with_its_project(repo, tmp_path):
    with loopledger.Ledger(repo / ".loopledger") as ledger:
        baseline(ledger, repo)
    shutil.copytree(repo, tmp_path / "copy")
    with loopledger.Ledger(tmp_path / "copy/.loopledger") as copied:
        with pytest.raises(BadInput, match="another copy"):
            measure(copied, "e")
        repo.rename(tmp_path / "moved")
        with pytest.raises(BadInput, match=f"{repo} is gone"):
            measure(copied, "e")


def test_the_variables_of_a_hook_lead_git_nowhere_else(ledger, repo, tmp_path, monkeypatch):
    baseline(ledger, repo)
    other = repository(tmp_path / "other", {"src/cost": "mine"})
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(other))
    assert attempt(ledger, repo)["undone"] == ["src/cost"]
    assert (other / "src/cost").read_text() == "mine"


def test_undo_restores_bytes_permissions_and_links(ledger, repo):
    git(repo, "config", "filter.strip.clean", "grep -v output")
    git(repo, "config", "core.fileMode", "false")
    git(repo, "config", "core.safecrlf", "true")
    odd = os.fsdecode(b'src/a "b"\\\n\xff')
    files = {"src/dos": "a\r\nb\r\n", "src/ends": "a\r\n", "src/book": "cell\noutput 1\n", odd: "1"}
    files |= {"src/key": "k", "src/run": "", "src/file": "", "src/folder/a": ""}
    write_tree(repo, files | {".gitattributes": "* text=auto\nbook filter=strip\n"})
    src = repo / "src"
    (src / "key").chmod(0o600)
    (src / "run").chmod(0o750)
    (src / "link").symlink_to("../bench.sh")
    baseline(ledger, repo)
    before = on_disk(src)
    for name in ("key", "link", "file", "folder/a"):
        (src / name).unlink()
    (src / "folder").rmdir()
    (src / "folder").symlink_to("..")
    (src / "run").chmod(0o644)
    edits = {"dos": "c\r\n", "ends": "a\n", "book": "cell\noutput 2\n", "link": "", "file/in/a": ""}
    write_tree(src, edits | {"new/deep/file": "mine\r\n", odd[4:]: "2"})
    result = attempt(ledger, repo)
    assert on_disk(src) == before
    git(repo, "gc", "--prune=now")
    git(repo, "fsck", "--strict")
    held = ["git", "show", f"{result['undone_ref']}:src/new/deep/file"]
    assert subprocess.check_output(held, cwd=repo) == b"mine\r\n"


def test_an_ignored_file_in_the_way_stops_the_undo(ledger, repo):
    write_tree(repo, {".gitignore": "*.db\n", "src/store": ""})
    baseline(ledger, repo)
    (repo / "src/store").unlink()
    write_tree(repo, {"src/store/mine.db": "precious"})
    with pytest.raises(BadInput, match=r"mine\.db is in the way"):
        attempt(ledger, repo)
    assert read_tree(repo / "src") == {"cost": b"99\n", "store/mine.db": b"precious"}


@pytest.mark.parametrize(
    ("pattern", "why"),
    [
        ("lib/sub", "submodule"),
        ("lib/sub/a.py", "submodule"),
        ("lib", "submodule"),
        ("**/*.py", "submodule"),
        ("nested/a", "another repository"),
        ("link/cost", "symbolic link"),
        ("local.cfg", "ignored"),
    ],
)
def test_a_write_set_that_cannot_be_undone(ledger, repo, tmp_path, pattern, why):
    library = repository(tmp_path / "library", {"a.py": ""})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", library, "lib/sub")
    write_tree(repo, {".gitignore": "*.cfg\n", "local.cfg": "", "nested/a": ""})
    git(repo / "nested", "init")
    (repo / "link").symlink_to("src")
    receipt = begin(ledger, repo, "sh bench.sh", write=["src", pattern], files=["bench.sh"])
    assert why in receipt["warnings"][0]
    measure(ledger, "e")
    with pytest.raises(BadInput, match=why):
        attempt(ledger, repo)
    assert loopledger.read(ledger, "e").status()["rows"] == 1


def test_a_nested_repository_is_left_alone(ledger, repo):
    git(write_tree(repo / "src/empty", {"a": "1"}), "init")
    receipt = begin(ledger, repo, "sh bench.sh", write=["."], files=["bench.sh"])
    assert "src/empty are neither seen nor undone" in receipt["warnings"][0]
    measure(ledger, "e")
    repository(repo / "src/later", {"a": "2"})
    assert attempt(ledger, repo)["undone"] == ["src/cost"]
    assert [(repo / f"src/{name}/a").read_text() for name in ("empty", "later")] == ["1", "2"]


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout(ledger, tmp_path, index):
    repo = repository(tmp_path / "repo", FILES | {"far/a": "1", "docs/a": "2"})
    git(repo, "sparse-checkout", "set", index, "src")
    write_tree(repo, {"notes/mine": "untracked"})
    baseline(ledger, repo, ["src", "far"])
    assert attempt(ledger, repo)["undone"] == ["src/cost"]
    assert not (repo / "far").exists()
    assert attempt(ledger, repo, 5)["outcome"] == "keep"
    ref = loopledger.read(ledger, "e").status()["winner"]["ref"]
    assert git(repo, "diff", "--name-only", "HEAD", ref).split() == ["notes/mine", "src/cost"]


def test_the_report_says_how_to_get_the_winner(ledger, repo, tmp_path):
    baseline(ledger, repo, ["src/*", "never made"])
    write_tree(repo, {"src/new": "helper"})
    attempt(ledger, repo, 5)
    best = read_tree(repo / "src")
    git(repo, "reset", "--hard")
    git(repo, "clean", "-f")
    git(repo, "gc", "--prune=now")
    loopledger.rebuild(ledger, out=tmp_path / "out")
    lines = (tmp_path / "out/e/final_report.md").read_text().splitlines()
    [command] = [line.strip() for line in lines if line.strip().startswith("git restore")]
    subprocess.run(command, shell=True, cwd=repo, check=True)
    assert read_tree(repo / "src") == best


def test_start_warns_of_tests_that_are_open_to_edits(repo):
    sh = Shell(repo)
    options = ("--metric", "ms", "--minimize", "--evaluator", "sh bench.sh", "--guard", "pytest")
    assert "open to edits" in sh.run("start", "experiment", "a", *options).stderr
    assert not sh.run("start", "experiment", "b", *options, "--write", "src").stderr


def test_start_warns_of_scripts_and_tests_in_the_write_set(ledger, tmp_path):
    files = dict.fromkeys(("bench.sh", "src/latest.py", "src/test_sort.py"), "")
    repo = repository(tmp_path / "wide", files)
    settings = {"metric": "ms", "direction": "minimize", "evaluator": "sh bench.sh", "guard": "tox"}

    def warned(run, **how):
        receipt = loopledger.start_experiment(ledger, run, settings, folder=repo, **how)
        return receipt.get("warnings", [])

    script, tests = warned("a", write_set=["."])
    assert script.startswith("bench.sh lies in the write set")
    assert tests.startswith("with src/test_sort.py in the write set")
    assert warned("b", write_set=["."], evaluator_files=["bench.sh", "src/test_*"]) == []
    assert warned("c", write_set=["bench.sh", "src/latest.py"]) == []


def test_the_winner_is_restored_in_the_runs_folder_from_any_other(ledger, tmp_path):
    files = {"src/v": "other\n", "lib/src/v": "9\n", "lib/bench.sh": "echo METRIC ms=$(cat src/v)"}
    repo = repository(tmp_path / "two", files)
    settings = {"metric": "ms", "direction": "minimize", "evaluator": "sh bench.sh"}
    loopledger.start_experiment(ledger, "e", settings, folder=repo / "lib", write_set=["src"])
    for value in "957":
        (repo / "lib/src/v").write_text(value)
        loopledger.measure(ledger, "e")
    (repo / "src/v").write_text("mine")
    command = loopledger.read(ledger, "e").status()["winner"]["apply"]
    subprocess.run(["sh", "-c", command], cwd=repo, check=True)
    assert [(repo / path).read_text() for path in ("src/v", "lib/src/v")] == ["mine", "5"]
