"""Which run a source is, after the ledger or the project has moved."""

import shutil

import pytest

import loopledger
from loopledger import Ledger
from loopledger.access.handle import backend
from loopledger.importing.contents import changes
from tests.code.support import Project, finding, iteration
from tests.support import jsonl, write_tree

LOG = "review/deep-review-state.jsonl"
BLOCKED = iteration(2, finding("F1", "a.py:1", "P0"))


def log(session, *more):
    return jsonl({"type": "config", "mode": "review", "sessionId": session}, iteration(1), *more)


def repository(folder, origin=None):
    project = Project(write_tree(folder, {"name": folder.name}), None)
    project.git("init", "-b", "main")
    project.commit({LOG: log(folder.name)})
    if origin:
        project.git("remote", "add", "origin", origin)
    return project


@pytest.fixture
def bring(tmp_path, monkeypatch):
    """Imports from inside a folder, and gives the runs' names, or else the errors."""
    monkeypatch.delenv("LOOPLEDGER", raising=False)

    def bring(folder, location=None, path="review", **options):
        monkeypatch.chdir(folder)
        with Ledger(location) as ledger:
            result = loopledger.import_paths(ledger, path, **options)
        return "".join(result["errors"]) or [run["run"] for run in result["runs"]]

    return bring


def verdicts(location):
    with Ledger(location) as ledger:
        return {run.status()["run"]: run.status()["verdict"] for run in loopledger.runs(ledger)}


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize("moved", ["ledger", "project", "both", "copy"])
def test_a_move_splits_no_run(tmp_path, bring, in_git, moved):
    shop = write_tree(tmp_path / "shop", {LOG: log("shop")})
    if in_git:
        repository(shop)
    bring(shop)
    place = None
    if moved in ("ledger", "both"):
        place = (shop / ".loopledger").rename(write_tree(tmp_path / "away", {"a": ""}) / "ledger")
    if moved != "ledger":
        shop = (shutil.copytree if moved == "copy" else shutil.move)(shop, tmp_path / "store")
    write_tree(shop, {LOG: log("shop", BLOCKED)})
    assert bring(shop, place) == ["review"]
    assert verdicts(place) == {"review": "FAIL"}


def test_two_repositories_keep_their_own_runs(tmp_path, bring, location):
    shop, billing = repository(tmp_path / "shop"), repository(tmp_path / "billing")
    shop.write({LOG: log("shop", BLOCKED)})
    first, second = bring(shop.folder, location), bring(billing.folder, location)
    assert second == ["billing/review"]
    assert [bring(each.folder, location) for each in (shop, billing)] == [first, second]
    assert verdicts(location) == {first[0]: "FAIL", second[0]: "PASS"}


def test_a_shallow_clone_is_known_by_its_origin_which_is_not_stored(tmp_path, bring, location):
    shop = repository(tmp_path / "shop", "git@git.example:Team/shop.git")
    shop.commit()
    name = bring(shop.folder, location)
    shop.git("clone", "--depth=1", shop.folder.as_uri(), tmp_path / "ci")
    clone = Project(tmp_path / "ci", None)
    clone.git("remote", "set-url", "origin", "https://job:token@git.example:8443/team/shop")
    clone.write({LOG: log("next", BLOCKED)})
    shutil.rmtree(shop.folder)
    assert bring(clone.folder, location) == name
    with Ledger(location) as ledger:
        assert "git.example" not in str(list(loopledger.log(ledger)))


def test_another_repository_at_the_same_place_is_refused_until_it_is_named(tmp_path, bring):
    place, work = tmp_path / "ledger", tmp_path / "work"
    repository(tmp_path / "shop").folder.rename(work)
    bring(work, place)
    work.rename(tmp_path / "shop")
    repository(tmp_path / "billing").folder.rename(work)
    assert "unclear" in bring(work, place)
    assert bring(work, place, name="billing") == bring(work, place) == ["billing"]


