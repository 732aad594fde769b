"""A review that is tied to git: what it records, what it leaves alone, and what it speaks for."""

import fcntl
import json
import os
import shutil

import pytest

import loopledger
from loopledger.access.handle import backend
from loopledger.driving.advising import advice
from loopledger.git.repository import Repository
from tests.code.support import CART, FILES, Project, finding, iteration
from tests.support import read_tree


def test_a_retry_is_recognised_after_the_code_has_changed(repo):
    repo.start()
    record, keyed = iteration(1, finding("F1", "cart.py:4")), iteration(2)
    first = loopledger.append(repo.ledger, "r", record)
    second = loopledger.append(repo.ledger, "r", keyed, key="k", expect=first["version"])
    repo.write({"shop/cart.py": ""})
    assert loopledger.append(repo.ledger, "r", record) == first | {"replayed": True}
    assert loopledger.append(repo.ledger, "r", keyed, key="k") == second | {"replayed": True}
    assert repo.status()["version"] == second["version"]
    with pytest.raises(loopledger.BadInput, match="record 2"):
        loopledger.append(repo.ledger, "r", iteration(3), {"type": "iteration"})


def test_nothing_of_the_users_is_touched_or_run(repo):
    hook = f"#!/bin/sh\ntouch {repo.folder}/ran\n"
    repo.write({"shop/new.py": "N = 1\n", "shop/cart.py": CART + "# More\n"})
    for name in ("post-index-change", "reference-transaction", "fsmonitor"):
        repo.write({f".git/hooks/{name}": hook})
        (repo.folder / ".git/hooks" / name).chmod(0o755)
    repo.git("config", "core.fsmonitor", ".git/hooks/fsmonitor")

    def theirs():
        files = read_tree(repo.folder).items()
        return {k: v for k, v in files if not k.startswith((".git/objects", ".loopledger"))}

    before = theirs()
    repo.review(finding("F1", "new.py:1"), finding("F2", "none.py:1"), base="HEAD")
    repo.check()
    assert repo.differs()
    assert repo.status()["code"]["dirty"]
    assert theirs() == before


