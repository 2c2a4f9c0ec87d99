"""The main path in Firefox, which Playwright cannot drive as Debian ships it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import marionette_driver as marionette
import pytest

from edge.site import edit_site, load_recording, load_site
from tests.standins.ssh import free_port, wait_for
from tests.web.browsing import points_in, serve


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def until(self, condition):
        missing = marionette.errors.NoSuchElementException
        return marionette.Wait(self.driver, timeout=60, ignored_exceptions=missing).until(condition)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def shows(self, selector, text):
        self.until(lambda _: text in self.find(selector).text)

    def press(self, label):
        """Once the shield against double taps has gone."""
        path = f'//*[self::button or self::a][normalize-space()="{label}"]'
        self.until(lambda _: not self.find("#shield").is_displayed())
        self.until(lambda driver: [each for each in driver.find_elements("xpath", path) if each.is_displayed()])[
            0
        ].click()

    def tap(self, x_m, y_m):
        script = "const { a, d, e, f } = document.getElementById('world').getScreenCTM(); return [a, d, e, f]"
        right, up, left, bottom = self.driver.execute_script(script)
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(round(left + right * x_m), round(bottom + up * y_m)).click().perform()


@pytest.fixture
def firefox(tmp_path):
    if not (program := os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox is not on the PATH, and FIREFOX names no other")
    (profile := tmp_path / "firefox").mkdir()
    # No name leads anywhere, so it reaches nothing but the box.
    preferences = {"marionette.port": (port := free_port()), "network.dns.disabled": True, "network.proxy.type": 0}
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in preferences.items()))
    line, environment = (
        [program, "--headless", "--marionette", "--profile", profile],
        os.environ | {"HOME": str(profile)},
    )
    with subprocess.Popen(line, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            driver = marionette.marionette.Marionette(port=port, startup_timeout=120)
            driver.start_session()
            yield Firefox(driver)
            driver.delete_session()
        finally:
            process.terminate()


def test_from_enrolling_to_a_position(firefox, room):
    edit_site(room.state, lambda site: [site.pop(key) for key in ("devices", "outline_m")])
    room.stand((2, 3), rate_hz=80)
    firefox.driver.navigate(serve(room))
    firefox.press("Enrol")
    firefox.press("Find other devices")
    firefox.until(lambda _: firefox.find('[aria-label="Choose 02:00:00:00:00:01"]')).click()
    firefox.find("[name=device]").send_keys("phone")
    firefox.press("Enrol")
    firefox.shows("#enrol-words", "Enrolled phone.")

    firefox.press("Floor")
    firefox.press("Draw the outline")
    for corner in [(0, 0), (7, 0), (7, 5), (0, 5)]:
        firefox.tap(*corner)
    firefox.press("Save")
    firefox.shows("#edit-outline", "Edit the outline")
    assert load_site(room.state).outline_m == ((0, 0), (7, 0), (7, 5), (0, 5))

    firefox.press("Survey")
    firefox.press("Take a stroll")
    firefox.press("Start")
    wait_for(lambda: firefox.press("At the corner") or (room.state / "rounds/round1").exists(), 60)  # at first too soon
    firefox.press("Pause")
    firefox.press("Finish")
    assert load_recording(room.state / "rounds/round1", load_site(room.state)).route.is_leg.any()

    firefox.press("Record support points")
    firefox.shows("#target", "s01")
    firefox.tap(2, 3)
    firefox.shows("#target", "extra1")
    firefox.press("Record")
    firefox.shows("#survey-words", "Saved extra1.")
    assert points_in(room, "support/support1")["extra1"].xy_m == pytest.approx((2, 3), abs=0.06)
    firefox.press("Finish")
    firefox.press("Adapt on support1")
    firefox.shows("#job-title", "Adapted")
    firefox.press("Map")
    firefox.shows("#located", "phone in west")
    firefox.shows(".device text", "phone")
    if folder := os.environ.get("SCREENSHOTS"):
        Path(folder, "firefox.png").write_bytes(firefox.driver.screenshot(format="binary"))
