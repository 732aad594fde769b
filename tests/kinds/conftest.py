import sys

import pytest

from loopledger.kinds import registry
from tests.kinds.support import install_example


@pytest.fixture
def sweep_installed(tmp_path_factory, monkeypatch):
    """The example's kind, in this process."""
    monkeypatch.syspath_prepend(install_example(tmp_path_factory.mktemp("site")))
    forget_kinds()
    yield
    del sys.path[0]
    forget_kinds()


def forget_kinds():
    registry._entry_points.cache_clear()
    registry._outside.cache_clear()
