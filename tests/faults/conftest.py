import pytest

from tests.cluster import Cluster, find_binaries
from tests.support import Shell


@pytest.fixture
def at(tmp_path, location):
    """The real command, on each store in turn."""
    return Shell(tmp_path, location)


@pytest.fixture(scope="package")
def own_cluster(tmp_path_factory):
    """A cluster to crash. It has few databases, so it recovers quickly."""
    binaries = find_binaries() or pytest.skip("PostgreSQL's initdb is not installed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        started = Cluster(binaries)
        yield started
        started.destroy()
