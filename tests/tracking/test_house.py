"""The locator in a simulated house of two storeys, searched as a whole and as if it were a large site."""

from dataclasses import replace

import numpy as np
import pytest

from edge.model.model import Model
from edge.model.near import Near
from edge.nexmon import FrameAssembler, Packets
from edge.radio import ByReceiver
from edge.site import Device, site_toml
from edge.tracking.events import Position
from edge.tracking.locator import Locator
from edge.tracking.storeys import HeldFloor
from export.traced import kept_graphs
from tests.stage import Stage
from trainer.deploy import deploy
from trainer.recipes import RECIPES, recipe_settings
from trainer.rounds import read_site
from trainer.simulate import (
    DEVICE_MAC,
    Simulation,
    Transmitter,
    grid_points,
    house,
    outside_points,
    random_points,
    still,
    walking,
    write_survey,
)

KITCHEN, BATHROOM, BEDROOM = (1.7, 1.5, 0.0), (1.7, 1.5, 3.0), (7.3, 5.5, 3.0)
NEAR_RECEIVERS = 4


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    site, simulation = tmp_path_factory.mktemp("house"), Simulation(house(0), seed=0)
    write_survey(site / "rounds/round1", simulation, grid_points(simulation.scene, 0.7), 6, np.random.default_rng(0))
    (site / "site.toml").write_text(site_toml(simulation.site()))
    trained = RECIPES["default"].fit(read_site(site, "arrival"), recipe_settings(meta={"iterations": 10}))
    return Model(replace(deploy(trained), graphs=kept_graphs()))


@pytest.fixture
def large(whole, monkeypatch):
    monkeypatch.setattr("edge.model.model._LARGE", 0)
    monkeypatch.setattr("edge.tracking.focus._NEAR_RECEIVERS", NEAR_RECEIVERS)
    monkeypatch.setattr("edge.tracking.focus._CUTTING_COSTS", 2)
    return Model(whole.bundle).for_tracking()


def staged(model):
    return Stage(model, model.spec.site, Simulation(house(0), seed=0))


@pytest.fixture(params=["whole", "large"])
def stage(request):
    return staged(request.getfixturevalue(request.param))


def test_rooms_above_one_another_are_told_apart_and_a_still_device_keeps_its_floor(stage):
    for place_m, told in (KITCHEN, ("ground", "kitchen", 1.0)), (BATHROOM, ("upper", "bathroom", 4.0)):
        assert {(each.floor, each.zone, each.z) for each in stage.stand(place_m, 5).positions()} == {told}
        stage.simulation.elapsed_s += 60


def test_a_walkers_floor_changes_once_and_within_three_seconds_of_the_stairs(stage):
    foot, head = stage.simulation.scene.stairs_m
    path = walking([KITCHEN, (4.05, 1.5, 0), (*foot, 0), (*head, 3), (4.05, 5.5, 3), (1.7, 5.5, 3), (3, 6, 3)])
    walk = stage.play([Transmitter(path)], round(path[-1, 0]))
    floors = [each.floor for each in walk.positions()]
    assert floors == sorted(floors)
    assert path[2, 0] < walk.positions()[floors.index("upper")].time - walk.start_s < path[3, 0] + 3
    assert walk.errors_m(after_s=path[3, 0]).mean() < 0.6


def test_a_floor_is_left_only_with_a_move_or_on_overwhelming_evidence():
    def floors(moved, share):
        held = HeldFloor()
        return [held.after(0, True, [0.6, 0.4]), *(held.after(time_s, moved, [share, 1]) for time_s in (1, 1.2, 2))]

    assert floors(moved=False, share=1e-3) == [0, 0, 0, 0]
    assert floors(moved=True, share=1e-3) == floors(moved=False, share=1e-9) == [0, 0, 0, 1]
    assert floors(moved=True, share=0.3) == [0, 0, 0, 0]


def test_a_receiver_that_is_down_does_not_move_a_device_to_another_floor(stage):
    stage.stand(BATHROOM, 1)
    stage.simulation.silent = {"ap4", "ap6"}
    assert {(each.floor, each.quality) for each in stage.stand(BATHROOM, 5).positions()} == {("upper", "ok")}


def test_hardly_any_place_beyond_the_walls_gets_a_room_and_nearly_all_inside_do(whole):
    stage, rng = staged(whole), np.random.default_rng(0)
    beyond, inside = (places(stage.simulation.scene, 30, rng) for places in (outside_points, random_points))
    assert np.mean([bool(found and found[-1].zone) for found in map(stage.visit, beyond)]) <= 0.05
    assert np.mean([stage.visit(place_m)[-1].zone is not None for place_m in inside]) >= 0.95