def test_git_runs_while_the_writers_lock_is_free(repo, monkeypatch):
    repo.start("first")
    git, calls = Repository.running, []

    def watched(self, *arguments, **options):
        descriptor = os.open(repo.folder / ".loopledger", os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        finally:
            os.close(descriptor)
        calls.append(arguments)
        return git(self, *arguments, **options)

    monkeypatch.setattr(Repository, "running", watched)
    repo.review(finding("F1", "cart.py:4"))
    assert repo.places()["F1"][0] == "found"
    assert calls
    with (
        pytest.raises(BlockingIOError),
        backend(repo.ledger).gateway.locked(),
    ):
        watched(None)


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_no_mark_in_the_index_hides_a_change(repo, mark):
    repo.git("update-index", mark, "shop/cart.py")
    repo.write({"shop/cart.py": "HIDDEN = 1\n"})
    repo.review()
    assert "shop/cart.py" in repo.differs()


def test_a_run_speaks_for_the_commit_that_holds_what_it_saw(repo, tmp_path_factory, monkeypatch):
    repo.write({"shop/new.py": "N = 1\n", "shop/__pycache__/new.pyc": "x"})
    repo.review()
    assert "shop/new.py" in repo.differs()
    shutil.rmtree(repo.folder / "shop/__pycache__")
    seen = repo.commit({"tools/build.py": "Outside the target\n"})
    repo.git("gc", "--prune=now")
    assert not repo.differs()
    repo.commit({"shop/new.py": "N = 2\n"})
    repo.check()
    assert repo.differs()
    assert not repo.differs(commit=seen)

    clone = tmp_path_factory.mktemp("clone")
    repo.git("clone", "--depth", "2", f"file://{repo.folder}", str(clone))
    shutil.rmtree(repo.folder / ".git")
    monkeypatch.chdir(clone)
    assert repo.differs()
    assert not repo.differs(commit="HEAD~")
    with pytest.raises(loopledger.BadInput, match="shallow"):
        repo.differs(commit="HEAD~2")
    with pytest.raises(loopledger.BadInput, match="shallow"):
        repo.start("branch", base="origin/release")


def test_a_merge_speaks_for_a_commit_only_if_every_lineage_does(repo, sh):
    repo.review(run="old")
    repo.commit({"shop/cart.py": "NEW = 1\n"})
    repo.review(run="new")
    repo.review(run="untied", target="the shop")
    for other in ("old", "untied"):
        loopledger.merge(repo.ledger, "new", other, into=f"with-{other}")
        assert repo.differs(f"with-{other}").startswith(other)
    loopledger.merge(repo.ledger, "new", into="alone")
    sh.run("status", "alone", "--fail-on", "P1", "--commit", "HEAD")
    assert (
        "old saw" in sh.run("status", "old", "--fail-on", "P1", "--commit", "HEAD", code=1).stderr
    )


def test_a_base_names_what_differs_from_the_merge_base(repo):
    with pytest.raises(loopledger.BadInput, match="nothing to review"):
        repo.start(base="main")
    repo.git("switch", "-c", "work")
    repo.commit({"shop/cart.py": "NEW = 1\n"})
    repo.git("switch", "main")
    repo.commit({"shop/api/util.py": "Only on main\n"})
    repo.git("switch", "work")
    repo.write({"untracked.py": "U = 1\n"})
    loopledger.start(repo.ledger, "review", "r", {"base": "main"})
    facts = advice(loopledger.read(repo.ledger, "r"))["facts"]
    assert facts["changed_files"] == ["shop/cart.py", "untracked.py"]


def test_lineages_are_tied_and_the_ledgers_own_files_are_no_change(repo):
    repo.start(target=".", spec_folder="specs/cart", max_iterations=1)
    answer = f"echo '{json.dumps(iteration(1, finding('F1', 'cart.py:4')))}'"
    team = [loopledger.Executor(answer, label) for label in "ab"]
    loopledger.drive(repo.ledger, "r", *team, out="reports")
    assert repo.places("r/merged") == {"F1": ("found", "shop/cart.py", 4)}
    assert not repo.differs("r/merged")
    (repo.folder / ".loopledger/.gitignore").unlink()
    repo.commit()
    assert {"specs", "reports", ".loopledger"} <= set(
        repo.git("ls-tree", "--name-only", "HEAD").split()
    )
    assert not repo.differs("r/merged")


def test_a_run_started_in_a_subfolder_before_the_first_commit(empty, monkeypatch):
    empty.write(FILES)
    monkeypatch.chdir(empty.folder / "shop")
    assert empty.start(target="api")["code"]["commit"] is None
    with pytest.raises(loopledger.BadInput, match="none yet"):
        empty.start("branch", target="api", base="main")
    monkeypatch.chdir("/")
    empty.append(1, finding("F1", "util.py:1"), finding("F2", "../tools/build.py:1"))
    assert [path for _, path, _ in empty.places().values()] == [
        "shop/api/util.py",
        "tools/build.py",
    ]
    empty.commit()
    assert not empty.differs()


def test_without_git_a_run_says_so_and_loses_nothing(repo, sh, monkeypatch):
    repo.write({"dist/a.js": "x\n"})
    assert "ignored" in repo.start("ignored", target="dist")["untied"]
    repo.start()
    shutil.rmtree(repo.folder / ".git")
    assert "not checked" in repo.append(1, finding("F1", "none.py:1"))["warnings"][0]
    assert repo.places()["F1"][0] == "unchecked"
    assert repo.flags("code_unchecked") == ["warning"]
    assert "Not tied" in sh.run("start", "review", "plain", "--target", "shop").stdout
    assert "Not tied" in sh.run("status", "plain").stdout
    assert repo.status("plain")["code"] is None
    (repo.folder / ".git").mkdir()
    monkeypatch.setenv("PATH", "")
    assert "cannot run git" in repo.start("no-git")["untied"]


def test_a_bundle_does_not_choose_the_repository(repo, tmp_path_factory, monkeypatch):
    repo.review(finding("F1", "cart.py:4"))
    away = tmp_path_factory.mktemp("away")
    verifier = loopledger.keygen("example.org/team", out=away / "key")
    loopledger.export(repo.ledger, "r", key=away / "key", out=away / "r.bundle")
    monkeypatch.chdir(away)
    with loopledger.Ledger(away / ".loopledger") as ledger:
        loopledger.import_paths(ledger, away / "r.bundle", verifiers=[verifier])
        other = Project(away, ledger)
        (run,) = (one.name for one in loopledger.runs(ledger))
        assert other.places() == repo.places()
        for act in (other.check, other.differs):
            with pytest.raises(loopledger.BadInput, match="not in a git work tree"):
                act(run)
        monkeypatch.chdir(repo.folder)
        assert other.check(run) == repo.places()
        assert not other.differs(run)


@pytest.mark.parametrize(("settings", "verdict"), [({}, "PASS"), ({"spec_folder": "spec"}, "FAIL")])
def test_only_a_project_with_a_spec_is_traced_to_it(repo, settings, verdict):
    repo.start(dimensions=["traceability"], **settings)
    for number in (1, 2):
        repo.append(number, dimensions=["traceability"])
    assert loopledger.close(repo.ledger, "r")["verdict"] == verdict


def test_a_sparse_checkout_a_linked_work_tree_and_a_staged_change(repo, monkeypatch):
    repo.git("worktree", "add", "dist/linked")
    linked = Project(repo.folder / "dist/linked", repo.ledger)
    linked.git("sparse-checkout", "set", "--sparse-index", "tools")
    monkeypatch.chdir(linked.folder)
    linked.review(finding("F1", "cart.py:4"), target=".")
    assert (linked.places()["F1"][0], linked.differs()) == ("found", "")
    linked.write({"shop/cart.py": "OUTSIDE_THE_CONE = 1\n"})
    linked.append(2)
    assert "shop/cart.py" in linked.differs()

    monkeypatch.chdir(repo.folder)
    repo.git("rm", "shop/cart.py")
    assert repo.start("staged")["code"]["dirty"]
