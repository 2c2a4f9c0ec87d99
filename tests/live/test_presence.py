"""When silence means that a device has left, and what a sleeping one keeps. The locator hears a simulated room."""

import pytest

from edge.box import LocatorSettings
from edge.health.problems import CONNECTING
from edge.health.report import Health
from edge.model.state import State
from edge.site import Zone
from edge.tracking.events import Availability
from tests.stage import Stage

PLACE = (2.0, 1.4)


def stage_with_a_phone(trained, **changes):
    state = State(trained.adapted_state)
    model = state.model()
    stage = Stage(model, site := state.site(model).model_copy(update=changes))
    stage.locator.update(model, site, LocatorSettings(offline_after_s=4))
    assert stage.stand(PLACE, 2).zones()[-1] == "west"
    return stage


def left(outcome):
    return Availability("phone", online=False) in outcome.events


def deaf(outcome):
    return [each.deaf for each in outcome.events if isinstance(each, Health)]


@pytest.mark.parametrize("anchored", [True, False])
def test_a_device_leaves_only_after_a_whole_silence_in_which_the_box_could_hear(trained, anchored):
    stage = stage_with_a_phone(trained, **({} if anchored else {"anchors": {}}))
    stage.simulation.silent = set(stage.simulation.radios)
    # With an anchor, its silence tells even of a fault that the links do not show.
    stage.locator.health.link_faults = {} if anchored else dict.fromkeys(stage.simulation.radios, CONNECTING)
    cut_off = stage.play([], 10)
    assert (left(cut_off), deaf(cut_off)[-1]) == (False, True)
    stage.simulation.silent, stage.locator.health.link_faults = set(), {}
    assert not left(stage.play([], 2.5))
    empty_house = stage.play([], 4)
    assert (left(empty_house), any(deaf(empty_house))) == (True, False)


def test_frames_that_end_between_two_beacons_do_not_pass_for_an_empty_house(trained):
    stage = stage_with_a_phone(trained)
    while not deaf(stage.stand(PLACE, 0.1)):  # up to a report
        pass
    stage.stand(PLACE, 0.8)
    anchor = next(iter(stage.locator.site.anchors.values())).mac
    stage.out_of_range = {(receiver, anchor) for receiver in stage.simulation.radios}
    stage.stand(PLACE, 0.5)
    stage.simulation.silent = set(stage.simulation.radios)
    cut_off = stage.play([], 10)
    assert (left(cut_off), deaf(cut_off)[-1]) == (False, True)


@pytest.mark.parametrize(("unheard_s", "zones"), [(0, ["west"]), (7, [None, "west"])])
def test_a_device_keeps_its_zone_while_the_receivers_come_back_after_a_restart(trained, unheard_s, zones):
    model = State(trained.adapted_state).model()
    stage = Stage(model, site := State(trained.adapted_state).site(model))
    stage.locator.update(model, site, LocatorSettings(offline_after_s=4))
    stage.locator.resume({"phone": "west"})
    stage.play([], unheard_s or 0.1)
    stage.out_of_range = {(receiver, site.devices["phone"].mac) for receiver in ("ap2", "ap3")}
    first = stage.stand(PLACE, 1)
    stage.out_of_range = set()
    assert first.positions()[0].quality == "few_receivers"
    assert first.zones() + stage.stand(PLACE, 2).zones() == zones


def test_a_sleeping_device_s_zone_follows_the_site(trained):
    def after(**zones):
        stage.locator.update(stage.locator.model, stage.locator.site.model_copy(update={"zones": zones}))
        return stage.play([], 0.5).zones()

    stage = stage_with_a_phone(trained)
    stage.play([], 1)
    west, everywhere = stage.locator.site.zones["west"], Zone(polygon_m=((0, 0), (7, 0), (7, 5), (0, 5)))
    assert after(west=west, flat=everywhere) == []
    assert after(lounge=west, flat=everywhere) == ["lounge"]
    assert after(flat=everywhere) == ["flat"]
    assert after(flat=Zone(polygon_m=((5, 0), (7, 0), (7, 5)))) == [None]
