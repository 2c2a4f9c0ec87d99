"""The locator, driven through what happens in a home, on a simulated room."""

import numpy as np
import pytest

from benchmarks.walls import shares
from edge.box import LocatorSettings
from edge.health.report import Health
from edge.model.model import Model
from edge.model.state import State
from edge.site import Device, Zone
from edge.tracking.events import Availability, ZoneChange
from edge.tracking.locator import Locator
from tests.stage import Stage, places_beyond_the_walls
from trainer.deploy import deploy
from trainer.recipes import RECIPES, recipe_settings
from trainer.rounds import read_site
from trainer.simulate import Simulation, Transmitter, flat, random_points, still, write_site

NEAR_M = 0.4  # a walk's mean error is about 0.2 m, and over 1 m with misaligned phases


@pytest.fixture(scope="module")
def model(trained):
    return State(trained.adapted_state).model()


@pytest.fixture
def site(trained, model):
    return State(trained.adapted_state).site(model)


@pytest.fixture
def stage(model, site):
    return Stage(model, site)


@pytest.fixture(params=["room", "flat"])
def any_stage(request, stage):
    """Also in another building, with other radios and another channel."""
    if request.param == "room":
        return stage
    model = request.getfixturevalue("flat_model")
    stage = Stage(model, model.spec.site, flat_simulation())
    stage.simulation.layout = 1  # as last surveyed, since this model is not adapted
    return stage


def flat_simulation():
    return Simulation(flat(3), channel="36/80", seed=3)


@pytest.fixture(scope="module")
def flat_model(tmp_path_factory):
    write_site(site := tmp_path_factory.mktemp("flat"), flat_simulation(), seed=3, frames=8, scan=False)
    trained = RECIPES["default"].fit(read_site(site, "arrival"), recipe_settings(meta={"iterations": 20}))
    return Model(deploy(trained), "torch")


def test_a_walk_is_followed_at_five_positions_a_second(any_stage):
    walk = any_stage.walk(25)
    assert 0.55 < np.mean(walk.errors_m() <= walk.radii_m()) < 0.9
    assert walk.errors_m().mean() < NEAR_M
    assert len(walk.positions()) >= 5 * 25
    assert walk.share("ok") > 0.95
    assert set(any_stage.locator.site.zones) <= set(walk.zones())
    assert set(walk.states("ap1")[1:]) == {"ok"}


@pytest.mark.parametrize("y_m", [1.3, 2.6, 3.8])
def test_a_still_device_on_a_border_neither_jitters_nor_flips_zones(stage, y_m):
    rest = stage.stand((3.5, y_m), 15)
    assert rest.jitter_m() < 0.1
    assert len(rest.zones()) == 1
    assert rest.errors_m().mean() < 2 * NEAR_M
    assert stage.stand((1.5, 2.5), 3).errors_m(after_s=1).mean() < NEAR_M, "it is still, not frozen"


def test_positions_go_on_with_a_larger_radius_while_a_receiver_is_silent(model, site, stage):
    whole, stage = stage.walk(10), Stage(model, site)
    stage.simulation.silent = {"ap2"}
    partial = stage.walk(10)
    assert partial.errors_m().mean() < 2 * NEAR_M
    assert np.median(partial.radii_m()) > np.median(whole.radii_m())
    assert {each.receivers for each in partial.positions()} <= {("ap1", "ap3"), ("ap1",), ("ap3",)}
    assert partial.states("ap2")[-1] == "silent"


def test_one_receiver_is_too_few(stage):
    stage.simulation.silent = {"ap2", "ap3"}
    assert stage.walk(3).share("few_receivers") == 1


@pytest.mark.parametrize("power_dbm", [2, 20])
def test_another_phone_with_another_power_is_located(any_stage, power_dbm):
    assert any_stage.walk(8, power_dbm=power_dbm).errors_m().mean() < NEAR_M


@pytest.mark.parametrize(("narrow_share", "limit_m"), [(0.1, NEAR_M), (1, 0.5)])
def test_a_phone_that_sends_from_two_antennas_is_located(stage, narrow_share, limit_m):
    walk = stage.walk(25, antennas="shifted", narrow_share=narrow_share)
    assert walk.errors_m().mean() < limit_m
    assert False not in walk.fits()


@pytest.mark.parametrize("height_m", [0.1, 0.5])
def test_the_radius_holds_for_a_phone_on_the_floor_or_a_sofa(stage, height_m):
    last = []
    for place_m in random_points(stage.simulation.scene, 60, np.random.default_rng(0)):
        stage.simulation.elapsed_s += 300
        rest = stage.stand(tuple(place_m), 0.6, height_m=height_m, held=False)
        last.append(rest.errors_m()[-1] <= rest.radii_m()[-1])
    assert 0.55 < np.mean(last) < 0.9


def test_a_resting_phone_is_located_from_one_narrow_frame_with_a_radius_to_match(model, site, stage):
    single = []
    for place_m in np.random.default_rng(0).uniform((1, 1), (6, 4), (25, 2)):
        single.append(stage.stand(tuple(place_m), 0.5, rate_hz=2, narrow_share=1))
        stage.simulation.elapsed_s += 30
    errors_m, radii_m = np.hstack([s.errors_m() for s in single]), np.hstack([s.radii_m() for s in single])
    assert len(errors_m) >= 23
    assert np.median(errors_m) < 1.0
    assert 0.5 < np.mean(errors_m <= radii_m) < 0.95
    assert np.median(radii_m) > np.median(Stage(model, site).walk(5).radii_m())


