"""The live map in Chromium."""

import contextlib
import math
import socket
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from edge.site import edit_site
from tests.standins.ssh import wait_for
from tests.web.browsing import DESKTOP, PHONE, button, pixels, place_of, serve, view

VIEWS = ("Map", "Survey", "Devices", "Floor", "History")
# The least contrast of any text that is shown against what is behind it, and the page's own brightness.
CONTRAST = """() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const light = (...layers) => {
    for (const colour of layers) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (each) => (each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : []);
  const ratios = [...document.querySelectorAll("body *")]
    .filter((each) => each.checkVisibility() && each.firstChild?.nodeValue?.trim())
    .map((each) => light(getComputedStyle(each).color) / light(...behind(each)));
  return [Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio))), light(...behind(document.body))];
}"""
SMALLEST_TARGET = """() => Math.min(...[...document.querySelectorAll("button, nav a, summary, select, label, input")]
  .filter((each) => each.checkVisibility() && each.type !== "checkbox")
  .flatMap((each) => [each.offsetWidth, each.offsetHeight]))"""


def test_the_map_shows_the_room_and_says_what_is_missing(room, visit):
    edit_site(room.state, lambda site: site["devices"].update(tag={"mac": "02:00:00:00:00:77"}))
    room.stand((2, 3))
    url = serve(room)
    pages = [visit(url, screen) for screen in (PHONE, DESKTOP)]
    for page in pages:
        expect(page.get_by_text("Simulated site")).to_be_visible()
        expect(page.locator("#located li")).to_contain_text(["phone in west", "Not heard"])
        expect(page.locator("#receivers .state")).to_have_text(["Working"] * 3)
        assert place_of(page, page.locator(".receiver rect").nth(1)) == pytest.approx((0.3, 1.45), abs=0.03)
        assert place_of(page, page.locator(".zone polygon").nth(1)) == pytest.approx((5.25, 2.5), abs=0.03)
        wait_for(lambda page=page: math.dist(place_of(page, page.locator(".device .dot")), (2, 3)) < 0.6)
        assert 0 < float(page.locator(".radius").get_attribute("r")) < 2
        bar_m, metre_px = float(page.inner_text("#scale").split()[0]), pixels(page, (1, 0))[0] - pixels(page, (0, 0))[0]
        assert page.locator("#scale").bounding_box()["width"] == pytest.approx(bar_m * metre_px, abs=1)

        heat = page.locator("#layer-heat path")
        expect(heat).to_have_count(0)
        button(page, "Heat map of phone").click()
        expect(heat.last).to_be_visible()
        hottest = "() => { const b = document.querySelector('#layer-heat').lastChild.getBBox(); return [b.x, b.y] }"
        wait_for(lambda page=page, hottest=hottest: math.dist(page.evaluate(hottest), (2, 3)) < 1)
        button(page, "Heat map of phone").click()
        expect(heat).to_have_count(0)

    room.simulation.silent.add("ap2")
    room.stand((5, 2))
    for page in pages:
        expect(page.locator("#located li").first).to_contain_text("phone in east")
        assert page.evaluate("document.querySelector('.trail').getBBox().width") > 1
        expect(page.locator("#receivers .state")).to_have_text(["Working", "Silent", "Working"])
        expect(page.locator(".receiver.bad")).to_have_text("ap2")
    room.play([])
    expect(pages[0].locator("#located")).to_contain_text("it may be asleep")

    room.locator.kill()
    expect(pages[0].locator("#problems")).to_contain_text("out of date")
    room.locator.start()
    expect(pages[0].locator("#connection")).to_have_text("Live")


