import pytest

from tests.judging.support import Judge


@pytest.fixture
def judge(tmp_path):
    return Judge(tmp_path)
