"""What holds for every kind, built in or not."""

import json
import sys

import jsonschema
import pytest

import loopledger
from loopledger.access.handle import backend
from loopledger.driving import advising
from loopledger.kinds import registry
from loopledger.projections.snapshots import SNAPSHOT_EVERY
from loopledger.reading.replay import Replay, read_leaf
from tests.kinds.support import score
from tests.site.support import page_of
from tests.support import FIXTURES, jsonl, read_tree

ITERATION = {"type": "iteration", "iteration": 1, "status": "complete"}
NOTE = {"type": "note", "text": "hello"}
# Settings, and a first record.
SAMPLES = {
    "review": ({"target": "shop"}, ITERATION | {"dimensions": ["security"]}),
    "research": ({"topic": "caching"}, ITERATION | {"newInfoRatio": 1}),
    "experiment": (
        {"metric": "loss", "direction": "minimize"},
        {"type": "experiment", "metric": 3, "status": "keep", "description": "as it is"},
    ),
    "claims": (
        {"question": "Does it sail?"},
        {"type": "source", "name": "raw/a-1.md", "url": "https://example.org", "text": "Yes.\n"},
    ),
    "task": ({"requirement": "Export orders"}, {"type": "skip_probes", "reason": "No risk"}),
    "sweep": ({}, score("a")),
}

pytestmark = pytest.mark.usefixtures("sweep_installed")


@pytest.fixture(params=SAMPLES)
def kind(request, ledger):
    """Of the run `r`, which has taken its first record."""
    settings, record = SAMPLES[request.param]
    loopledger.start(ledger, request.param, "r", settings)
    loopledger.append(ledger, "r", record, key="first")
    return request.param


def status(ledger, run="r"):
    return loopledger.read(ledger, run).status()


def test_every_kind_has_a_sample():
    assert sorted(SAMPLES) == registry.names()


def test_the_schema_and_the_gateway_agree(kind, ledger):
    schema, record = loopledger.schema(kind), SAMPLES[kind][1]
    for good in (record, NOTE):
        jsonschema.validate(good, schema)
    untyped = {key: value for key, value in record.items() if key != "type"}
    before = status(ledger)
    for bad in ({"type": "unheard-of"}, {"type": record["type"]}, untyped, {"type": "note"}):
        assert not jsonschema.Draft202012Validator(schema).is_valid(bad)
        with pytest.raises(loopledger.BadInput):
            loopledger.append(ledger, "r", bad)
    assert status(ledger) == before


def test_a_setting_that_it_lacks_is_named(kind, ledger):
    with pytest.raises(loopledger.BadInput, match="colour"):
        loopledger.start(ledger, kind, "other", SAMPLES[kind][0] | {"colour": "red"})


def test_a_retry_is_recorded_once(kind, ledger):
    assert loopledger.append(ledger, "r", SAMPLES[kind][1], key="first")["replayed"]


def test_it_pauses_closes_and_restarts(kind, ledger):
    record = SAMPLES[kind][1]
    loopledger.pause(ledger, "r")
    with pytest.raises(loopledger.Refused, match="paused"):
        loopledger.append(ledger, "r", NOTE)
    loopledger.resume(ledger, "r")
    loopledger.close(ledger, "r")
    assert (status(ledger)["state"], status(ledger)["next"]["action"]) == ("closed", "stop")
    loopledger.restart(ledger, "r")
    assert not loopledger.append(ledger, "r", record)["replayed"]
    assert (status(ledger)["kind"], status(ledger)["state"]) == (kind, "running")


def test_its_state_comes_back_from_a_snapshot(kind, ledger, tmp_path):
    loopledger.append(ledger, "r", *[NOTE] * SNAPSHOT_EVERY)
    assert len(list(tmp_path.glob(".loopledger/cache/*.state"))) == 1
    with loopledger.Ledger(tmp_path / ".loopledger") as fresh:
        assert backend(fresh).state("r") == backend(ledger).state("r")


def test_it_is_shown_everywhere_and_reading_writes_nothing(kind, ledger, tmp_path):
    events = list(loopledger.log(ledger))
    run = loopledger.read(ledger, "r")
    assert str(run).startswith("# ")
    assert advising.dashboard(run)
    assert advising.advice(run)["kind"] == kind
    assert "kind_failed" not in {entry["code"] for entry in loopledger.audit(ledger)}
    written = loopledger.rebuild(ledger, out=tmp_path / "files")
    assert json.loads((tmp_path / "files/r/status.json").read_text())["kind"] == kind
    assert len(written) > 2
    assert not loopledger.rebuild(ledger, out=tmp_path / "files", check=True)
    loopledger.report(ledger, out=tmp_path / "site")
    assert f'<span class="tag">{kind}</span>' in read_tree(tmp_path / "site")[page_of("r")].decode()
    assert list(loopledger.log(ledger)) == events


def test_it_travels_in_a_bundle(kind, ledger, tmp_path):
    verifier = loopledger.keygen("example.org/home", out=tmp_path / "key")
    loopledger.export(ledger, "r", key=tmp_path / "key", out=tmp_path / "r.bundle")
    with loopledger.Ledger(tmp_path / "away") as away:
        (run,) = loopledger.import_paths(away, tmp_path / "r.bundle", verifiers=verifier)["runs"]
        here, there = advising.outline(loopledger.read(ledger, "r")), status(away, run["run"])
    shared = here.keys() - {"run", "fence"}
    assert {key: there[key] for key in shared} == {key: here[key] for key in shared}


def test_an_append_loads_no_reader(kind, sh):
    timed = {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONPATH": sys.path[0]}
    done = sh.run(
        "append", "r", "--key", "first", stdin=jsonl(SAMPLES[kind][1]), env=timed, code=None
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert f"loopledger.reducers.{kind}.rules" in loaded or kind == "sweep"
    slow = {"rich", "multiprocessing", "yaml", "eventsourcing", "loopledger.reducers.history"}
    assert not loaded & (slow if kind == "sweep" else slow | {"importlib.metadata"})


def test_views_and_layouts_touch_nothing_outside(ledger, capsys):
    loopledger.import_paths(ledger, FIXTURES)
    for kind, (settings, record) in SAMPLES.items():
        loopledger.start(ledger, kind, kind, settings)
        loopledger.append(ledger, kind, record)
    histories = [history for history in Replay(ledger).histories() if history.merge is None]

    def draw():
        return [one.layout().files(one.view) for one in map(read_leaf, histories)]

    first, effects, watching = draw(), [], [True]  # The first pass loads the modules.
    outside = ("open", "os.", "socket.", "subprocess.", "sqlite3.", "builtins.input")
    sys.addaudithook(lambda name, _: watching and name.startswith(outside) and effects.append(name))
    second = draw()
    watching.clear()
    assert (second, effects, capsys.readouterr().out) == (first, [], "")
