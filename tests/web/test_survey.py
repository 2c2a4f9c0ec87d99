"""Surveys in Chromium, against the running daemons."""

import datetime
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from edge.model.state import State
from edge.site import edit_site, load_site, read_notes, write_notes
from tests.standins.ssh import wait_for
from tests.web.browsing import (
    DESKTOP,
    PATIENCE_MS,
    PHONE,
    begin,
    button,
    children,
    go_to_target,
    points_in,
    record,
    request,
    tap,
    told,
    view,
)


def test_a_whole_survey_adaptation_and_rollback_on_a_phone(room, page_of):
    state, page, sent = State(room.state), page_of(PHONE), []
    old = state.active().name
    page.on("websocket", lambda socket: socket.on("framesent", lambda payload: sent.append(payload)))
    begin(page, "Record support points")
    record(page, room)
    assert len(sent) > 10  # the page kept the phone transmitting

    first = points_in(room, "support/support1")["s01"].captures["ap1"].read_bytes()
    record(page, room)
    tap(page, state.model().spec.suggested_m[0])
    expect(page.locator("#record")).to_have_text("Record again")
    record(page, room, "s01")
    assert points_in(room, "support/support1")["s01"].captures["ap1"].read_bytes() != first
    button(page, "Skip").click()
    expect(page.locator("#target")).to_contain_text("s04")
    tap(page, (6, 1.6))
    record(page, room, "extra1")
    page.reload()
    expect(page.locator("#survey-count")).to_have_text("support1: 3 of 11")
    for _ in range(7):
        record(page, room)
    points = points_in(room, "support/support1")
    assert set(points) == {f"s{number:02}" for number in range(1, 11)} - {"s03"} | {"extra1"}
    assert points["extra1"].xy_m == pytest.approx((6, 1.6), abs=0.06)

    button(page, "Adapt the model").click()
    expect(page.locator("#job-title")).to_have_text("Adapting…")
    room.locator.next_position(lambda position: position["model"] == old)
    expect(page.locator("#job-title")).to_have_text("Adapted", timeout=PATIENCE_MS)
    expect(page.locator("#job-errors dt")).to_have_text(["Error before", "Error after"])
    for error in page.locator("#job-errors dd").all_inner_texts():
        assert 0 < float(error.removesuffix(" m")) < 1.5
    new = state.active().name
    assert new != old
    room.locator.next_position(lambda position: position["model"] == new)

    button(page, "Roll back").click()
    expect(page.locator("#job-title")).to_have_text("Rolled back", timeout=PATIENCE_MS)
    room.locator.next_position(lambda position: position["model"] == old)
    assert request(f"{room.url}/api/rollback", "POST", {"version": new})[0] == 409  # a second tap
    assert state.active().name == old
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{room.locator.process.pid}/status").read_text())[1]
    print(f"The daemon's peak was {int(peak_kb) / 1024:.0f} MB.")


