from itertools import count

import pytest

from tests.drive.support import Agent


@pytest.fixture
def agent(tmp_path):
    numbers = count()
    return lambda *turns: Agent(tmp_path / f"agent-{next(numbers)}", *turns)