def test_drift_leads_to_the_survey(replay, visit):
    """The locator's own tests show when it finds drift. Here its finding is put into the answer."""
    page = visit(replay().url)
    drift = {"name": "drifted", "cause": "what ap1 hears no longer fits the model", "fix": "Run `edge adapt`."}
    page.route("**/api/live", lambda route: route.fulfill(json=route.fetch().json() | {"problems": [drift]}))
    expect(page.locator("#problems")).to_contain_text("What ap1 hears no longer fits the model. It is time to adapt")
    button(page, "Adapt").click()
    expect(page.get_by_text("This is a replay, so no point can be recorded.")).to_be_visible()
    expect(button(page, "Record support points")).to_be_disabled()
    page.unroute_all(behavior="ignoreErrors")


def test_every_view_fits_and_can_be_read_and_tapped_in_light_and_dark(replay, visit):
    url = replay().url
    for screen in (PHONE, DESKTOP):
        page, asked = visit("about:blank", screen), []
        page.on("request", lambda request, asked=asked: asked.append(request.url))
        page.goto(url)
        expect(page.locator("#located")).to_contain_text("phone in")
        for name in VIEWS:
            view(page, name)
            expect(page.get_by_role("region", name=name)).to_be_visible()
            assert page.evaluate(SMALLEST_TARGET) >= 44
            assert page.evaluate(
                "[...document.querySelectorAll('html, main')].every(e => e.scrollWidth <= e.clientWidth)"
            )
            for scheme in ("light", "dark"):
                page.emulate_media(color_scheme=scheme)
                contrast, brightness = page.evaluate(CONTRAST)
                assert contrast >= 4.5
                assert (brightness > 0.5) == (scheme == "light")
        assert {urlsplit(each).netloc for each in asked} == {urlsplit(url).netloc}


def test_names_stay_text(replay, state, visit):
    markup = "<img src=x onerror=alert(1)>"
    names = {"site": f"{markup}&amp;", "device": f"\"'{markup}", "zone": f"</text></svg>{markup}`"}

    def rename(site):
        site["name"] = names["site"]
        site["devices"] = {names["device"]: dict(site["devices"]["phone"]), "__proto__": {"mac": "02:00:00:00:00:77"}}
        site["zones"] = {names["zone"]: {"polygon_m": site["outline_m"]}}
        site["receivers"][markup] = {"position_m": [1, 1]}

    edit_site(state, rename)
    page = visit(replay().url)
    expect(page.locator("h1")).to_have_text(names["site"])
    expect(page.locator("#located b")).to_have_text([names["device"], "__proto__"])
    expect(page.locator("#located")).to_contain_text(f"in {names['zone']}")
    expect(page.locator("#receivers b").last).to_have_text(markup)
    expect(page.locator(".zone text, .device text")).to_have_text([names["zone"], names["device"]])
    button(page, f"Heat map of {names['device']}").click()
    expect(page.locator("#layer-heat path").last).to_be_visible()
    view(page, "Floor")
    expect(page.locator("#zones b")).to_have_text(names["zone"])
    expect(page.locator("img")).to_have_count(0)


def test_stalled_browsers_stop_neither_positions_nor_other_browsers(replay, visit):
    locator = replay()
    frozen = visit(locator.url)
    expect(frozen.locator("#located")).to_contain_text("phone in")
    debugger = frozen.context.new_cdp_session(frozen)
    debugger.send("Debugger.enable")
    debugger.send("Debugger.pause")
    server, asking = urlsplit(locator.url), "GET {} HTTP/1.1\r\nHost: localhost\r\n"
    stalls = [
        (asking.format("/") + "\r\n") * 1000,  # asks for more than its socket holds, and reads none of it
        asking.format("/api/live"),  # never ends its request
        "PUT /api/zones HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{",
    ]
    with contextlib.ExitStack() as stack:
        for stall in stalls:
            client = stack.enter_context(socket.create_connection((server.hostname, server.port)))
            client.sendall(stall.encode())
        known = len(locator.positions)
        wait_for(lambda: len(locator.positions) >= known + 25, 60)
        expect(visit(locator.url).locator("#located")).to_contain_text("phone in")
    debugger.send("Debugger.resume")
