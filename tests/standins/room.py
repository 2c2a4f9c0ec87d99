"""A simulated room on the air: stand-in routers behind ssh, a real `edge capture`, and a real `edge run`.

with Room(tmp_path, state, Trained.simulation()) as room:
    room.stand((2, 3))                   # the phone transmits there, with the anchor and a stranger
    room.start_capture()
    locator = room.start_locator()       # its page is at room.url
"""

import contextlib
import json
import os
import subprocess
import threading
import time

import numpy as np
import tomlkit

from edge.nexmon import Packets
from edge.site import edit_site
from edge.view.status import ask_status
from tests.commands import command_line
from tests.standins.capture import CaptureProcess
from tests.standins.ssh import SshKeys, SshReceiver, free_port, wait_for
from trainer.simulate import Transmitter, still
from trainer.simulate.simulation import ANCHOR_MAC


class LocatorProcess:
    """`edge run --json`. `positions` holds all that it has printed, each with the monotonic time that it was `read`."""

    def __init__(self, state, *options, before=(), **environment):
        self.state, self.positions, self.log = state, [], ""
        self._line = [*before, *command_line("edge", "run", "--state", state, "--json", *options)]
        self._environment = os.environ | environment
        self.start()

    def start(self):
        ready = "Serving" if "--web" in self._line else "Running"  # a replay says only the first
        pipe, started = subprocess.PIPE, self.log.count(ready)
        self.process = subprocess.Popen(self._line, stdout=pipe, stderr=pipe, text=True, env=self._environment)
        for reader in (self._read_positions, self._read_log):
            threading.Thread(target=reader, args=(self.process,), daemon=True).start()
        try:
            wait_for(lambda: self.log.count(ready) > started or self.process.poll() is not None, 30)
        except BaseException:
            self.process.kill()
            raise
        assert self.process.poll() is None, self.log

    def status(self):
        return ask_status(self.state)

    def problems(self):
        return {problem.name for problem in self.status().problems}

    def next_position(self, condition=lambda position: True, timeout_s=10.0):
        """The first from now on that meets the condition."""
        known = len(self.positions)
        return wait_for(lambda: next(filter(condition, self.positions[known:]), None), timeout_s)

    def _read_positions(self, process):
        with process.stdout:
            for line in process.stdout:
                with contextlib.suppress(ValueError):  # a line that a kill cut short
                    self.positions.append(json.loads(line) | {"read": time.monotonic()})

    def _read_log(self, process):
        with process.stderr:
            for line in process.stderr:
                self.log += line

    def kill(self):
        self.process.kill()
        self.process.wait()


def with_beacons(packets, start_s):
    """Timed from `start_s`, and with the anchor's frames marked as beacons, as today's firmware does."""
    payloads = np.frombuffer(packets.buffer, np.uint8).copy()
    payloads[packets.start[packets.mac == ANCHOR_MAC] + 3] = 0x80
    return Packets.find(payloads.tobytes(), packets.start, packets.length, packets.time_s - start_s)


class Room(contextlib.ExitStack):
    """Writes edge.toml with free ports, and the receivers' hosts into site.toml if there is one."""

    def __init__(self, folder, state, simulation):
        super().__init__()
        self.state, self.simulation, self._playing = state, simulation, None
        keys, port = SshKeys(folder / "ssh"), free_port()
        self.routers = {name: self.enter_context(SshReceiver(folder / name, keys)) for name in simulation.radios}
        self.url = f"http://127.0.0.1:{port}"
        self._box = {"capture": keys.settings | {"listen": f"tcp://127.0.0.1:{free_port()}"}, "web": {"port": port}}
        state.mkdir(exist_ok=True)
        self.configure()
        for name, router in self.routers.items() if (state / "site.toml").exists() else ():
            edit_site(state, lambda site: site["receivers"][name].update(host=router.host))  # noqa: B023
        self.go_on_air()

    def go_on_air(self):
        closing = threading.Event()
        for name in self.routers:  # a thread for each, since writing to a hung one blocks
            threading.Thread(target=self._pump, args=(name, closing), daemon=True).start()
        self.callback(closing.set)

    def configure(self, **tables):
        """Add keys to the tables of edge.toml, as in `configure(mqtt={"broker": url})`."""
        self._box |= {name: self._box.get(name, {}) | keys for name, keys in tables.items()}
        (self.state / "edge.toml").write_text(tomlkit.dumps(self._box))

    def start_capture(self, *options, **environment):
        self.capture = self.enter_context(CaptureProcess(self.state, *options, **environment))
        return self.capture

    def start_locator(self, *options, **settings):
        self.locator = LocatorProcess(self.state, *options, **settings)
        self.callback(self.locator.kill)
        return self.locator

    def stand(self, xy_m, **transmitter):
        self.play([Transmitter(still(xy_m), **transmitter)])

    def play(self, transmitters=(), duration_s=1.0):
        """Put this long of them, with the simulation's background, on the air in a loop."""
        start_s = self.simulation.epoch_s + self.simulation.elapsed_s
        heard = self.simulation.transmit(transmitters, duration_s)
        self.play_packets({name: with_beacons(each, start_s) for name, each in heard.items()}, duration_s)

    def play_packets(self, packets_by_receiver, duration_s):
        """Their times run from 0 to `duration_s`."""
        self._playing = packets_by_receiver, duration_s, time.monotonic()

    def _pump(self, name, closing):
        sent_s = time.monotonic()
        while not closing.wait(0.01):
            from_s, sent_s = sent_s, time.monotonic()
            heard, duration_s, start_s = self._playing or ({}, 1.0, 0.0)
            if (packets := heard.get(name)) is not None:
                age_s = (sent_s - start_s - packets.time_s) % duration_s
                due = (age_s < sent_s - max(from_s, start_s)).nonzero()[0]
                if len(due := due[(-age_s[due]).argsort(kind="stable")]):
                    # The receiver's clock is years off, as a router's is.
                    self.routers[name].transmit(packets[due].stamped(1.5e9 + sent_s - age_s[due]))
