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
