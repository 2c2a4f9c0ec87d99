"""Real Chromium, and a simulated room with a running daemon for it to look at."""

import re

import pytest
import tomlkit
from playwright.sync_api import expect, sync_playwright

from tests.standins.room import LocatorProcess, Room
from tests.web.browsing import DESKTOP, FLAGS, PHONE, chromium, serve


@pytest.fixture(scope="package")
def playwright():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="package")
def browser(playwright):
    return playwright.chromium.launch(executable_path=chromium(), args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if a script breaks, or the page asks for anything that its policy forbids.

    Its questions are listed in `page.asked`, and answered with `page.agrees`.
    """
    contexts, faults = [], []

    def visit(url, screen=DESKTOP, **options):
        contexts.append(browser.new_context(**screen, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: faults.append(said.text) if _is_fault(said) else None)
        page.asked, page.agrees = [], True
        page.on("dialog", lambda dialog: _answer(page, dialog) if dialog.type == "confirm" else faults.append(dialog))
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


def _answer(page, dialog):
    page.asked.append(dialog.message)
    (dialog.accept if page.agrees else dialog.dismiss)()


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
def page_of(room, visit):
    """Starts the room's daemons, and opens their page once every receiver works."""

    def page_of(screen=PHONE):
        room.play([])
        page = visit(serve(room), screen)
        expect(page.locator("#receivers .state")).to_have_text(["Working"] * len(room.routers))
        return page

    return page_of


@pytest.fixture
def replay(trained, state):
    """Starts `edge run` on the simulated walk, with more keys for [web]. Its page is at `.url`."""
    started = []

    def replay(before=(), recording=trained.site / "walk", **web):
        (state / "edge.toml").write_text(tomlkit.dumps({"web": {"port": 0} | web}))
        options = "--replay", recording, "--loop", "--web"
        started.append(locator := LocatorProcess(state, *options, before=before))
        locator.url = re.search(r"Serving (\S+)/", locator.log)[1]
        return locator

    yield replay
    for locator in started:
        locator.kill()
