import pytest

from tests.compat.builders import Packet


@pytest.fixture
def packet(ledger, tmp_path):
    return Packet(ledger, tmp_path)


@pytest.fixture
def research(ledger, tmp_path):
    return Packet(ledger, tmp_path, "research")


@pytest.fixture
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
