"""The daemon under load, and over a day: python -m benchmarks.live STATE RECORDING

STATE holds a model, and RECORDING a walk of its first device, such as those of `trainer simulate`. Neither is changed.
The locator is a real `edge run`, held to one core. The frames' sender, Mosquitto and the subscriber share the others.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edge.box import load_box
from edge.capture.server import Server
from edge.capture.status import CaptureStatus, LinkStatus
from edge.nexmon import Packets, read_packets
from edge.nexmon.headers import MAX_CORES
from edge.radio import format_mac
from edge.site import edit_site, load_recording, load_site
from edge.view.status import ask_status
from tests.broker import Broker, free_port
from tests.commands import command_line

FIRST_MAC = 0x02_10_00_00_00_00
SEND_EVERY_S, MESSAGE_ROWS = 0.004, 236  # as `edge capture` does
WARM_UP_S = 10.0  # a crowd on a large site is taken on in turn
SAME_FRAME_S = 0.001


def under_load(state: Path, recording: Path, devices: int = 100, seconds: float = 20.0) -> dict[str, float]:
    """Each device walks the recording from another start, forth and back, with all the frames that it holds."""
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch)) as broker:
        own = Path(shutil.copytree(state, Path(scratch, "state")))
        tags = {f"tag{number}": {"mac": format_mac(FIRST_MAC + number)} for number in range(devices)}
        edit_site(own, lambda site: site.update(devices=tags))
        listen = f"tcp://127.0.0.1:{free_port()}"
        (own / "edge.toml").write_text(f'[capture]\nlisten = "{listen}"\n[web]\nport = 0\n')
        sender = multiprocessing.get_context("spawn").Process(target=_send, args=(state, own, recording, devices))
        with _locator(own, "--broker", broker.url) as (pid, ready_s), _started(sender):
            inbox = broker.subscribe("envcoloc/+/+/position")
            deadline_s = time.monotonic() + 60
            while not inbox.messages:
                assert sender.is_alive() and time.monotonic() < deadline_s, "no position came"
                time.sleep(0.1)
            time.sleep(WARM_UP_S)
            first, cpu_s, dropped = len(inbox.messages), cpu_time_s(pid), _dropped(own)
            time.sleep(seconds)
            messages, cpu_s, dropped = inbox.messages[first:], cpu_time_s(pid) - cpu_s, _dropped(own) - dropped
            peak_mb = memory_mb(pid, "VmHWM")
    positions = [json.loads(message.payload) for message in messages]
    late_ms = 1000 * (np.array([message.time for message in messages]) - [each["time"] for each in positions])
    counts = Counter(each["device"] for each in positions)
    return {
        "devices": devices,
        "ready_s": ready_s,
        "positions_hz_mean": len(positions) / devices / seconds,
        "positions_hz_least": min(counts[name] for name in tags) / seconds,
        "latency_ms_median": float(np.median(late_ms)),
        "latency_ms_p99": float(np.percentile(late_ms, 99)),
        "core_share": cpu_s / seconds,
        "dropped_datagrams": dropped,
        "peak_mb": peak_mb,
    }


def over_a_day(state: Path, recording: Path, hours: float = 24.0) -> dict[str, float]:
    """Replays the recording over and over with its clock going on, to a broker, until `hours` of it have passed."""
    resident_mb: list[float] = []
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch)) as broker:
        options = "--replay", recording, "--speed", 0, "--loop", "--broker", broker.url
        own = Path(shutil.copytree(state, Path(scratch, "state")))
        (own / "edge.toml").unlink(missing_ok=True)
        inbox, times_s = broker.subscribe("envcoloc/+/+/position"), [0.0]
        with _locator(own, *options) as (pid, _):
            first_s, started_s = None, time.monotonic()
            while times_s[-1] < hours * 3600:
                time.sleep(1)
                if inbox.messages:
                    first_s = first_s or json.loads(inbox.messages[0].payload)["time"]
                    times_s.append(json.loads(inbox.messages[-1].payload)["time"] - first_s)
                    inbox.messages.clear()
                    resident_mb.append(memory_mb(pid, "VmRSS"))
            wall_s = time.monotonic() - started_s
    tenths = np.array_split(np.array(resident_mb), min(10, len(resident_mb)))
    return {
        "hours": times_s[-1] / 3600,
        "wall_s": wall_s,
        "resident_mb_first_tenth": float(np.median(tenths[0])),
        "resident_mb_last_tenth": float(np.median(tenths[-1])),
        "resident_mb_most": max(resident_mb),
    }


@contextmanager
def _locator(state: Path, *options: object) -> Iterator[tuple[int, float]]:
    """Its process id, and how long it took to tell systemd that it is ready."""
    line = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), *command_line("edge", "run", "--state", state)]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{state}")
        systemd.settimeout(60)
        started_s = time.monotonic()
        with subprocess.Popen([*line, *map(str, options)], env=os.environ | {"NOTIFY_SOCKET": f"@{state}"}) as process:
            try:
                systemd.recv(99)
                yield process.pid, time.monotonic() - started_s
            finally:
                process.terminate()


@contextmanager
def _started(process: multiprocessing.process.BaseProcess) -> Iterator[None]:
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _send(original: Path, state: Path, recording: Path, devices: int) -> None:
    """Stands in for `edge capture`, with its own server."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:-1] or cores)
    site, server = load_site(original), Server(load_box(state).capture)
    heard = {name: Packets.join(list(read_packets(p))) for name, p in load_recording(recording, site).captures.items()}
    walk = _Sent(heard, next(iter(site.devices.values())).mac)
    anchors = [_Sent(heard, anchor.mac) for anchor in site.anchors.values()]
    status = CaptureStatus(links=dict.fromkeys(heard, LinkStatus(state="streaming")))
    started_s, before_s = time.monotonic(), 0.0
    while True:
        time.sleep(SEND_EVERY_S)
        elapsed_s = time.monotonic() - started_s
        step, device = np.divmod(walk.due(before_s * devices, elapsed_s * devices), devices)
        step += device * 2 * walk.frames // devices
        macs = (FIRST_MAC + device).astype(">u8").view(np.uint8).reshape(-1, 8)[:, 2:]
        beacons = [(each, due) for each in anchors if len(due := each.due(before_s, elapsed_s))]
        for name in heard:
            payloads, whose = walk.payloads(name, step)
            payloads[:, 4:10] = macs[whose]
            payloads = np.concatenate([payloads, *(each.payloads(name, due)[0] for each, due in beacons)])
            lengths = np.full(len(payloads), payloads.shape[1])
            packets = Packets.find(payloads.tobytes(), lengths.cumsum() - lengths, lengths, np.zeros(len(lengths)))
            for first in range(0, len(packets), MESSAGE_ROWS):
                server.send_packets(name, packets[first : first + MESSAGE_ROWS])
        if int(2 * elapsed_s) > int(2 * before_s):
            server.send_status(status)
        before_s = elapsed_s


