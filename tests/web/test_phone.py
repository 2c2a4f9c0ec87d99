"""A phone on the box's network: Chromium in a network namespace of its own, which scans the code and enrols itself."""

import contextlib
import shlex
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from edge.site import edit_site, load_site
from tests.commands import run
from tests.standins.network import ip, private_lan
from tests.standins.room import Room
from tests.standins.ssh import wait_for
from tests.web.browsing import FLAGS, PHONE, button, chromium
from trainer.simulate.traffic import DEVICE_MAC

PIXELS = 6


def scanned(lines, picture):
    """What a camera reads off a dark terminal, where a character is two of the code's squares high."""
    rows = [[glyph in lit for glyph in line] for line in lines for lit in ("█▀", "█▄")]
    grey = b"".join(bytes(255 * square for square in row for _ in range(PIXELS)) * PIXELS for row in rows)
    picture.write_bytes(f"P5 {len(rows[0]) * PIXELS} {len(rows) * PIXELS} 255\n".encode() + grey)
    return subprocess.check_output(["zbarimg", "--quiet", "--raw", "--nodbus", picture], text=True).strip()


@contextlib.contextmanager
def phone_on_the_cable(script):
    """Makes `script` start Chromium at the cable's far end, with the address of the simulated phone."""
    line = ["unshare", "--net", "sh", "-c", "echo ready; read -r _"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        ip("address add 10.9.0.1/24 dev box")
        ip(f"link set air address 02:00:00:00:00:01 netns {holder.pid}")
        for command in ("address add 10.9.0.2/24 dev air", "link set air up", "link set lo up"):
            subprocess.run([*inside, "ip", *command.split()], check=True)
        script.write_text(f'#!/bin/sh\nexec {shlex.join([*inside, chromium()])} "$@"\n')
        script.chmod(0o755)
        yield script


def test_a_phone_scans_the_code_and_enrols_itself(playwright, trained, state, tmp_path):
    if not shutil.which("zbarimg"):
        pytest.skip("zbarimg is not on the PATH")
    edit_site(state, lambda site: site.pop("devices"))
    with (
        private_lan(),
        phone_on_the_cable(tmp_path / "phone") as phone,
        Room(tmp_path, state, trained.simulation()) as room,
    ):
        room.configure(web={"listen": "0.0.0.0"})
        room.stand((2, 3))
        room.start_capture()
        room.start_locator("--web")
        *code, printed = run("edge", "link", "--state", state).splitlines()
        link = scanned(code, tmp_path / "code.pgm")
        assert link == printed and link.startswith("https://10.9.0.1:")

        browser = playwright.chromium.launch(executable_path=phone, args=FLAGS)
        room.callback(browser.close)
        page = browser.new_page(**PHONE, ignore_https_errors=True)
        page.goto(link)
        button(page, "Enrol").click()
        button(page, "Enrol this phone").click()
        expect(page.locator("#heard")).to_contain_text("This phone")
        expect(page.get_by_label("Name", exact=True)).to_be_focused()
        page.keyboard.type("mine\n")
        wait_for(lambda: load_site(state).devices, 30)
        assert load_site(state).devices["mine"].mac == DEVICE_MAC
        page.get_by_role("link", name="Map").click()
        expect(page.locator("#located")).to_contain_text("mine in west")
