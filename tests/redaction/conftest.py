import pytest

import loopledger
from tests.code.conftest import empty, repo  # noqa: F401
from tests.proofs.conftest import away, home, site  # noqa: F401


@pytest.fixture
def either(location):
    """A ledger on each store in turn."""
    with loopledger.Ledger(location, actor="tester") as ledger:
        yield ledger
