"""Every view and notice fits, from a screen of 320 px up. With SCREENSHOTS=FOLDER, each is also photographed."""

import itertools

import pytest
from playwright.sync_api import expect

from edge.health import problems
from edge.history.store import History
from edge.site import edit_site
from tests.web.browsing import PHONE, button, photograph, pixels, tap, told, view, write_points

SIZES = [(320, 568), (390, 740), (568, 320), (1200, 720)]
# In words: each control that is wider than its room or spills its text, and each short word that is broken.
FLAWS = """() => {
  const flaws = [], shown = (each) => each.checkVisibility(), name = (each) => each.id || each.textContent.trim();
  const beyond = (...both) => {
    const [inner, outer] = both.map((each) => each.getBoundingClientRect());
    return inner.left < outer.left - 1 || inner.right > outer.right + 1;
  };
  const all = (selector) => [...document.querySelectorAll(selector)].filter(shown);
  for (const each of all("html, main, header, nav, #map-bar")) {
    if (each.scrollWidth > each.clientWidth) flaws.push(`${each.localName} scrolls sideways`);
  }
  for (const each of all("button, a, input, select, summary, .badge, .state")) {
    if (beyond(each, each.parentElement)) flaws.push(`${name(each)} overflows`);
  }
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
  while (texts.nextNode()) {
    const text = texts.currentNode, control = text.parentElement.closest("button, nav a, li, .notice, .card");
    if (!shown(text.parentElement) || text.parentElement.closest("svg, select, h1")) continue;
    for (const { 0: word, index } of text.data.matchAll(/[^\\s\\-\\/]{2,24}(?=\\s|$)/g)) {
      if (/\\S/.test(text.data[index - 1] ?? "")) continue;
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      if (new Set([...range.getClientRects()].map((part) => part.top)).size > 1) flaws.push(`"${word}" is broken`);
      if (control && beyond(range, control)) flaws.push(`"${word}" spills`);
    }
  }
  if (shown(chart) && chart.getBoundingClientRect().height < 170) flaws.push("the map is too low");
  return flaws;
}"""
BOXES = """selector => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility())
  .map((each) => each.getBoundingClientRect()).map(({ left, top, right, bottom }) => [left, top, right, bottom])"""
PICTURE = {
    "name": "plan.svg",
    "mimeType": "image/svg+xml",
    "buffer": b'<svg xmlns="http://www.w3.org/2000/svg" width="8" height="6"/>',
}


def check(page, name):
    for width, height in SIZES:
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate(FLAWS) == [], f"{name} at {width} px"
        photograph(page, name)
    page.set_viewport_size(PHONE["viewport"])


def open_and_check(page, opener, shown, name, closer):
    button(page, opener).click()
    expect(page.locator(shown)).to_be_visible()
    check(page, name)
    button(page, closer).click()
    expect(page.locator(shown)).to_be_hidden()


def test_each_view_and_notice_fits(room, page_of):
    def two_floors(site):
        site["floors"] = {
            "ground": {"elevation_m": 0, "outline_m": site.pop("outline_m")},
            "first floor": {"elevation_m": 3},
        }
        for entry in (*site["receivers"].values(), *site["zones"].values()):
            entry["floor"] = "ground"

    write_points(room.state, "round", [(1, 1), (2, 2)])
    edit_site(room.state, two_floors)
    History(room.state).switch_on()
    page = page_of()
    room.stand((2, 3))
    expect(page.locator("#located")).to_contain_text("phone in west")
    for name in ("Map", "Devices", "Floor", "History", "Survey"):
        view(page, name)
        check(page, name.lower())
    open_and_check(page, "Look at round1", "#point-form", "look", "Back")
    open_and_check(page, "Resume round1", "#record", "points", "Finish")
    open_and_check(page, "Take a stroll", "#corner", "stroll", "Finish")
    button(page, "Train on this box").click()
    check(page, "job")
    view(page, "Floor")
    open_and_check(page, "Edit west", "#shape-form", "zone", "Cancel")
    open_and_check(page, "Place ap1", "#receiver-form", "receiver", "Cancel")
    open_and_check(page, "Add a floor", "#floor-form", "new-floor", "Cancel")
    page.locator("#plan-file").set_input_files(PICTURE)
    expect(page.locator("#plan-form")).to_be_visible()
    check(page, "plan")

    view(page, "Devices")
    button(page, "Find other devices").click()
    page.get_by_label("Name", exact=True).fill("tag")
    page.get_by_label("WiFi address").fill("02:00")
    button(page, "Enrol").click()
    expect(page.locator("#mistake")).to_be_visible()
    expect(page.locator("#heard li").first).to_be_visible()
    check(page, "mistake")

    every = [
        problems.NO_DEVICES,
        problems.NO_MODEL,
        problems.OVERLOADED,
        problems.drifted("ap1"),
        problems.anchor_missing("ap"),
    ]
    live = told(room.url, "live")
    live["problems"] += [problem.model_dump() for problem in every]
    page.route("**/api/live", lambda route: route.fulfill(json=live))
    view(page, "Map")
    expect(page.locator("#problems li")).to_have_count(len(live["problems"]))
    check(page, "notices")
    page.unroute_all(behavior="ignoreErrors")
    room.capture.process.kill()
    expect(page.locator("#connection")).to_have_text("Not hearing")
    check(page, "deaf")
    room.locator.kill()
    expect(page.locator("#connection")).to_have_text("No connection")
    check(page, "lost")

    page.evaluate("Object.assign(document.querySelector('#problems p').style, { flex: 'none', width: '12px' })")
    assert '"date." is broken' in page.evaluate(FLAWS), "the check can fail"


