"""The work tree's snapshot, held against what `git add --all` makes of the same folder."""

import os
import shutil
import subprocess
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from loopledger.git.repository import Repository
from loopledger.git.trees import Tree
from loopledger.reducers.code.model import Checkout
from tests.code.support import FILES, Project

NAMES = ["a", "a/b", "a/b/c", "dist/x", "own/db", "m.pyc", "-n", "s p\nq*", os.fsdecode(b"\xff")]
THINGS = ["nothing", "file", "edited", "script", "link", "repository", "repository without commit"]
STEPS = st.tuples(st.sampled_from(NAMES), st.sampled_from(THINGS))
LEFT_OUT = (":(exclude)own", ":(exclude)*.pyc")


def put(top, name, thing):
    path = top / name
    for place in (*reversed(path.parents), path):
        if top in place.parents and (place.is_symlink() or place.is_file()):
            place.unlink()
    shutil.rmtree(path, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    if thing == "link":
        path.symlink_to("elsewhere")
    elif thing.startswith("repository"):
        path.mkdir()
        nested = Project(path, None)
        nested.git("init")
        if thing == "repository":
            nested.commit({"inner": name.encode(errors="replace").hex()})
    elif thing != "nothing":
        path.write_text(thing)
        path.chmod(0o755 if thing == "script" else 0o644)


def add_all(project):
    with suppress(subprocess.CalledProcessError):
        project.git("add", "--all", "--ignore-errors", "--", *LEFT_OUT)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, max_size=3), st.lists(STEPS, max_size=3))
@example([("a", "file")], [("a/b", "file")])
@example([("a/b", "file")], [("a", "file")])
@example([("a", "file")], [("a/m.pyc", "file")])
@example([("a/b", "file")], [("a", "link")])
@example([("a/b", "file")], [("a", "repository")])
@example([("a", "file")], [("a", "repository")])
@example([], [("a", "repository without commit"), ("-n", "file")])
def test_the_working_tree_is_the_one_that_git_would_add(empty, tmp_path_factory, staged, later):
    project = Project(tmp_path_factory.mktemp("tree"), None)
    project.git("init")
    project.write({".git/info/exclude": "dist/\n"})
    for step in staged:
        put(project.folder, *step)
    add_all(project)
    for step in later:
        put(project.folder, *step)
    checkout = Checkout(root=str(project.folder), folder="", excluded=("own",))
    tree = Tree.working(Repository(project.folder), checkout)
    add_all(project)
    assert tree.id == project.git("write-tree", "--missing-ok")


def working(project):
    return Tree.working(Repository(project.folder), Checkout(root=str(project.folder)))


def test_a_new_file_takes_the_case_of_its_tracked_folder(repo):
    repo.git("config", "core.ignoreCase", "true")
    repo.write({"Tools/new.py": "F = 6\n"})
    files = working(repo).files
    add_all(repo)
    assert list(files) == repo.git("ls-files").split("\n")


def test_a_file_in_conflict_keeps_its_mode(repo):
    repo.git("config", "core.fileMode", "false")
    repo.git("update-index", "--chmod=+x", "tools/build.py")
    base = repo.commit()
    theirs = repo.commit({"tools/build.py": "E = 6\n"})
    repo.git("reset", "--hard", base)
    repo.commit({"tools/build.py": "E = 7\n"})
    with pytest.raises(subprocess.CalledProcessError):
        repo.git("merge", theirs)
    assert repo.git("ls-tree", working(repo).id, "tools/build.py").startswith("100755")


def test_removed_attributes_convert_nothing(repo):
    repo.commit({".gitattributes": "* text\n", "dos.txt": b"x\r\n"})
    (repo.folder / ".gitattributes").unlink()
    written = (repo.folder / "dos.txt").stat().st_mtime_ns
    os.utime(repo.folder / ".git/index", ns=(written, written))
    tree = working(repo)
    add_all(repo)
    assert tree.id == repo.git("write-tree")


def test_a_submodule_keeps_its_index_and_no_hook_runs(repo):
    put(repo.folder, "nested", "repository")
    repo.commit()
    repo.git("config", "core.ignoreCase", "true")
    repo.git("config", "hook.mark.event", "post-index-change")  # Recent versions of git heed it.
    repo.git("config", "hook.mark.command", "touch .git/ran; true")
    repo.write({"new.py": "F = 6\n"})
    os.utime(repo.folder / "nested/inner", (0, 0))
    index = (repo.folder / "nested/.git/index").read_bytes()
    assert "new.py" in working(repo).files
    assert (repo.folder / "nested/.git/index").read_bytes() == index
    assert not (repo.folder / ".git/ran").exists()


def test_plain_changes_are_searched_for_once(repo, monkeypatch):
    (repo.folder / (gone := min(FILES))).unlink()
    repo.write({max(FILES): "edited = 1\n", "tools/more/new.py": "F = 6\n"})
    monkeypatch.setenv("GIT_TRACE", str(trace := repo.folder / ".git/trace"))
    tree = working(repo)
    assert " add --all" not in trace.read_text()
    add_all(repo)
    assert gone not in tree.files
    assert tree.id == repo.git("write-tree")


def test_more_new_files_than_a_command_can_name_are_seen(repo):
    folder = "/".join(["long" * 60] * 3)
    names = {f"{folder}/{number}.py" for number in range(3000)}
    repo.write(dict.fromkeys(names, "G = 7\n"))
    assert set(working(repo).files) == {*FILES, *names}


@pytest.mark.parametrize("started", [1, 2, 3, 4])
def test_a_file_that_is_staged_meanwhile_is_seen(repo, monkeypatch, started):
    repo.write({"new.py": "H = 8\n"})
    calls, running = count(1), Repository.running

    def staging_first(*arguments, **options):
        if next(calls) == started:
            repo.git("add", "new.py")
        return running(*arguments, **options)

    monkeypatch.setattr(Repository, "running", staging_first)
    assert "new.py" in working(repo).files
