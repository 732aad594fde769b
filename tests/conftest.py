import os

import pytest
from hypothesis import HealthCheck, settings

import loopledger
from tests.support import Shell

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def ledger(tmp_path):
    """An API handle on the same ledger that `sh` uses."""
    with loopledger.Ledger(tmp_path / ".loopledger", actor="tester") as opened:
        yield opened


@pytest.fixture
def sh(tmp_path):
    return Shell(tmp_path)


@pytest.fixture
def replayed(monkeypatch):
    """The names of the runs that listings have folded."""
    from loopledger.reading.replay import Replay

    names, job = [], Replay.job

    def noting(self, take, history):
        names.append(history.run)
        return job(self, take, history)

    monkeypatch.setattr(Replay, "job", noting)
    return names


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    from tests.cluster import Cluster, find_binaries

    binaries = find_binaries()
    if binaries is None:
        pytest.skip("PostgreSQL's initdb is not installed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        started = Cluster(binaries)
        yield started
        started.destroy()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """An unused place for a ledger, on each store in turn."""
    if request.param == "sqlite":
        return tmp_path / ".loopledger"
    cluster = request.getfixturevalue("cluster")
    return cluster.address(cluster.new_database())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where every tool is installed on purpose, a skip means that a check has gone dark."""
    report = yield
    if report.skipped and os.environ.get("LOOPLEDGER_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which LOOPLEDGER_TEST_NO_SKIPS forbids: {report.longrepr}"
    return report
