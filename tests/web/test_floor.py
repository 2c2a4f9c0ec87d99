"""Drawing the outline and zones, and scaling a floor plan, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from edge.site import load_site
from tests.web.browsing import PHONE, button, pixels, request, tap

# A plan of 800 by 600, with a red square whose middle is at (300, 200) from its upper left, and a script.
PLAN = b"""<svg xmlns="http://www.w3.org/2000/svg" width="800" height="600"><script>alert(1)</script>
<rect x="280" y="180" width="40" height="40" fill="red"/></svg>"""
COLOUR_AT = """async ([x, y]) => {
  const shown = document.querySelector("#layer-plan image"), image = new Image();
  image.src = shown.getAttribute("href");
  await image.decode();
  const at = new DOMPoint(x, y).matrixTransform(world.getCTM()).matrixTransform(shown.getCTM().inverse());
  const pen = document.createElement("canvas").getContext("2d"), scale = image.width / shown.width.baseVal.value;
  pen.drawImage(image, -at.x * scale, -at.y * scale);
  return [...pen.getImageData(0, 0, 1, 1).data].map((value) => Math.round(value / 255));
}"""
RED, WHITE = [1, 0, 0, 1], [1, 1, 1, 1]


def drag(page, from_m, to_m):
    page.mouse.move(*pixels(page, from_m))
    page.mouse.down()
    page.mouse.move(*pixels(page, to_m), steps=3)
    page.mouse.up()


def test_zones_and_the_outline_are_drawn_and_edited(replay, state, visit, screen):
    (state / "site.toml").write_text("# Measured with a tape.\n" + (state / "site.toml").read_text())
    locator = replay()
    page = visit(f"{locator.url}/#floor", screen)
    for name in ("west", "east"):
        button(page, f"Delete {name}").click()
    expect(page.locator(".zone")).to_have_count(0)

    button(page, "Draw a zone").click()
    page.get_by_label("Zone's name").fill('Küche "1"')
    for corner in [(0.08, 0.06), (7, 5), (7, 0), (0, 5)]:
        tap(page, corner)
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("crosses itself")
    assert not load_site(state).zones
    button(page, "Remove corner 2").click()
    tap(page, (7, 0))
    tap(page, (7, 5))
    button(page, "Save").click()
    expect(page.locator(".zone text")).to_have_text('Küche "1"')
    assert load_site(state).zones['Küche "1"'].polygon_m == ((0, 0), (7, 0), (7, 5), (0, 5))
    locator.next_position(lambda position: position["zone"] == 'Küche "1"')

    button(page, 'Edit Küche "1"').click()
    drag(page, (7, 5), (5, 4))
    page.get_by_label("Zone's name").fill("hall")
    button(page, "Save").click()
    expect(page.locator(".zone text")).to_have_text("hall")
    assert load_site(state).zones["hall"].polygon_m[2] == (5, 4)
    again = {"name": "Hall", "polygon_m": [[0, 0], [1, 0], [1, 1]]}
    assert "already" in request(f"{locator.url}/api/zones", "PUT", again)[1]

    button(page, "Edit the outline").click()
    page.get_by_label("x of corner 2").fill("seven")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("is not a number")
    page.get_by_label("x of corner 2").fill("7,25")
    page.keyboard.press("Enter")
    expect(button(page, "Edit the outline")).to_be_visible()
    assert load_site(state).outline_m == ((0, 0), (7.25, 0), (7, 5), (0, 5))
    assert (state / "site.toml").read_text().startswith("# Measured with a tape.")


def test_a_floor_plan_is_scaled_by_two_taps_and_a_distance(replay, state, visit):
    def place_plan(direction):
        page.locator("#plan-file").set_input_files({"name": "plan.svg", "mimeType": "image/svg+xml", "buffer": PLAN})
        expect(page.locator("#plan-step")).to_contain_text("Tap a place A")
        expect(page.get_by_label("Distance from A to B")).to_have_value("")
        box = page.locator("#layer-draft image").bounding_box()
        for x, y in [(100, 500), (100, 100)]:
            page.mouse.click(box["x"] + box["width"] * x / 800, box["y"] + box["height"] * y / 600)
        page.get_by_label("Distance from A to B").fill("4")
        page.get_by_label("A is at x").fill("1")
        page.get_by_label("Direction").select_option(label=direction)
        button(page, "Save").click()
        expect(page.locator("#layer-plan image")).to_be_visible()

    url = replay().url
    page = visit(f"{url}/#floor", PHONE)
    page.locator("#plan-file").set_input_files({"name": "plan.png", "mimeType": "image/png", "buffer": b"%PDF-1.7"})
    expect(page.get_by_role("alert")).to_contain_text("not a picture")

    place_plan("Keep the picture upright")
    page.reload()
    expect(page.locator("#layer-plan image")).to_be_visible()
    assert [page.evaluate(COLOUR_AT, xy) for xy in ([2.9, 2.9], [3.1, 3.1], [3.3, 3], [3, 2.7])] == [RED] * 2 + [
        WHITE
    ] * 2
    assert b"alert" not in (state / "floor-plan/picture.jpg").read_bytes()

    button(page, "Correct its scale").click()
    distance = page.get_by_label("Distance from A to B")
    expect(distance).to_have_value("4")
    distance.fill("400")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("not in centimetres")
    distance.fill("8")
    button(page, "Save").click()
    expect(page.locator("#layer-plan image")).to_have_attribute("width", re.compile(r"^(15\.[89]|16(\.[01]|$))"))
    assert [page.evaluate(COLOUR_AT, xy) for xy in ([5, 6], [3, 3])] == [RED, WHITE]
    button(page, "Remove the plan").click()
    expect(page.locator("#layer-plan image")).to_have_count(0)

    place_plan("From A to B is along the x axis")
    assert [page.evaluate(COLOUR_AT, xy) for xy in ([4, -2], [4, -1.7])] == [RED, WHITE]
    placed = f"{url}/api/plan?x_m=0&y_m=0&width_m=8&height_m=6"
    assert "not a JPEG" in request(placed, "PUT", PLAN)[1]


def test_the_map_is_moved_by_fingers_and_keys(replay, visit):
    def metre_px():
        return pixels(page, (1, 0))[0] - pixels(page, (0, 0))[0]

    page = visit(replay().url, PHONE)
    expect(page.locator(".zone")).to_have_count(2)
    whole, (x, y) = metre_px(), pixels(page, (3, 2))
    fingers = page.context.new_cdp_session(page)
    for kind, apart in [("touchStart", 60), ("touchMove", 120), ("touchEnd", None)]:
        points = [{"id": 0, "x": x, "y": y}, {"id": 1, "x": x + apart, "y": y}] if apart else []
        fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert metre_px() == pytest.approx(2 * whole, rel=0.02)
    drag(page, (3, 2), (4, 2))
    assert pixels(page, (2, 2)) == pytest.approx([x, y], abs=2)
    button(page, "Show the whole floor").click()
    page.locator("#chart").press("+")
    assert metre_px() == pytest.approx(1.5 * whole)