def test_a_survey_adaptation_and_rollback_by_keyboard_on_a_desktop(room, page_of):
    def press(target):
        for _ in range(40):
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        raise AssertionError("Tab does not reach it")

    state, page = State(room.state), page_of(DESKTOP)
    old = state.active().name
    press(page.get_by_role("link", name="Survey"))
    expect(button(page, "Record support points")).to_be_visible()
    press(button(page, "Record support points"))
    expect(page.locator("#target")).to_be_focused()
    record(page, room, press=press)
    expect(page.locator("#record")).to_be_focused()
    press(page.locator("#chart"))
    x, y = map(float, re.findall(r"\d+\.\d+", page.inner_text("#cursor-place")))
    for key in ("Shift+ArrowRight", "Shift+ArrowRight", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#target")).to_contain_text(f"x {x + 2:.2f}")
    record(page, room, "extra1", press)
    assert points_in(room, "support/support1")["extra1"].xy_m == pytest.approx((x + 2, y + 0.1))
    record(page, room, press=press)
    press(button(page, "Finish"))

    expect(button(page, "Adapt on support1")).to_be_visible()
    press(button(page, "Adapt on support1"))
    expect(page.locator("#job-title")).to_have_text("Adapted", timeout=PATIENCE_MS)
    press(button(page, "Keep"))
    expect(page.locator("#job")).to_be_hidden()
    assert state.active().name != old
    expect(page.locator("#model-words")).to_contain_text(state.active().name)
    press(button(page, "Return to the previous model"))
    expect(page.locator("#model-words")).to_contain_text(f"Model {old} is active", timeout=PATIENCE_MS)


def test_an_interrupted_point_is_redone_and_a_missing_receiver_is_named(room, page_of):
    page = page_of(PHONE)
    words, bars = page.locator("#survey-words"), page.locator("#attempt-frames li")
    begin(page, "Record support points", frames=70)

    def start():
        page.locator("#record").click()
        expect(words).to_have_text("Recording: keep still.")
        expect(bars.first).to_have_text(re.compile(r"ap1: [1-9]\d?/70"))

    # Frames go on coming, as from a locked phone that is pinged, and in 7 s there would be enough.
    go_to_target(page, room, rate_hz=10)
    start()
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(words).to_contain_text("Interrupted, so nothing was saved")

    # A page may also be frozen with no word, and its socket left open.
    start()
    debugger = page.context.new_cdp_session(page)
    debugger.send("Debugger.enable")
    debugger.send("Debugger.pause")
    wait_for(lambda: not told(room.url, "live")["recording"], 30)
    debugger.send("Debugger.resume")
    expect(words).to_contain_text("Interrupted, so nothing was saved")
    expect(page.locator("#target")).to_contain_text("s01")
    assert not (room.state / "support/support1").exists()

    room.simulation.silent.add("ap3")
    go_to_target(page, room, rate_hz=70)
    button(page, "Record again").click()
    expect(words).to_contain_text("ap3 heard only")
    expect(bars.first).to_have_text("ap1: 70/70")
    assert not (room.state / "support/support1").exists()
    button(page, "Keep it anyway").click()
    expect(words).to_contain_text("Saved s01")
    assert {"ap1", "ap2"} <= set(points_in(room, "support/support1")["s01"].captures)
    button(page, "Redo last").click()
    expect(page.locator("#target")).to_contain_text("s01")


def test_day_one_from_no_device_outline_or_model(room, page_of):
    (room.state / "models.json").unlink()
    edit_site(room.state, lambda site: [site.pop(key) for key in ("devices", "outline_m", "zones")])
    page = page_of(PHONE)
    room.stand((1, 1))
    expect(page.locator("#problems")).to_contain_text("There is no model yet")

    # Here the browser is no neighbour of the box. In test_phone.py it is one.
    button(page, "Enrol").click()
    button(page, "Enrol this phone").click()
    expect(page.locator("#enrol-words")).to_contain_text("cannot see this phone's address")
    button(page, "Choose 02:00:00:00:00:01").click()
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.type("Zoë's phone\n")
    expect(page.locator("#enrolled b")).to_have_text(["access-point", "Zoë's phone"])
    expect(page.locator("#hearing")).to_be_hidden()

    stranger = "02:00:00:00:ff:01"
    button(page, "Find other devices").click()
    button(page, f"Choose {stranger}").click()
    assert stranger not in room.locator.log + (room.state / "site.toml").read_text()
    page.keyboard.type("a/b\n")
    expect(page.get_by_role("alert")).to_contain_text("would break a path or a topic")
    page.get_by_label("Name", exact=True).fill("tag")
    page.keyboard.press("Enter")
    expect(page.locator("#enrolled")).to_contain_text(stranger)
    button(page, "Remove tag").click()
    expect(page.locator("#enrolled li")).to_have_count(2)
    expect(page.locator("#enrol-words")).to_contain_text("Removed tag.")
    assert {name: device.mac for name, device in load_site(room.state).devices.items()} == {
        "Zoë's phone": 0x020000000001
    }

    view(page, "Floor")
    button(page, "Draw the outline").click()
    for corner in [(0, 0), (7, 0), (7, 5), (0, 5)]:
        tap(page, corner)
    button(page, "Save").click()
    expect(button(page, "Edit the outline")).to_be_visible()

    view(page, "Survey")
    expect(button(page, "Record support points")).to_be_hidden()
    begin(page, "Record a round")
    expect(page.locator("#survey-count")).to_have_text("round1: 0 of 88")
    record(page, room)
    record(page, room)
    button(page, "Finish").click()
    assert [set(point.captures) for point in points_in(room, "rounds/round1").values()] == [{"ap1", "ap2", "ap3"}] * 2
    button(page, "Resume round1").click()
    expect(page.locator("#survey-count")).to_have_text("round1: 2 of 88")
    folder = room.state / "rounds/round1"
    write_notes(folder, read_notes(folder).model_copy(update={"date": datetime.date(2020, 1, 1)}))
    button(page, "Finish").click()
    expect(page.locator("#unfinished-round")).to_contain_text("2 points, 86 to go · Zoë's phone · 2020-01-01")
    button(page, "Resume round1").click()
    expect(page.locator("#survey-count")).to_have_text("round1: 2 of 88")
    button(page, "Finish").click()

    button(page, "Train on this box").click()
    expect(page.locator("#job-title")).to_have_text("Training…")
    wait_for(lambda: children(room.locator))
    button(page, "Stop").click()
    expect(page.locator("#job-title")).to_have_text("Training was stopped")
    assert not children(room.locator)


def test_a_refused_adaptation_is_told_and_changes_nothing(replay, state, visit):
    (state / "support/support1").mkdir(parents=True)
    locator, old = replay(), State(state).active()
    page = visit(f"{locator.url}/#survey")
    button(page, "Adapt on support1").click()
    expect(page.locator("#job-title")).to_have_text("Not adapted", timeout=PATIENCE_MS)
    expect(page.locator("#job-words")).to_contain_text("In support1, there is no such folder")
    assert State(state).active() == old
    assert request(f"{locator.url}/api/adapt", "POST", {"kind": "support", "name": "../bundles"})[0] == 400
