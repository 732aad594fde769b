import pytest

from tests.proofs.support import Site


@pytest.fixture
def site(tmp_path):
    """Makes ledgers as if on different machines, each with a key of its own."""
    sites = []

    def make(name, copy_of=None):
        sites.append(Site(tmp_path / name, copy_of))
        return sites[-1]

    yield make
    for one in sites:
        one.ledger.close()


@pytest.fixture
def home(site):
    return site("home")


@pytest.fixture
def away(site):
    return site("away")
