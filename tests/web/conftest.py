"""Real Chromium, and a simulated room with a running daemon for it to look at."""

import os
import re
import shutil

import pytest
import tomlkit
from playwright.sync_api import expect, sync_playwright

from tests.standins.room import LocatorProcess, Room
from tests.web.browsing import DESKTOP, PHONE

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    # Made-up names lead to this machine, and no other name leads anywhere.
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="package")
def browser():
    if not (program := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH, and CHROMIUM names no other")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if a script breaks, or the page asks for anything that its policy forbids."""
    contexts, faults = [], []

    def visit(url, screen=DESKTOP, **options):
        contexts.append(browser.new_context(**screen, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: faults.append(said.text) if _is_fault(said) else None)
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog))
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


def _is_fault(said):
    refused = ("Failed to load resource", "WebSocket connection", "Access to fetch")
    return said.type == "error" and not said.text.startswith(refused)


@pytest.fixture(params=[PHONE, DESKTOP], ids=["phone", "desktop"])
def screen(request):
    return request.param


@pytest.fixture
def room(trained, state, tmp_path):
    """Nothing runs in it yet."""
    with Room(tmp_path, state, trained.simulation()) as room:
        yield room


@pytest.fixture
def replay(trained, state):
    """Starts `edge run` on the simulated walk, with more keys for [web]. Its page is at `.url`."""
    started = []

    def replay(before=(), **web):
        (state / "edge.toml").write_text(tomlkit.dumps({"web": {"port": 0} | web}))
        options = "--replay", trained.site / "walk", "--loop", "--web"
        started.append(locator := LocatorProcess(state, *options, before=before))
        locator.url = re.search(r"Serving (\S+)/", locator.log)[1]
        return locator

    yield replay
    for locator in started:
        locator.kill()
