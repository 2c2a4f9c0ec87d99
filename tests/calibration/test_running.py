"""The running locator's calibration and health, through what happens to receivers, the anchor and the settings."""

from dataclasses import replace

import numpy as np
import pytest

from edge.calibration.drift import DriftMonitor
from edge.model.state import State
from edge.site import Device, Zone
from tests.stage import CHANGES, Stage, with_cabinet_before
from trainer.simulate import ANCHOR_MAC, Transmitter, still, walking

NEAR_M = 0.27  # a walk's mean error is about 0.18 m


@pytest.fixture
def stage(trained):
    state = State(trained.adapted_state)
    return Stage(model := state.model(), state.site(model))


def without_anchor(stage):
    return Stage(stage.locator.model, stage.locator.site.model_copy(update={"anchors": {}}))


def test_a_restart_while_the_anchor_is_away_is_corrected_once(stage):
    stage.walk(3)
    background, stage.simulation.background = stage.simulation.background, []
    stage.cut_power("ap2")
    assert stage.walk(25).errors_m(after_s=10).mean() < NEAR_M
    stage.simulation.background = background
    later = stage.walk(20)
    assert later.errors_m().mean() < NEAR_M
    assert set(later.states("ap2")) == {"ok"}


@pytest.mark.parametrize(
    ("change", "receiver", "anchored"),
    [("turned by 20 degrees", "ap1", True), ("moved by 1 m", "ap2", True), ("moved by 1 m", "ap2", False)],
)
def test_a_receiver_that_was_turned_or_moved_is_named_and_counts_for_less(stage, change, receiver, anchored):
    stage = stage if anchored else without_anchor(stage)
    before = stage.walk(10, rate_hz=12)
    CHANGES[change](stage.simulation, receiver)
    after = stage.walk(55, rate_hz=12)
    assert (after.states(receiver)[-1], after.fits()[-1]) == ("drifted", False)
    assert after.share_badly_wrong(after_s=30) < 0.03
    assert np.median(after.radii_m(after_s=30)) > 1.2 * np.median(before.radii_m())


def test_without_an_anchor_a_turned_receiver_is_reported_and_given_new_phases(stage):
    """In this room, other phases make up for the turn."""
    stage = without_anchor(stage)
    stage.walk(10, rate_hz=12)
    CHANGES["turned by 20 degrees"](stage.simulation, "ap1")
    after = stage.walk(55, rate_hz=12)
    assert set(after.states("ap1")) != {"ok"}
    assert after.share_badly_wrong(after_s=30) < 0.03
    assert after.errors_m(after_s=30).mean() < NEAR_M


def test_pacing_an_unchanged_room_raises_no_alarm(stage):
    pacing = stage.play([Transmitter(walking([(1.4, 3.7), (3.8, 3.7)] * 20), rate_hz=12)], 40)
    assert False not in pacing.fits()
    assert pacing.fits()[-1] is True


def test_an_anchor_that_moved_is_noted_and_nothing_has_drifted(stage):
    stage.walk(3)
    anchor = stage.simulation.background[0]
    stage.simulation.background[0] = replace(anchor, path=anchor.path + np.array([0, 0.02, 0.022]))
    walk = stage.walk(30, rate_hz=12)
    assert False not in walk.fits()
    assert walk.problems() == {"anchor_moved"}
    stage.cut_power()
    assert stage.walk(8).errors_m(after_s=1).mean() < NEAR_M, "its new signature mends a restart"


def test_an_edit_of_the_site_keeps_the_tracks_and_the_alarm(stage):
    stage.stand((1.5, 2.5), 3)
    with_cabinet_before(stage.simulation, "ap3")
    assert stage.play([], 25).fits()[-1] is False
    heat, site = stage.locator.heat_map("phone"), stage.locator.site
    changes = {
        "devices": {"tag": Device(mac=7)} | site.devices,
        "zones": {"desk": Zone(polygon_m=((0, 0), (1, 0), (1, 1)))},
    }
    stage.locator.update(
        stage.locator.model.within(site.model_copy(update={"outline_m": ((0, 0), (6.9, 0), (6.9, 5), (0, 5))})),
        site.model_copy(update=changes),
    )
    assert np.array_equal(stage.locator.heat_map("phone"), heat)
    assert set(stage.play([], 3).fits()) == {False}


def test_a_receiver_out_of_the_anchors_range_is_sound_until_it_misses_a_device(stage):
    stage.out_of_range = {("ap2", ANCHOR_MAC)}
    resting = Transmitter(still((2, 2)), rate_hz=0.2)
    stage.play([resting], 11)  # two frames without a beacon
    assert set(stage.play([resting], 30).states("ap2")) == {"ok"}
    stage.simulation.silent = {"ap2"}
    assert stage.play([resting], 20).states("ap2")[-1] == "silent"


def test_a_receiver_that_loses_an_antenna_for_good_is_named(stage):
    assert not stage.walk(3).problems()
    stage.lost_cores = {"ap1": 2}
    walk = stage.walk(15)
    assert "antenna_lost" in walk.problems()
    assert walk.states("ap1")[-1] == "drifted"


@pytest.mark.parametrize("narrow_share", [0, 1], ids=["wide", "narrow"])
def test_two_minutes_of_downloads_are_no_drift(stage, narrow_share):
    *others, downloads = stage.simulation.background
    stage.simulation.background = [*others, replace(downloads, rate_hz=30, narrow_share=narrow_share)]
    busy = stage.play([], 120)
    assert set(busy.fits()[3:]) == {True} and not busy.problems()
    stage.cut_power()
    assert stage.walk(8).errors_m(after_s=2).mean() < NEAR_M


def test_new_phases_with_no_outage_make_the_alarm_stricter_but_do_not_raise_it(stage, monkeypatch):
    suspects, suspect = [], DriftMonitor.suspect
    monkeypatch.setattr(DriftMonitor, "suspect", lambda self, index: suspects.append(index) or suspect(self, index))
    stage.walk(5, rate_hz=12)
    stage.cut_power("ap1")
    stage.walk(5, rate_hz=12)
    stage.simulation.restart("ap2")
    walk = stage.walk(30, rate_hz=12)
    assert suspects == [1]
    assert False not in walk.fits()
