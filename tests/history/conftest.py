import pytest

from tests.broker import broker
from tests.history.box import new_state

__all__ = ["broker"]


@pytest.fixture
def folder(tmp_path):
    return new_state(tmp_path / "state")
