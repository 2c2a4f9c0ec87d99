"""Surveys on the move in Chromium: a stroll through to positions, and no survey at all."""

import math
import re
import time
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from edge.site import edit_site, load_recording, load_site
from edge.survey.bookmark import write_bookmark
from edge.survey.day import DAY_S
from tests.standins.room import with_beacons
from tests.standins.ssh import wait_for
from tests.web.browsing import PATIENCE_MS, button, photograph, tap, told, view
from trainer.simulate import Transmitter, walking

SPEED_M_PER_S = 1.6
COUNT_WAKE_LOCKS = """window.locks = 0;
navigator.wakeLock.request = async () => (window.locks++, { release: () => window.locks-- })"""


def on_the_air(room, start_m, end_m):
    """Returns a function that walks this leg in real time. The walker then stands at its end for a while."""
    simulation, walked_s = room.simulation, math.dist(start_m, end_m) / SPEED_M_PER_S
    start_s, duration_s = simulation.epoch_s + simulation.elapsed_s, walked_s + 1.5
    heard = simulation.transmit([Transmitter(walking([start_m, end_m], SPEED_M_PER_S))], duration_s)
    packets = {name: with_beacons(each, start_s) for name, each in heard.items()}

    def walk():
        room.play_packets(packets, duration_s)
        time.sleep(walked_s)

    return walk


def start(page, room):
    button(page, "Start").click()
    expect(page.locator("#corner")).to_have_text("At the corner")
    wait_for(lambda: told(room.url, "live")["recording"], 30)


def test_a_stroll_through_to_positions(room, page_of):
    (room.state / "models.json").unlink()
    edit_site(room.state, lambda site: site.pop("zones"))
    page = page_of()
    page.evaluate(f"() => {{ {COUNT_WAKE_LOCKS} }}")
    button(page, "Survey").click()
    expect(page.locator("#stroll-length")).to_have_text("It takes about 2 min.")
    button(page, "Take a stroll").click()
    expect(page.locator("#target")).to_have_text("Go to x 0.50, y 0.50")
    assert page.evaluate("locks") == 1
    corners_m = told(room.url, "work")["open"]["ahead"][0]["corners_m"][:10]  # the lanes of one direction
    legs, progress = [on_the_air(room, *ends) for ends in pairwise(corners_m)], page.locator("#stroll-progress")

    def stroll(*numbers):
        room.stand(tuple(corners_m[numbers[0]]))
        start(page, room)
        box = page.locator("#corner").bounding_box()
        assert box["width"] > 300 and box["height"] > 100
        for number in numbers:
            legs[number]()
            expect(page.locator("#shield")).to_be_hidden()
            page.touchscreen.tap(195, box["y"] + 60 if number % 2 else 150)  # the map will do too
            wait_for(lambda number=number: len(told(room.url, "work")["open"]["legs"]) > number, 30)
        expect(progress).to_contain_text(f"{numbers[-1] + 1} leg")

    stroll(0, 1)
    photograph(page, "walking")
    expect(page.locator("#target")).to_have_text("Turn left, 6.0 m")
    button(page, "Undo a leg").click()
    expect(page.locator("#target")).to_have_text("Go to x 6.50, y 0.50")
    stroll(1)
    page.reload()
    expect(page.locator("#target")).to_have_text("Go to x 6.50, y 1.50")
    expect(page.locator(".thin")).to_be_visible()
    expect(progress).to_contain_text("2 legs · 3")
    stroll(*range(2, 9))
    button(page, "Pause").click()
    expect(progress).to_contain_text("9 legs · 100% covered")
    photograph(page, "paused")
    route = load_recording(room.state / "rounds/round1", load_site(room.state)).route
    assert route.xy_m[1:][route.is_leg].tolist() == corners_m[1:]

    room.play([])
    button(page, "Train the model").click()
    expect(page.locator("#job-title")).to_have_text("Trained", timeout=PATIENCE_MS)
    expect(page.locator("#job-errors dt").first).to_have_text("Held-out error")
    assert 0 < float(page.locator("#job-errors dd").first.inner_text().removesuffix(" m")) < 2
    photograph(page, "trained")
    view(page, "Map")
    for xy_m in [(1.5, 3.5), (5.5, 1.5)]:
        room.stand(xy_m)
        room.locator.next_position(
            lambda position, xy_m=xy_m: math.dist((position["x"], position["y"]), xy_m) < 1.2, 30
        )
    expect(page.locator(".device")).to_have_text("phone")


def test_a_route_of_ones_own_and_a_leg_that_is_lost(room, page_of):
    page = page_of()
    view(page, "Survey")
    button(page, "Stroll to adapt").click()
    button(page, "Tap my own route").click()
    for corner in [(1, 1), (3, 1), (6, 4)]:
        tap(page, corner)
    button(page, "Remove a corner").click()
    button(page, "Use this route").click()
    expect(page.locator("#target")).to_have_text("Go to x 1.00, y 1.00")

    button(page, "Start").click()  # with a phone that no receiver hears
    expect(page.locator("#survey-words")).to_contain_text("heard too little of phone, so this leg was not saved")
    walk = on_the_air(room, (1, 1), (3, 1))
    start(page, room)
    assert "Are you back at its start" in page.asked[-1]
    walk()
    page.locator("#corner").click()
    expect(page.locator("#target")).to_have_text("The route is done")
    expect(button(page, "Adapt the model")).to_be_visible()
    assert load_recording(room.state / "support/support1", load_site(room.state)).route.xy_m.tolist() == [
        [1, 1],
        [3, 1],
    ]
    button(page, "Cover what is thin").click()
    expect(page.locator("#target")).to_contain_text("Go to")


def test_without_a_survey_the_receivers_are_placed_and_the_box_trains_when_it_has_heard_enough(room, page_of):
    edit_site(room.state, lambda site: site["receivers"]["ap2"].pop("position_m"))
    page = page_of()
    view(page, "Survey")
    expect(button(page, "Carry the phone about")).to_be_disabled()
    page.get_by_role("link", name="place every receiver").click()
    button(page, "Place ap2").click()
    tap(page, (0.3, 1.45))
    page.get_by_label("Height (m)").fill("1,8")
    button(page, "Save").click()
    expect(button(page, "Place ap2")).to_be_focused()
    assert load_site(room.state).receivers["ap2"].position_m == pytest.approx((0.3, 1.45, 1.8), abs=0.06)

    room.stand((2, 3))
    view(page, "Survey")
    button(page, "Carry the phone about").click()
    button(page, "Start").click()
    expect(page.locator("#day-heard")).not_to_have_text("0 s of 10 min")
    photograph(page, "day")
    button(page, "Pause").click()
    button(page, "Finish").click()
    expect(page.locator("#surveys")).to_contain_text("Day of")
    write_bookmark(room.state / "rounds/round1", heard_s=DAY_S - 1)  # instead of waiting for it
    expect(page.locator("#unfinished-round")).to_contain_text("Day of 10 min")
    button(page, "Resume round1").click()
    button(page, "Go on").click()
    # A phone that lay still teaches nothing, and the trainer's advice reaches the page.
    expect(page.locator("#job-title")).to_have_text("Not trained", timeout=PATIENCE_MS)
    expect(page.locator("#job-words")).to_contain_text(re.compile("one lap|Carry the phone"))
    assert str(room.state) not in page.inner_text("#job-words")