def test_crowded_devices_can_be_told_apart_and_picked_out(replay, state, visit):
    names = ["phone", *(f"Device number {number}" for number in range(1, 10))]
    edit_site(
        state, lambda site: site["devices"].update({name: {"mac": f"02:00:00:00:01:0{name[-1]}"} for name in names[1:]})
    )
    locator = replay()
    page = visit(locator.url, PHONE)
    expect(page.locator("#located")).to_contain_text("phone in")
    live = told(locator.url, "live")
    places_m = [
        (0.05 + 0.1 * (number % 3), 4.9 - 0.1 * (number // 3)) if number < 5 else (4 + 0.1 * number, 2)
        for number in range(10)
    ]
    live["positions"] = [
        live["positions"][0] | {"device": name, "x": x, "y": y} for name, (x, y) in zip(names, places_m, strict=True)
    ]
    page.emulate_media(reduced_motion="reduce")
    page.route("**/api/live", lambda route: route.fulfill(json=live))
    expect(page.locator(".device text").filter(visible=True)).to_have_count(10)
    check(page, "crowd")
    for _ in range(3):
        page.wait_for_event("requestfinished")
    (chart,), labels = page.evaluate(BOXES, "#chart"), page.evaluate(BOXES, ".label text")
    assert len(labels) == 13
    assert all(
        chart[0] <= left and chart[1] <= top and right <= chart[2] and bottom <= chart[3]
        for left, top, right, bottom in labels
    )
    for a, b in itertools.combinations(labels, 2):
        assert min(a[2], b[2]) - max(a[0], b[0]) < 2 or min(a[3], b[3]) - max(a[1], b[1]) < 3
    colours = "all => all.map((each) => getComputedStyle(each).color)"
    assert len(set(page.locator(".device").evaluate_all(colours))) == 10
    button(page, f"Show {names[7]} on the map").click()
    expect(page.locator(".device.picked")).to_have_text(names[7])
    expect(page.locator(".device").first).to_have_css("opacity", "0.2")
    page.unroute_all(behavior="ignoreErrors")

    view(page, "Floor")
    before = page.locator(".zone").evaluate_all(colours)
    button(page, "Edit west").click()
    page.get_by_label("Zone's name").fill("hall")
    button(page, "Save").click()
    for _ in ("now", "after a reload"):
        expect(page.locator(".zone text")).to_have_text(["hall", "east"])
        assert page.locator(".zone").evaluate_all(colours) == before
        page.reload()


def test_nothing_covers_the_floor_and_the_axes_meet_at_the_origin(replay, state, visit):
    edit_site(state, lambda site: [site.pop(key) for key in ("outline_m", "zones")])
    page = visit(f"{replay().url}/#floor", PHONE)
    button(page, "Draw the outline").click()
    (chart,), (axes,) = page.evaluate(BOXES, "#chart"), page.evaluate(BOXES, ".origin path")
    assert all(top >= chart[3] for _, top, _, _ in page.evaluate(BOXES, "#map-bar button"))
    assert [axes[0], axes[3]] == pytest.approx(pixels(page, (0, 0)), abs=4)
    tap(page, (0.15, -0.1))
    expect(page.locator("#corners input")).to_have_count(2)
    assert [field.input_value() for field in page.locator("#corners input").all()] == ["0", "0"]