def test_on_a_large_site_the_near_receivers_do_about_as_well_as_all(whole, large):
    everything, near = staged(whole).walk(15), staged(large).walk(15)
    assert near.errors_m().mean() < 1.25 * everything.errors_m().mean()
    asked = [len(each.receivers) for each in near.positions(after_s=1)]
    assert np.median(asked) == NEAR_RECEIVERS < max(asked), "all are asked now and then"


def test_under_overload_fewer_receivers_are_asked(large):
    stage = staged(large)
    stage.locator.rate_hz *= 0.85
    assert np.median([len(each.receivers) for each in stage.walk(5).positions(after_s=1)]) == NEAR_RECEIVERS - 2


def test_a_site_of_few_receivers_has_them_all_after_an_overload(large, monkeypatch):
    monkeypatch.setattr("edge.tracking.focus._NEAR_RECEIVERS", len(large.receivers))
    stage = staged(large)
    full_hz, stage.locator.rate_hz = stage.locator.rate_hz, 0.85 * stage.locator.rate_hz
    stage.walk(2)
    stage.locator.rate_hz = full_hz
    assert np.median([len(each.receivers) for each in stage.walk(5).positions(after_s=1)]) >= len(large.receivers) - 1


def test_tables_that_are_stored_by_cell_give_the_same_evidence(whole, large):
    features = whole.trial_features() + np.random.default_rng(0).uniform(0, 0.1, whole.extractor.size).astype("f")
    wanted, cells = whole.evidence(features).log_likelihood, np.arange(0, 900, 7)
    np.testing.assert_allclose(large.evidence(features).log_likelihood, wanted, rtol=1e-3)
    for found in (
        large.at(cells).evidence(features).log_likelihood,
        large.evidence(features, near=[Near(cells, np.arange(6)), Near(cells[:9], np.arange(6))]).log_likelihood[
            :, cells
        ],
    ):
        np.testing.assert_allclose(np.diff(found[:, :9]), np.diff(wanted[:, cells[:9]]), atol=0.1)


@pytest.mark.parametrize("spare_searches", [0, 8])
@pytest.mark.parametrize("out_of_range", [False, True])
def test_a_device_that_reappears_elsewhere_is_found_within_a_second(large, monkeypatch, out_of_range, spare_searches):
    monkeypatch.setattr("edge.tracking.focus._MOST_SAVED", spare_searches)
    monkeypatch.setattr("edge.tracking.focus._SEARCH_EVERY_S", 1e9)
    stage = staged(large)
    near = stage.stand(KITCHEN, 2).positions()[-1].receivers
    stage.out_of_range = {(name, DEVICE_MAC) for name in near if out_of_range}
    later = stage.stand(BEDROOM, 2).positions(after_s=1)
    assert {(each.floor, each.x > 5.6) for each in later} == {("upper", True)}


def test_a_crowd_is_taken_on_in_turn_and_far_receivers_datagrams_are_counted_but_not_decoded(large):
    crowd = [Transmitter(still(KITCHEN), DEVICE_MAC + number) for number in range(5)]
    site = large.spec.site.model_copy(update={"devices": {f"tag{n}": Device(mac=t.mac) for n, t in enumerate(crowd)}})
    locator, assembler = Locator(large, site, most_searches=1), FrameAssembler(site.channel)
    simulation, first_s, decoded = Simulation(house(0), seed=0), {}, []
    simulation.background = []
    for _ in range(40):
        batch, now_s = (
            ByReceiver.of(simulation.transmit(crowd, 0.05), Packets),
            simulation.epoch_s + simulation.elapsed_s,
        )
        decoded.append(len((sifted := locator.sift(batch, now_s)).table) / len(batch.table))
        for event in locator.step(now_s, assembler.push_each(sifted)):
            if isinstance(event, Position):
                first_s.setdefault(event.device, now_s)
    assert len(set(first_s.values())) == len(crowd)
    assert np.median(decoded) == pytest.approx(NEAR_RECEIVERS / len(site.receivers), abs=0.05)
    assert {each.state for each in locator.health.report(now_s).receivers.values()} == {"ok"}
    assert all(each.frame_rate_hz > 60 for each in locator.health.report(now_s).receivers.values())


def test_on_a_large_site_a_restarted_receiver_is_mended_without_an_anchor(large):
    stage = Stage(large, large.spec.site.model_copy(update={"anchors": {}}), Simulation(house(0), seed=0))
    stage.walk(2)
    stage.cut_power("ap2")
    assert "restarted" in (walk := stage.walk(15)).states("ap2")
    assert stage.locator.alignment.phases_rad[1].any()
    assert walk.errors_m(after_s=8).mean() < 0.5


def test_on_a_large_site_two_transmitters_with_one_address_are_named(large):
    stage, twins = staged(large), [Transmitter(still(place_m)) for place_m in (KITCHEN, (7.3, 5.5, 0))]
    assert "shared_address" in stage.play(twins, 12).problems()
