"""A simulated house whose floors are surveyed one after the other."""

import numpy as np
import pytest

from edge import api
from edge.errors import UserError
from edge.site import load_site, load_survey, site_toml
from trainer.api import export, train
from trainer.simulate import Simulation, grid_points, house, random_points, write_survey


def test_a_floor_is_added_without_walking_the_other_again(tmp_path):
    simulation, rng, site, state = Simulation(house(0), seed=0), np.random.default_rng(0), tmp_path, tmp_path / "state"
    grid_m = grid_points(simulation.scene, 1.0)
    (site / "site.toml").write_text(site_toml(simulation.site()))
    for name, elevation_m in ("round1", 0), ("round2", 3):
        write_survey(site / "rounds" / name, simulation, grid_m[grid_m[:, 2] == elevation_m], 6, rng)
    write_survey(site / "check", simulation, random_points(simulation.scene, 24, rng), 6, rng)

    export(train(site, site / "ground", rounds=["round1"], meta={"iterations": 5}), site / "ground.bundle")
    api.install(site / "ground.bundle", state)
    with pytest.raises(UserError, match="lies on another floor than those that the model was trained on"):
        api.adapt(site / "rounds/round2", state)

    model = train(site, site / "both", meta={"iterations": 5})
    assert {point.floor for point in export(model, site / "both.bundle").spec.suggested_points} == {"ground", "upper"}
    api.install(site / "both.bundle", state)
    located, points = api.locate(site / "check", state), load_survey(site / "check", load_site(site)).points
    assert [each.floor for each in located] == [point.floor for point in points]
    assert np.mean([each.error_m for each in located]) < 0.8
    assert model.spec.held_out_error_m < 1.2, "no round is tried on a map of the other floor alone"
    assert api.adapt(site / "check", state).summary()["after_m"] < 0.8