@pytest.mark.parametrize("silent", [(), ("ap2",), ("ap2", "ap3")])
def test_hardly_any_place_beyond_the_walls_gets_a_zone_and_hardly_any_inside_is_called_outside(any_stage, silent):
    zoned_beyond, _, outside_within, zoned_within = shares(any_stage, [silent], seed=0)
    assert zoned_beyond <= 0.05
    assert outside_within <= 0.03
    assert zoned_within >= (0.95, 0.85, 0)[len(silent)]


@pytest.mark.parametrize(("silent", "least_share"), [((), 0.8), (("ap2", "ap3"), 0.5)])
def test_a_device_beyond_the_walls_is_reported_as_outside_even_by_one_receiver(stage, silent, least_share):
    stage.simulation.silent = set(silent)
    places_m = places_beyond_the_walls(stage.simulation.scene, 20, np.random.default_rng(1))
    outside = [last for place_m in places_m if (last := stage.visit(place_m)[-1]).quality == "outside"]
    assert len(outside) >= least_share * len(places_m)
    assert all(each.accuracy_m > 1 and each.zone is None for each in outside)
    assert all(0 <= each.x <= 7 and 0 <= each.y <= 5 for each in outside)


def test_doubtful_positions_enter_no_zone_and_keep_the_last_only_for_a_while(stage):
    assert stage.stand((1.5, 2.5), 1).zones() == ["west"]
    stage.simulation.silent = {"ap2", "ap3"}
    assert stage.stand((1.5, 2.5), 2).zones() == []
    assert stage.stand((5.5, 2.5), 12).zones() == [None]
    stage.simulation.silent = set()
    assert stage.stand((5.5, 2.5), 1).zones() == ["east"]


@pytest.mark.parametrize("rate_hz", [2, 20])
def test_two_transmitters_with_one_address_are_named_and_do_not_flap_between_zones(stage, rate_hz):
    twins = [Transmitter(still(xy_m), rate_hz=rate_hz) for xy_m in ((1.5, 2.5), (5.5, 2.5))]
    stage.play(twins, 12)
    later = stage.play(twins, 15)
    assert later.share("ok") == 0
    assert not any(later.zones())
    assert "shared_address" in later.problems()
    alone = stage.play(twins[:1], 40)
    assert (alone.positions()[-1].quality, alone.positions()[-1].zone) == ("ok", "west")


def test_a_new_model_leaves_no_gap_in_the_positions(trained, site, stage):
    before, state = stage.walk(2), State(trained.adapted_state)
    stage.locator.update(state.base_model(state.active()), site)
    after = stage.stand(tuple(before.truth[0, 1:] + (2, 0)), 2)
    assert before.positions()[-1].model != after.positions()[0].model
    assert np.diff([each.time for each in before.positions() + after.positions()]).max() < 0.4
    assert not any(isinstance(event, Availability) for event in after.events)


def test_without_an_anchor_a_quiet_room_does_not_make_the_box_deaf(model, site):
    stage = Stage(model, site.model_copy(update={"anchors": {}}))
    spells = [stage.play([], 20), stage.walk(2), stage.play([], 40), stage.walk(2)]
    reports = [event for spell in spells for event in spell.events if isinstance(event, Health)]
    assert len(reports) > 50
    assert not any(report.deaf for report in reports)


@pytest.mark.parametrize("outage_s", [4.0, 0.02])
def test_the_anchor_realigns_restarted_receivers_within_five_seconds(any_stage, outage_s):
    any_stage.walk(3)
    any_stage.cut_power(duration_s=outage_s)
    assert any_stage.walk(10).errors_m(after_s=5).mean() < NEAR_M


def test_a_power_cut_after_furniture_moved_needs_no_survey(state, site):
    stage = Stage(State(state).model(), site)
    stage.walk(2)
    stage.simulation.layout = 0
    stage.play([], 5)
    State(state).save_alignment(stage.locator.model.name, stage.locator.alignment)
    before_m = stage.walk(8).errors_m().mean()

    stage.simulation.restart()
    stage.locator = Locator(State(state).model(), site)
    stage.play([], 2)
    assert stage.walk(8).errors_m().mean() < before_m + 0.05


def test_without_an_anchor_a_restart_is_mended_from_the_other_receivers(model, site):
    stage = Stage(model, site.model_copy(update={"anchors": {}}))
    stage.walk(3)
    stage.cut_power("ap2")
    walk = stage.walk(15)
    assert "restarted" in walk.states("ap2")
    assert walk.states("ap2")[-1] == "ok"
    assert set(walk.states("ap1")) == {"ok"}
    assert stage.locator.alignment.phases_rad[1].any()
    assert walk.errors_m(after_s=8).mean() < NEAR_M


def test_a_sleeping_device_keeps_its_zone_until_it_goes_offline(model, site, stage):
    stage.locator = Locator(model, site, LocatorSettings(offline_after_s=5))
    assert stage.stand((1.5, 2.5), 1).zones() == ["west"]
    assert not any(isinstance(event, ZoneChange | Availability) for event in stage.play([], 4).events)
    later = [event for event in stage.play([], 3).events if not isinstance(event, Health)]
    assert later == [ZoneChange("phone", None), Availability("phone", online=False)]


def test_a_device_and_a_zone_can_be_added_while_it_runs(model, site, stage):
    devices = [Transmitter(still((1.5, 2.5))), Transmitter(still((5.5, 2.5)), mac=7)]
    assert {each.device for each in stage.play(devices, 1).positions()} == {"phone"}
    desk = Zone(polygon_m=((4.5, 1.5), (6.5, 1.5), (6.5, 3.5), (4.5, 3.5)))
    changes = {"devices": site.devices | {"tag": Device(mac=7)}, "zones": site.zones | {"desk": desk}}
    stage.locator.update(model, site.model_copy(update=changes))
    assert {each.device: each.zone for each in stage.play(devices, 1).positions()} == {"phone": "west", "tag": "desk"}
