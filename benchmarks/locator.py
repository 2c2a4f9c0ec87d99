"""The locator's own speed on one core, for `benchmarks.speed`: features, and one position."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.decode import best_s
from edge.capture.backlog import Backlog
from edge.capture.wire import DATAGRAMS, Envelope
from edge.model.model import Model
from edge.model.state import State
from edge.mqtt.messages import position_json
from edge.nexmon import FrameAssembler, pcap_records
from edge.radio import Frames
from edge.tracking.events import Position
from edge.tracking.locator import Locator
from trainer.simulate import DEVICE_MAC, Simulation, Transmitter, walking

_RATE_HZ, _WALK_S = 20, 10


@threadpool_limits.wrap(1)  # as the `edge` command runs
def feature_us(model: Model, simulation: Simulation) -> float:
    """Per full-width frame of the first receiver, in batches."""
    packets = simulation.transmit([Transmitter(walking(simulation.scene.route_m))], _WALK_S)[model.receivers[0]]
    frames = FrameAssembler(simulation.channel).push(packets.sent_by([DEVICE_MAC]))
    frames = Frames.join([frames[frames.full_width]] * 10)
    receivers = np.zeros(len(frames), np.intp)
    return 1e6 * best_s(lambda: model.extractor.describe(frames, receivers, model.usable)) / len(frames)


@threadpool_limits.wrap(1)
def position_costs(state: State, simulation: Simulation) -> dict[str, float]:
    """The processor time from the messages with 4 new frames of each receiver to the JSON of a position."""
    model = state.model().for_tracking()
    site = state.site(model)
    locator, assembler, spent_s = Locator(model, site), FrameAssembler(site.channel), []
    packets = simulation.transmit([Transmitter(walking(simulation.scene.route_m))], _WALK_S)
    own = {name: each.sent_by([DEVICE_MAC]) for name, each in packets.items()}
    start_s = min(each.time_s[0] for each in own.values() if each) - 0.01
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
        events = locator.step(end_s, assembler.push_each(locator.sift(backlog.packets(), end_s)))
        lines = [position_json(event) for event in events if isinstance(event, Position)]
        spent_s += [time.process_time() - started_s] * len(lines)
    return {"position_ms_median": 1e3 * float(np.median(spent_s)), "position_ms_mean": 1e3 * float(np.mean(spent_s))}
