import os
import re

import pytest

from tests.broker import broker
from tests.home_assistant.running import HomeAssistant

__all__ = ["broker"]


def pytest_runtest_setup():
    if "HASS_PROGRAM" not in os.environ:
        pytest.skip("`make home-assistant` installs Home Assistant and runs this")


@pytest.fixture
def hass(broker, tmp_path):
    with HomeAssistant(os.environ["HASS_PROGRAM"], tmp_path / "hass") as running:
        running.add_broker(broker="127.0.0.1", port=broker.port)
        yield running
        complaints = re.findall(r"(?:WARNING|ERROR).*(?:envcoloc|template).*", running.log)
        # Older versions clear a removed device's topic once more, and then wonder at their own message.
        assert not [line for line in complaints if "No device components to cleanup" not in line]
