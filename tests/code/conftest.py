import os

import pytest

from tests.code.support import FILES, Project


@pytest.fixture
def empty(tmp_path, ledger, monkeypatch):
    """A repository with no commit, in which the test stands."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    project = Project(tmp_path, ledger)
    project.git("init", "-b", "main")
    return project


@pytest.fixture
def repo(empty):
    empty.commit(FILES)
    return empty
