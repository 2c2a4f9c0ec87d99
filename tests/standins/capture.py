"""A real `edge capture` process on a scratch state folder."""

import os
import subprocess

import tomlkit

from edge.box import load_box
from edge.capture.reader import CaptureReader
from edge.nexmon import Packets
from edge.radio import format_mac
from tests.commands import command_line
from tests.standins.ssh import free_port, wait_for


def write_site(state, receivers, macs, channel="157/80"):
    """`receivers` by name, each with the keys of its table in site.toml."""
    devices = {f"device{index}": {"mac": format_mac(mac)} for index, mac in enumerate(macs)}
    state.mkdir(parents=True, exist_ok=True)
    site = {"name": "test", "channel": channel, "receivers": receivers, "devices": devices}
    (state / "site.toml").write_text(tomlkit.dumps(site))


def write_capture_settings(state, **settings):
    """An edge.toml whose capture listens on a free port of loopback."""
    state.mkdir(parents=True, exist_ok=True)
    settings = {"listen": f"tcp://127.0.0.1:{free_port()}"} | settings
    (state / "edge.toml").write_text(tomlkit.dumps({"capture": settings}))


class CaptureProcess:
    def __init__(self, state, *options, **environment):
        self.state, self.log_file = state, state / "capture.log"
        self._line, self._environment = command_line("edge", "capture", "--state", state, *options), environment
        self.start()

    def start(self):
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(self._line, stderr=log, env=os.environ | self._environment)
        wait_for(lambda: "Serving" in self.log_file.read_text() or self.process.poll() is not None, 30)
        assert self.process.poll() is None, self.log_file.read_text()

    def reader(self, **options):
        return CaptureReader(load_box(self.state).capture, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


def read_until(reader, condition, timeout_s=10.0):
    """Poll until `condition(packets by receiver so far)` holds, and return those."""
    heard = {}

    def poll():
        for receiver, packets in reader.poll(0.02).items():
            heard[receiver] = Packets.join([heard.get(receiver, packets[:0]), packets])
        return condition(heard)

    wait_for(poll, timeout_s)
    return heard
