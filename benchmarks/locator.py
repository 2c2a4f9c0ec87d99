"""The locator's own speed, in CPU time on one core: features, one position, and many devices.

    python -m benchmarks.locator STATE

STATE holds a model of `trainer simulate SITE`.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edge.capture.backlog import Backlog
from edge.capture.wire import DATAGRAMS, Envelope
from edge.model.model import Model
from edge.model.state import State
from edge.mqtt.messages import position_json
from edge.nexmon import FrameAssembler, Frames, pcap_records
from edge.site import Device, Site
from edge.tracking.events import Position
from edge.tracking.locator import Locator
from trainer.simulate import DEVICE_MAC, Simulation, Transmitter, room, walking

_RATE_HZ, _WALK_S = 20, 10


def cpu_s(work: Callable[[], object]) -> float:
    started_s = time.process_time()
    work()
    return time.process_time() - started_s


def feature_us(model: Model, frames: Frames) -> float:
    """Per four-antenna 80 MHz frame, in batches."""
    frames = Frames.join([frames[frames.full_width]] * 10)
    receivers = np.zeros(len(frames), np.intp)
    return (
        1e6
        * min(cpu_s(lambda: model.extractor.describe(frames, receivers, model.usable)) for _ in range(5))
        / len(frames)
    )


def position_ms(model: Model, site: Site, simulation: Simulation) -> float:
    """The median time from the messages with 4 new frames of each receiver to the JSON of a position."""
    locator, assembler, spent_s = Locator(model, site), FrameAssembler(site.channel), []
    packets = simulation.transmit([Transmitter(walking(simulation.scene.route_m))], _WALK_S)
    own = {name: each.sent_by([DEVICE_MAC]) for name, each in packets.items()}
    start_s = min(each.time_s[0] for each in own.values()) - 0.01
    ticks = []
    for end_s in (start_s + np.arange(4, _RATE_HZ * _WALK_S, 4) / _RATE_HZ).tolist():
        due = {
            name: each.where((end_s - 4 / _RATE_HZ <= each.time_s) & (each.time_s < end_s))
            for name, each in own.items()
        }
        ticks.append(
            (
                end_s,
                [bytes(Envelope(DATAGRAMS, 0, 0, len(each), name, pcap_records(each))) for name, each in due.items()],
            )
        )
    for end_s, messages in ticks:
        started_s, backlog = time.process_time(), Backlog(400)
        for message in messages:
            backlog.add(Envelope.parse(message), end_s)
        events = locator.step(end_s, assembler.push_each(backlog.packets()))
        lines = [position_json(event) for event in events if isinstance(event, Position)]
        spent_s += [time.process_time() - started_s] * len(lines)
    return 1e3 * float(np.median(spent_s))


def core_share(model: Model, site: Site, heard: dict[str, Frames], devices: int, tick_s: float = 0.02) -> float:
    """The share of a core for walking devices at 20 frames a second, each a moment behind the last."""
    enrolled = {f"d{index}": Device(mac=index + 1) for index in range(devices)}
    locator, crowd = Locator(model, site.model_copy(update={"devices": enrolled})), {}
    for name, frames in heard.items():
        copies = [
            replace(frames, mac=np.full_like(frames.mac, index + 1), time_s=frames.time_s + index / devices / 6)[:60]
            for index in range(devices)
        ]
        crowd[name] = (joined := Frames.join(copies))[np.argsort(joined.time_s, kind="stable")]
    start_s, spent_s = min(each.time_s[0] for each in crowd.values()), 0.0
    for end_s in start_s + np.arange(1, 3 / tick_s) * tick_s:
        batch = {
            name: each[slice(*np.searchsorted(each.time_s, [end_s - tick_s, end_s]))] for name, each in crowd.items()
        }
        spent_s += cpu_s(lambda end_s=end_s, batch=batch: locator.step(end_s, batch))
    return spent_s / 3


def measure(state: State) -> dict[str, float]:
    model = state.model()
    site, simulation = state.site(model), Simulation(room(0), seed=0)
    packets = simulation.transmit([Transmitter(walking(simulation.scene.route_m))], _WALK_S)
    heard = {name: FrameAssembler(site.channel).push(each.sent_by([DEVICE_MAC])) for name, each in packets.items()}
    return {
        "Features of one frame [µs]": feature_us(model, heard["ap1"]),
        "One position, from bytes to JSON [ms]": position_ms(model, site, simulation),
        "10 devices, from frames to events [cores]": core_share(model, site, heard, 10),
        "100 devices, from frames to events [cores]": core_share(model, site, heard, 100),
    }


if __name__ == "__main__":
    for label, value in measure(State(sys.argv[1])).items():
        print(f"| {label} | {value:.2f} |")