@pytest.mark.parametrize("name", ["review", "feature"])
def test_a_work_tree_shares_the_ledger_and_replaces_no_review_unasked(tmp_path, bring, name):
    shop = repository(tmp_path / "shop")
    shop.git("worktree", "add", tmp_path / "feature")
    bring(shop.folder)
    feature = write_tree(tmp_path / "feature", {f"new/{LOG}": log("new")})
    assert bring(feature) == ["review"]
    assert bring(feature, path="new") == ["new/review"]
    write_tree(feature, {LOG: log("feature")})
    assert "with --name review if it is" in bring(feature)
    assert bring(feature, name=name) == bring(feature) == [name]
    assert not (feature / ".loopledger").exists()
    bring(feature, feature / ".loopledger", name="own")
    assert list(verdicts(None)) == ["own"]


def test_a_path_that_ends_like_another_is_another_run(tmp_path, bring):
    shop = write_tree(tmp_path / "shop", {LOG: log("a"), f"copy/{LOG}": log("a")})
    assert bring(shop) + bring(shop, path="copy") == ["review", "copy/review"]
    (shop / "review").rename(write_tree(shop / "archive", {"a": ""}) / "review")
    assert bring(shop, path="archive") == ["archive/review"]
    assert bring(write_tree(shop, {LOG: log("b")})) == ["review"]


def test_fan_outs_of_two_repositories_stay_apart(tmp_path, bring, cluster):
    place, names = cluster.address(cluster.new_database()), []
    for project in ("shop", "billing"):
        lineages = {f"fan/lineages/{n}/state.jsonl": log(project + n) for n in "ab"}
        folder = write_tree(repository(tmp_path / project).folder, lineages)
        names.append(bring(folder, place, "fan"))
    assert names[1] == [f"billing/{name}" for name in names[0]]
    assert bring((tmp_path / "shop").rename(tmp_path / "store"), place, "fan") == names[0]


@pytest.mark.parametrize("key", [f"shop/{LOG}", "{}/shop/" + LOG])
def test_a_run_of_the_first_release_keeps_its_name_and_is_not_rewritten(tmp_path, bring, key):
    """That keyed a log from the ledger's root or absolutely, and masked less."""
    shop, place = repository(tmp_path / "shop"), tmp_path / "ledger"
    leak = {"type": "note", "text": "DB_PASSWORD=" + "ab12" * 4}
    files = [("deep-review-state.jsonl", log("shop", leak).encode())]
    entries, _ = changes(shop.folder / "review", files[0][0], files, None, True)
    with Ledger(place) as ledger, (gateway := backend(ledger).gateway).locked(create=True):
        gateway.append("old", entries, key=key.format(tmp_path), key_scope="", keep_secrets=True)
    for rows in ([leak], [leak, BLOCKED], [leak, BLOCKED, iteration(3)]):
        shop.write({LOG: log("shop", *rows)})
        assert bring(shop.folder, place) == ["old"]
    assert verdicts(place) == {"old": "FAIL"}
    with Ledger(place) as ledger:
        assert "source_rewritten" not in str(loopledger.audit(ledger))


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_live_runs_packet_follows_its_project(tmp_path, monkeypatch, how):
    shop = write_tree(tmp_path / "shop", {"a.py": ""})
    with Ledger(shop / ".loopledger") as ledger:
        loopledger.start(ledger, "review", "r", {"target": "x", "spec_folder": f"{shop}/specs/a"})
    store = how(shop, tmp_path / "store")
    monkeypatch.chdir(store)
    with Ledger(store / ".loopledger") as ledger:
        assert "warnings" not in loopledger.append(ledger, "r", BLOCKED | {"iteration": 1})
    assert [path.parts[-5] for path in tmp_path.rglob(LOG) if "F1" in path.read_text()] == ["store"]
    assert shop.exists() == (how is shutil.copytree)


def test_a_project_that_is_gone_is_not_made_again(ledger, tmp_path, monkeypatch):
    spec = tmp_path / "shop/specs/a"
    monkeypatch.chdir(tmp_path)
    loopledger.start(ledger, "review", "r", {"target": "x", "spec_folder": str(spec)})
    (tmp_path / "shop").rename(tmp_path / "store")
    assert "is gone" in loopledger.pause(ledger, "r")["warnings"][0]
    assert not (tmp_path / "shop").exists()
    spec.mkdir(parents=True)
    assert "warnings" not in loopledger.resume(ledger, "r")
    assert (spec / LOG).exists()