class _Sent:
    """One transmitter's frames in a recording, with the datagrams that each receiver made of them."""

    def __init__(self, heard: dict[str, Packets], mac: int) -> None:
        own = {name: packets.sent_by([mac]) for name, packets in heard.items()}
        times_s = np.unique(np.concatenate([packets.time_s for packets in own.values()]))
        starts_s = times_s[np.diff(times_s, prepend=-np.inf) > SAME_FRAME_S]
        self.frames, self._rate_hz = len(starts_s), (len(starts_s) - 1) / np.ptp(starts_s)
        length, self._payloads, self._rows = max(each.length.max(initial=0) for each in own.values()), {}, {}
        for name, packets in own.items():
            windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(heard[name].buffer, np.uint8), length)
            self._payloads[name], self._rows[name] = windows[packets.start], np.full((self.frames, MAX_CORES), -1)
            self._rows[name][starts_s.searchsorted(packets.time_s, "right") - 1, packets.core] = range(len(packets))

    def due(self, from_s: float, to_s: float) -> np.ndarray:
        return np.arange(int(from_s * self._rate_hz), int(to_s * self._rate_hz))

    def payloads(self, receiver: str, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(datagrams, bytes) of the frames so many steps along, forth and back, and to which step each belongs."""
        rows = self._rows[receiver][abs(steps % (2 * self.frames - 2) - self.frames + 1)]
        return self._payloads[receiver][rows[rows >= 0]], (rows >= 0).nonzero()[0]


def _dropped(state: Path) -> int:
    status = ask_status(state)
    assert status, "the locator does not answer"
    return status.reception.dropped


def cpu_time_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int, key: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{key}:")[2].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("state", type=Path)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--devices", type=int, nargs="*", default=[1, 100, 200])
    parser.add_argument("--seconds", type=float, default=20.0)
    parser.add_argument("--hours", type=float, default=0.0, help="also replay this long, such as 24")
    arguments = parser.parse_args()
    runs = [(under_load, count, arguments.seconds) for count in arguments.devices]
    for function, *sizes in runs + [(over_a_day, arguments.hours)] * bool(arguments.hours):
        result = function(arguments.state, arguments.recording, *sizes)
        print(json.dumps({key: round(value, 2) for key, value in result.items()}), flush=True)
