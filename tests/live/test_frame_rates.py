"""What the locator is given, and makes of it, when frames are thinned under overload or a device rests."""

from itertools import pairwise

import numpy as np
import pytest

from edge.live.movers import Movers
from edge.live.pace import Thinner
from edge.model.state import State
from edge.nexmon import FrameAssembler, Packets
from edge.radio import ByReceiver, Frames
from edge.tracking.events import Position
from tests.stage import Stage
from tests.standins.traffic import CHANNEL, frames_from, mixed, of_widths
from trainer.simulate import DEVICE_MAC, Transmitter, still, walking

TICK_S, FULL_RATE_HZ = 0.01, 6.0


@pytest.fixture
def stage(trained):
    state = State(trained.adapted_state)
    return Stage(model := state.model(), state.site(model))


def thinned(heard, delays_s, devices, pace):
    """The time and the frames of each tick, from packets by receiver that each reach the box so much later."""
    thinner, assembler = Thinner(devices), FrameAssembler(CHANNEL)
    late = {name: heard[name].stamped(heard[name].time_s + s) for name, s in zip(heard, delays_s, strict=True)}
    times_s = np.concatenate([each.time_s for each in late.values()])
    for start_s, end_s in pairwise(np.arange(times_s.min(), times_s.max() + 0.2, TICK_S)):
        due = {name: each[slice(*each.time_s.searchsorted([start_s, end_s]))] for name, each in late.items()}
        yield end_s, thinner.thin(assembler.push_each(ByReceiver.of(due, Packets)), pace, FULL_RATE_HZ)


def kept_at(receiver, ticks):
    return Frames.join([frames[receiver] for _, frames in ticks if receiver in frames])


@pytest.mark.parametrize("delay_s", [0.006, 0.025, 0.08])
def test_each_receiver_keeps_whole_frames_at_one_rate_and_all_of_a_quiet_device_s(delay_s):
    busy, quiet, anchor = 3, 1, 2
    rates_hz = {busy: 20, quiet: 1, anchor: 10}
    traffic = mixed(*(frames_from(mac, 10 * hz, rate_hz=hz, start_s=0.0) for mac, hz in rates_hz.items()))
    ticks = list(thinned({"near": traffic, "far": traffic}, [0, delay_s], [busy, quiet], pace=0.5))
    for frames in (kept_at("near", ticks), kept_at("far", ticks)):
        assert frames.cores.all()
        assert (np.sum(frames.mac == quiet), np.sum(frames.mac == anchor)) == (10, 100)
        assert 45 <= np.sum(frames.mac == busy) <= 55


def test_of_frames_that_alternate_the_wide_ones_are_kept():
    traffic = of_widths(1, np.arange(400) % 2 == 1, start_s=0.0)
    request_then_data = traffic.stamped(traffic.sequence // 2 * 0.05 + traffic.sequence % 2 * 0.012)
    evenly = traffic.stamped(traffic.sequence * 0.025)
    for packets in (request_then_data, evenly):
        wide = kept_at("ap1", thinned({"ap1": packets}, [0], [1], pace=0.5)).full_width
        assert wide[1:].all()
        assert 45 <= len(wide) <= 55


@pytest.mark.parametrize(("pace", "rate_hz"), [(1 / 6, 20), (1 / 3, 20), (1 / 6, 3), (0.9, 1)])
def test_positions_use_all_receivers_whose_reports_come_25_ms_apart(stage, pace, rate_hz):
    heard = stage.simulation.transmit([Transmitter(still((2, 2)), rate_hz=rate_hz)], 20)
    heard = {name: packets.sent_by([DEVICE_MAC]) for name, packets in heard.items()}
    stage.locator.rate_hz = pace * FULL_RATE_HZ
    ticks = thinned(heard, [0, 0.025, 0.05], [DEVICE_MAC], pace)
    events = [event for now_s, frames in ticks for event in stage.locator.step(now_s, frames)]
    receivers = [len(event.receivers) for event in events if isinstance(event, Position)]
    assert len(receivers) >= 17
    assert np.mean(receivers) > 2.8


def test_a_device_rests_until_it_is_carried_away(stage):
    movers = Movers()

    def moving(path, rate_hz, seconds):
        """Whether it counts as moving, after each position."""
        for position in stage.play([Transmitter(path, rate_hz=rate_hz)], seconds).positions():
            movers.note([position], position.time)
            yield movers.moving(position.time) == [position.device]

    at_rest, positions_until_noticed = [], []
    for y_m in (1.0, 1.7, 2.5, 3.3, 4.0):
        at_rest += list(moving(still((1.5, y_m)), 1, 60))[15:]
        positions_until_noticed.append(list(moving(walking([(1.5, y_m), (5.5, y_m)]), 1, 6)).index(True))
    assert np.mean(at_rest) < 0.1
    assert np.median(positions_until_noticed) <= 2
    assert all(moving(walking(stage.simulation.scene.route_m * 9), 10, 20))
