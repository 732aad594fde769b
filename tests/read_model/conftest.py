import pytest

from loopledger.ledger import past
from tests.proofs.conftest import away, home, site  # noqa: F401
from tests.redaction.conftest import either  # noqa: F401


@pytest.fixture(autouse=True)
def _heads_even_for_a_short_walk(monkeypatch):
    monkeypatch.setattr(past, "SHORT_WALK", 0)
