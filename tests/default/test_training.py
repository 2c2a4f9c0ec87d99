"""The default recipe on whole sites, mostly in memory."""

from dataclasses import replace

import numpy as np
import pytest

from edge.calibration.surveys import read_session
from edge.model.bundle import read_bundle
from edge.model.model import Model
from edge.site import load_survey
from edge.tracking.points import locate_session
from tests.commands import refusal, run
from trainer.default.phases import aligned
from trainer.deploy import deploy
from trainer.model import load_model
from trainer.recipes import RECIPES, recipe_settings
from trainer.rounds import read_site
from trainer.scan import load_scan
from trainer.simulate import Simulation, room, write_site


def fit(data):
    return RECIPES["default"].fit(data, recipe_settings(meta={"iterations": 4}))


def mean_error_m(trained, session):
    return np.mean(
        [each.error_m for each in locate_session(Model(deploy(trained), "torch"), session, trained.spec.site)]
    )


def test_rounds_taken_across_restarts_are_aligned(trained):
    data = read_site(trained.site, "arrival", scans=False)
    first, last = data.rounds
    turned = first.rotated(data.extractor, np.random.default_rng(0).uniform(-3, 3, (3, 4)))
    mended = aligned(replace(data, rounds=(turned, last))).rounds[0]
    assert np.nanmean(abs(turned.samples.features - first.samples.features)) > 0.05
    assert np.nanmean(abs(mended.samples.features - first.samples.features)) < 0.01
    assert np.array_equal(aligned(data).rounds[0].samples.features, first.samples.features, equal_nan=True)


def test_a_site_of_routers_and_pis_trains_the_same_twice(tmp_path):
    write_site(
        tmp_path, Simulation(room(1), radio="mixed", channel="6/20", seed=1), frames=6, spacing_m=0.8, scan=False
    )
    data = read_site(tmp_path, "arrival")
    assert {len(cores) for cores in data.cores} == {1, 4}
    model, again = fit(data), fit(data)
    assert all(
        np.array_equal(array, again.arrays.stored()[name], equal_nan=True)
        for name, array in model.arrays.stored().items()
    )
    check = read_session(load_survey(tmp_path / "check", data.site), tuple(data.site.receivers), data.extractor)
    assert mean_error_m(model, check) < model.spec.centre_error_m / 2


def test_real_router_captures_without_rssi(shared):
    data = read_site(shared / "sites/router-room", "arrival")
    [whole] = data.rounds
    known = np.arange(len(whole.samples)) % 4 > 0
    model = fit(replace(data, rounds=(whole.subset(np.flatnonzero(known)),)))
    assert mean_error_m(model, whole.subset(np.flatnonzero(~known))) < 0.6


def test_a_fresh_scan_gives_shadows_and_a_bank_of_offsets(trained):
    model = load_model(trained.model)
    plain, points_m = deploy(model), model.kept.places_m[:3]
    scanned = deploy(model, load_scan(trained.site / "support", model.spec.site), points_m)
    assert not plain.arrays.basis[:, -3:].any() and scanned.arrays.basis[:, -3].max() > 0.5
    assert len(plain.arrays.views[0].offsets) == 1 < len(np.unique(scanned.arrays.views[0].offsets, axis=0))
    assert scanned.spec.offset_points_m[1] == tuple(map(tuple, points_m))


def test_training_also_exports_with_the_last_rounds_scan(trained, tmp_path):
    options = "--rounds", "round1", "--iterations", 2, "--bundle", tmp_path / "site.bundle"
    run("trainer", "train", trained.site, "--out", tmp_path / "model", *options)
    assert len(read_bundle(tmp_path / "site.bundle").spec.offset_points_m) > 1


@pytest.mark.parametrize(
    ("arguments", "named"), [(("--rounds", "round9"), "no round round9"), (("--recipe", "best"), "default")]
)
def test_a_wrong_option_names_the_choices(trained, tmp_path, arguments, named):
    assert named in refusal("trainer", "train", trained.site, "--out", tmp_path / "model", *arguments)
    assert not (tmp_path / "model").exists()


def test_training_never_writes_into_a_folder_of_other_things(trained):
    assert "is not a model" in refusal("trainer", "train", trained.site, "--out", trained.site)
