from dataclasses import replace

import numpy as np
import pytest

from tests.commands import run
from tests.stage import with_cabinet_before
from tests.trained import made_once
from trainer.simulate import Simulation, room, write_site, write_stroll


@pytest.fixture(scope="session")
def strolled(tmp_path_factory):
    """Read-only: a `site` that was strolled before a cabinet came, with a `stroll` and a `day` from after."""

    def make(folder):
        site, simulation = folder / "site", Simulation(room(3), seed=3)
        with_cabinet_before(simulation, "ap2")
        first, second, _, blocked = simulation.scene.layouts
        simulation.scene, simulation.layout = replace(simulation.scene, layouts=(first, second, blocked)), 0
        write_site(site, simulation, seed=3, frames=16, surveyed_by="stroll", day_kind="even", day_s=300)
        (site / "rounds/stroll").rename(site / "stroll")
        simulation.layout = 0
        write_stroll(site / "rounds/before", simulation, np.random.default_rng(3))
        run("trainer", "train", site, "--out", folder / "model")
        run("trainer", "export", folder / "model", "--out", folder / "site.bundle")
        run("edge", "install", folder / "site.bundle", "--state", folder / "state")

    return made_once(tmp_path_factory, "strolled", make)
