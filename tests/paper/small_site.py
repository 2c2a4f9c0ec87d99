"""A simulated site small enough to train on many times."""

import pytest

from tests.trained import made_once
from trainer.simulate import Simulation, room, write_site

TINY_GENERATOR = {"channels": (8, 8), "steps": 2}


@pytest.fixture(scope="session")
def small_site(tmp_path_factory):
    """Read-only: two scanned rounds, with support, check and walk. The paper assumes an RSSI."""

    def make(folder):
        write_site(folder / "site", Simulation(room(0), seed=0), frames=6, spacing_m=1.0, rssi="all")

    return made_once(tmp_path_factory, "small-site", make) / "site"
