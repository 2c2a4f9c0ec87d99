"""What a person does with the page."""

import contextlib
import json
import os
import re
import shutil
import ssl
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

from edge.model.state import State
from edge.site import load_site, load_survey
from edge.survey import open_survey
from tests.standins.traffic import frames_from

PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1200, "height": 720}}
PATIENCE_MS = 180_000  # for a command of lower priority on a busy machine
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    # Made-up names lead to this machine, and no other name leads anywhere. The last address is in a test's namespace.
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE 10.9.0.1",
]


def chromium():
    if not (program := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH, and CHROMIUM names no other")
    return program


def serve(room):
    """Starts the room's daemons, and returns the page's address."""
    room.start_capture()
    room.start_locator("--web")
    return room.url


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def view(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def pixels(page, xy_m):
    """Where a place on the floor is on the screen."""
    script = "([x, y]) => { const at = new DOMPoint(x, y).matrixTransform(world.getScreenCTM()); return [at.x, at.y] }"
    return page.evaluate(script, list(xy_m))


def place_of(page, mark):
    """Where the middle of something that is drawn is on the floor."""
    box, (left, bottom), (right, _) = mark.bounding_box(), pixels(page, (0, 0)), pixels(page, (1, 0))
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return (middle[0] - left) / (right - left), (bottom - middle[1]) / (right - left)


def tap(page, xy_m):
    touch = page.evaluate("navigator.maxTouchPoints")
    (page.touchscreen.tap if touch else page.mouse.click)(*pixels(page, xy_m))


def photograph(page, name):
    """In light and dark, if SCREENSHOTS names a folder."""
    for scheme in ("light", "dark") if "SCREENSHOTS" in os.environ else ():
        page.emulate_media(color_scheme=scheme)
        page.wait_for_timeout(250)
        page.screenshot(path=Path(os.environ["SCREENSHOTS"], f"{name}-{page.viewport_size['width']}-{scheme}.png"))


def begin(page, kind, frames=40):
    """Opens a survey of points by its button."""
    view(page, "Survey")
    page.locator("#survey-start details").evaluate("options => options.open = true")
    page.get_by_label("Frames per point").fill(str(frames))
    button(page, kind).click()
    expect(page.locator("#survey-open")).to_be_visible()


def go_to_target(page, room, **transmitter):
    name, x, y = re.fullmatch(r"(.+) at x (\S+), y (\S+)", page.inner_text("#target")).groups()
    room.stand((float(x), float(y)), **{"rate_hz": 50} | transmitter)
    return name


def record(page, room, expected=None, press=lambda record_button: record_button.click(), **transmitter):
    """Records the next point, which is the `expected` one."""
    if expected:
        expect(page.locator("#target")).to_contain_text(f"{expected} at")
    name = go_to_target(page, room, **transmitter)
    press(page.locator("#record"))
    expect(page.locator("#survey-words")).to_contain_text(f"Saved {name}.")


def points_in(room, folder):
    return {point.name: point for point in load_survey(room.state / folder, load_site(room.state)).points}


def write_points(state, kind, places_m, **options):
    """A survey on the disk, whose few frames are no good for learning. Returns its surveyor."""
    surveyor = open_survey(State(state), kind, new=True, frames=5, **options)
    mac = load_site(state).devices[surveyor.device].mac
    for xy_m in places_m:
        attempt, now_s = surveyor.begin(surveyor.add_point(*xy_m)), time.monotonic()
        attempt.hear(dict.fromkeys(attempt.progress.frames, frames_from(mac, 6, start_s=now_s)), now_s + 1)
        surveyor.save(attempt)
    return surveyor


def children(locator):
    tasks = Path(f"/proc/{locator.process.pid}/task").glob("*/children")
    with contextlib.suppress(FileNotFoundError):  # a thread has ended
        return [pid for task in tasks for pid in task.read_text().split()]
    return children(locator)


def told(url, part):
    """A part of the state that the page draws from."""
    return json.loads(request(f"{url}/api/{part}")[1])


def trusting(authority):
    """A client's TLS settings for this file alone."""
    return ssl.create_default_context(cafile=authority)


def request(url, method="GET", body=None, authority=None, **headers):
    """The status and the text of the answer to a program. Underscores in a header's name stand for dashes."""
    content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    tls = urllib.request.HTTPSHandler(context=authority and trusting(authority))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
    try:
        answer = opener.open(urllib.request.Request(url, content, headers, method=method), timeout=20)
    except urllib.error.HTTPError as refusal:
        answer = refusal
    with answer:
        return answer.status, answer.read().decode(errors="replace")
