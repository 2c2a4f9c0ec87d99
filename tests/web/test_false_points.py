"""Ways in which a point could be saved under a place where its device was not."""

from playwright.sync_api import expect

from edge.site import edit_site, load_site, read_notes
from tests.standins.ssh import wait_for
from tests.web.browsing import (
    PHONE,
    begin,
    button,
    go_to_target,
    points_in,
    record,
    request,
    tap,
    told,
    view,
)

TAG = 0x020000000077
# Half a second lasts until `release()`, however slow the machine is.
HOLD_HALF_A_SECOND = """() => {
  const usual = setTimeout, held = [];
  window.setTimeout = (action, ms) => (ms === 500 ? held.push(action) && 0 : usual(action, ms));
  window.release = () => ((window.setTimeout = usual), held.forEach((action) => action()));
}"""


def double_tap(page, control, appearing):
    """Twice where a control is, the second time once the first has made something else appear."""
    control.hover()
    box = control.bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.evaluate(HOLD_HALF_A_SECOND)
    page.touchscreen.tap(*middle)
    expect(appearing).to_be_visible()
    page.touchscreen.tap(*middle)
    page.evaluate("release()")


def test_leaving_the_view_gives_the_point_up_and_keeps_the_good_one(room, page_of):
    page = page_of()
    begin(page, "Record support points")
    record(page, room)
    capture = points_in(room, "support/support1")["s01"].captures["ap1"]
    good = capture.read_bytes()
    button(page, "Redo last").click()
    for leave in (page.go_back, lambda: view(page, "Map")):
        go_to_target(page, room, rate_hz=2)  # so that the point is far from whole when the view is left
        button(page, "Record again").click()
        wait_for(lambda: told(room.url, "live")["recording"], 30)
        leave()
        expect(page.get_by_role("region", name="Map")).to_be_visible()
        room.stand((6.5, 4.5), rate_hz=80)
        wait_for(lambda: not told(room.url, "live")["recording"], 30)
        view(page, "Survey")
        expect(page.locator("#survey-words")).to_contain_text("Interrupted, so nothing was saved")
        assert capture.read_bytes() == good

    # The box has the last word: a redo that it saved is told as saved, although the page never heard of it.
    go_to_target(page, room)
    page.route("**/api/live", lambda route: route.abort() if capture.read_bytes() != good else route.fallback())
    button(page, "Record again").click()
    expect(page.locator("#connection")).to_have_text("No connection")
    page.unroute_all(behavior="ignoreErrors")
    page.reload()
    expect(page.locator("#survey-words")).to_contain_text("Saved s01.")


def test_a_double_tap_acts_once(room, page_of):
    page, sockets = page_of(), []
    page.on("websocket", lambda socket: sockets.append(socket))
    view(page, "Survey")
    page.locator("#survey-start details").evaluate("options => options.open = true")
    page.get_by_label("Frames per point").fill("30")
    # Whatever the layout, the second tap finds the button that would do harm under it.
    cover = """([id, over]) => Object.assign(document.getElementById(id).style, over
      ? { position: "fixed", inset: "0", zIndex: 1 } : { position: "", inset: "", zIndex: "" })"""
    page.evaluate(cover, ["record", True])
    double_tap(page, button(page, "Record support points"), page.locator("#record"))
    expect(page.locator("#record")).to_have_text("Record")
    page.evaluate(cover, ["record", False])
    assert not sockets and not told(room.url, "live")["recording"]

    record(page, room)
    button(page, "Finish").click()
    page.evaluate(cover, ["job-close", True])
    double_tap(page, button(page, "Adapt on support1"), page.locator("#job-close"))
    page.evaluate(cover, ["job-close", False])
    assert not page.asked and told(room.url, "live")["job"]["state"] != "stopped"

    view(page, "Floor")
    button(page, "Draw a zone").click()
    page.get_by_label("Zone's name").fill("desk")
    for corner in [(1, 1), (2, 1), (2, 2)]:
        tap(page, corner)
    double_tap(page, button(page, "Save"), button(page, "Edit desk"))
    expect(button(page, "Draw a zone")).to_be_focused()
    expect(page.locator("#mistake")).to_be_hidden()


def test_a_survey_keeps_its_device_and_none_is_guessed(room, page_of):
    edit_site(room.state, lambda site: site["devices"].update(tag={"mac": "02:00:00:00:00:77"}))
    page = page_of()
    view(page, "Survey")
    button(page, "Record a round").click()
    expect(page.get_by_role("alert")).to_contain_text("does not know which device you carry")
    page.get_by_label("Device that you carry").select_option("tag")
    begin(page, "Record a round")
    record(page, room, mac=TAG)
    page.reload()
    expect(page.locator("#survey-words")).to_contain_text("hold tag")
    button(page, "Finish").click()
    expect(button(page, "Resume round1")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Device that you carry")).to_have_value("tag")
    begin(page, "Record a new round")
    record(page, room, mac=TAG)
    assert list(read_notes(room.state / "rounds/round2").devices) == ["tag"]


def test_two_pages_cannot_work_past_each_other(room, page_of, visit):
    first = page_of()
    begin(first, "Record support points")
    second = visit(f"{room.url}/#survey", PHONE)
    expect(second.locator("#elsewhere-words")).to_contain_text("support1 is open with phone, but not on this page")

    # The first page is slow to hear of it, and still shows its own survey.
    stale = {part: told(room.url, part) for part in ("live", "work")}
    first.route("**/api/live", lambda route: route.fulfill(json=stale["live"]))
    button(second, "Finish it").click()
    begin(second, "Record a round")
    go_to_target(first, room)
    button(first, "Record").click()
    expect(first.get_by_role("alert")).to_contain_text("The open survey has changed meanwhile")
    first.unroute_all(behavior="ignoreErrors")
    expect(first.locator("#elsewhere-words")).to_contain_text("round1 is open")
    assert not (room.state / "rounds").exists() and not (room.state / "support").exists()
    assert (
        request(f"{room.url}/api/survey/skip", "POST", {"point": "p001", "version": stale["work"]["open"]["version"]})[
            0
        ]
        == 409
    )

    button(first, "Go on with it here").click()
    expect(second.locator("#survey-elsewhere")).to_be_visible()
    record(first, room, "p001")

    for page, name in ((first, "kitchen"), (second, "hall")):
        view(page, "Floor")
        button(page, "Edit west").click()
        page.get_by_label("Zone's name").fill(name)
    button(first, "Save").click()
    expect(button(first, "Edit kitchen")).to_be_visible()
    button(second, "Save").click()
    expect(second.get_by_role("alert")).to_contain_text("The zone west has changed meanwhile")
    assert list(load_site(room.state).zones) == ["kitchen", "east"]
