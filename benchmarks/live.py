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
from edge.nexmon.assembly import starts_frame
from edge.radio import format_mac
from edge.site import edit_site, load_recording, load_site
from edge.view.status import ask_status
from tests.broker import Broker, free_port
from tests.commands import command_line

FRAME_RATE_HZ = 20
BEACON_RATE_HZ = 10
FIRST_MAC = 0x02_10_00_00_00_00
CORES = 4
SEND_EVERY_S, MESSAGE_ROWS = 0.004, 236  # as `edge capture` does
WARM_UP_S = 5.0


def under_load(state: Path, recording: Path, devices: int = 100, seconds: float = 20.0) -> dict[str, float]:
    """Each device walks the recording from another start, at 20 frames a second on every receiver."""
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch)) as broker:
        own = Path(shutil.copytree(state, Path(scratch, "state")))
        tags = {f"tag{number}": {"mac": format_mac(FIRST_MAC + number)} for number in range(devices)}
        edit_site(own, lambda site: site.update(devices=tags))
        listen = f"tcp://127.0.0.1:{free_port()}"
        (own / "edge.toml").write_text(f'[capture]\nlisten = "{listen}"\n[web]\nport = 0\n')
        sender = multiprocessing.get_context("spawn").Process(target=_send, args=(state, own, recording, devices))
        with _locator(own, "--broker", broker.url) as (pid, ready_s), _started(sender):
            inbox = broker.subscribe("envcoloc/+/+/position")
            while not inbox.messages:
                assert sender.is_alive()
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
    walks = _whole_frames(heard, next(iter(site.devices.values())).mac)
    beacons = [_whole_frames(heard, anchor.mac) for anchor in site.anchors.values()]
    status = CaptureStatus(links=dict.fromkeys(heard, LinkStatus(state="streaming")))
    started_s, sent, beacons_sent = time.monotonic(), 0, 0
    while True:
        time.sleep(SEND_EVERY_S)
        elapsed_s = time.monotonic() - started_s
        step, device = np.divmod(np.arange(sent, sent := int(elapsed_s * FRAME_RATE_HZ * devices)), devices)
        beacon = np.arange(beacons_sent, beacons_sent := int(elapsed_s * BEACON_RATE_HZ))
        for name, walk in walks.items():
            payloads = walk[(step + 7 * device) % len(walk)]
            payloads[..., 4:10] = (FIRST_MAC + device).astype(">u8").view(np.uint8).reshape(-1, 1, 8)[..., 2:]
            payloads = np.concatenate([payloads, *(each[name][beacon % len(each[name])] for each in beacons)])
            if rows := len(payloads) * CORES:
                lengths = np.full(rows, payloads.shape[2])
                packets = Packets.find(payloads.tobytes(), lengths.cumsum() - lengths, lengths, np.zeros(rows))
                for first in range(0, rows, MESSAGE_ROWS):
                    server.send_packets(name, packets[first : first + MESSAGE_ROWS])
        if len(beacon) and beacon[0] % 5 == 0:
            server.send_status(status)


def _whole_frames(heard: dict[str, Packets], mac: int) -> dict[str, np.ndarray]:
    """By receiver, the payloads (frames, cores, bytes) of the frames of which every receiver has every core."""
    by_sequence = {}
    for name, packets in heard.items():
        own = packets.sent_by([mac])
        frames = np.split(np.arange(len(own)), np.flatnonzero(starts_frame(own))[1:])
        by_sequence[name] = {int(own.sequence[rows[0]]): own.start[rows] for rows in frames if len(rows) == CORES}
    common = [number for number in next(iter(by_sequence.values())) if all(number in e for e in by_sequence.values())]
    return {
        name: np.frombuffer(packets.buffer, np.uint8)[
            np.array([by_sequence[name][number] for number in common])[..., None] + np.arange(packets.length[0])
        ]
        for name, packets in heard.items()
    }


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
