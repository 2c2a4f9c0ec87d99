"""Who is transmitting: counts, levels and a guess at access points, in bounded memory and with no CSI kept."""

import math
from array import array
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from edge.arrays import Bools, Floats, Ints
from edge.nexmon.assembly import starts_frame
from edge.nexmon.packets import NO_PACKETS, Packets

_BEACON = 0x80
BEACON_INTERVAL_S = 0.1024
# The rhythm is judged over stretches this long, in which two crystals drift apart by under a millisecond.
_STRETCH_S, _MOST_STRETCH_FRAMES = 10.0, 20_000
# An interval is cut into slots, and a beacon is looked for in two neighbours. In real captures most beacons are
# punctual to 0.1 ms, which tells them from heavy traffic, and the others wait up to 3 ms for the air.
_SLOT_COUNTS = (256, 64)
_LEAST_SHARE_HEARD = 0.45
# As a natural logarithm: chance gives such a rhythm in fewer than one stretch in a thousand.
_LEAST_SURPRISE = 13.0
# Frames that an access point has buffered follow its beacon for up to this share of the interval.
_WAKE_SHARE = 0.1


def keeps_beacon_rhythm(time_s: Floats) -> Bools:
    """(n,) which of a transmitter's frames fall on its beacon clock; none, if it shows no such clock.

    The times are one receiver's own, and span some seconds. A download that falls on the clock is marked too.
    """
    if len(time_s) < 2:
        return np.zeros(len(time_s), np.bool_)
    for slot_count in _SLOT_COUNTS:
        slots = ((time_s - time_s.min()) / BEACON_INTERVAL_S * slot_count).astype(int)
        if (slot := _beacon_slot(slots, slot_count)) is not None:
            on_the_clock: Bools = (slots - slot) % slot_count < 2
            return on_the_clock
    return np.zeros(len(time_s), np.bool_)


def _beacon_slot(slots: Ints, slot_count: int) -> int | None:
    """The first of the two slots that are busy in far more intervals than any others."""
    busy_pairs = np.union1d(slots, slots - 1)
    hits = np.bincount(busy_pairs % slot_count, minlength=slot_count)
    intervals = max(int(slots.max()) // slot_count + 1, int(hits.max()))
    best, usual = int(hits.argmax()), float(hits.mean())
    # Traffic at a multiple of the beacons' rate has several such places.
    wake = round(_WAKE_SHARE * slot_count)
    runner_up = int(np.roll(hits, -best)[wake:-wake].max())
    surprise = _surprise(int(hits[best]), usual, intervals)
    stands_out = surprise > max(_LEAST_SURPRISE, 2 * _surprise(runner_up, usual, intervals))
    return best if stands_out and hits[best] >= _LEAST_SHARE_HEARD * intervals else None


def _surprise(hits: int, usual: float, intervals: int) -> float:
    """Minus the logarithm of Chernoff's bound on the chance of so many hits."""
    if hits <= usual:
        return 0.0
    misses = intervals - hits
    return hits * math.log(hits / usual) + (misses * math.log(misses / (intervals - usual)) if misses else 0.0)


def shows_beacons_often(showing: int, looks: int) -> bool:
    """The verdict of several looks. Downloads can drown the beacons for a while, and chance hardly ever makes any."""
    return 4 * showing >= looks


def median_of_counts(counts: Counter[float]) -> float | None:
    """The median of values given with how often each occurs."""
    values = sorted(counts)
    if not values:
        return None
    ends = np.cumsum([counts[value] for value in values])
    low, high = ends.searchsorted([(ends[-1] - 1) // 2, ends[-1] // 2], side="right").tolist()
    return float(values[low] + values[high]) / 2


@dataclass(slots=True)
class Tally:
    """One transmitter at one receiver."""

    first_s: float
    last_s: float = -np.inf
    frames: int = 0
    levels_dbm: Counter[float] = field(default_factory=Counter)
    _sent_beacon: bool | None = None
    _stretch_s: array[float] = field(default_factory=lambda: array("d"))
    _stretches_in_rhythm: Counter[bool] = field(default_factory=Counter)

    def add(self, time_s: Floats, rssi_dbm: Floats, frame_control: Ints) -> None:
        """Count more frames, given in order."""
        self.frames += len(time_s)
        self.levels_dbm.update(rssi_dbm[~np.isnan(rssi_dbm)].tolist())
        if frame_control.any():
            self._sent_beacon = self._sent_beacon or _BEACON in frame_control
        else:
            self._follow_rhythm(time_s)
        self.last_s = float(time_s[-1])

    def _follow_rhythm(self, time_s: Floats) -> None:
        for frame_s in time_s.tolist():
            stretch_s = self._stretch_s
            if stretch_s and (abs(frame_s - stretch_s[0]) > _STRETCH_S or len(stretch_s) == _MOST_STRETCH_FRAMES):
                self._stretches_in_rhythm[self._in_rhythm()] += 1
                del stretch_s[:]
            stretch_s.append(frame_s)

    def _in_rhythm(self) -> bool:
        return bool(keeps_beacon_rhythm(np.array(self._stretch_s)).any())

    @property
    def rssi_dbm(self) -> float | None:
        """The median level, if the firmware reports one."""
        return median_of_counts(self.levels_dbm)

    @property
    def access_point(self) -> bool:
        """Whether it sent a beacon or, where the firmware hides frame types, kept the beacons' rhythm."""
        if self._sent_beacon is not None:
            return self._sent_beacon
        if not (votes := self._stretches_in_rhythm):
            return self._in_rhythm()
        return shows_beacons_often(votes[True], votes.total())


class Census:
    """The transmitters at one receiver, by address. Those beyond the first `limit` are not counted."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.tallies: dict[int, Tally] = {}
        self._previous = NO_PACKETS

    def add(self, packets: Packets) -> None:
        """Count the next batch. Its times must be the receiver's own, which show the beacons' rhythm."""
        if not (packets := packets.where(packets.stream == 0)):
            return
        starts = starts_frame(packets, self._previous)
        # A copy, since a survey has a census for each of its thousands of captures.
        self._previous, frames = packets.copied(np.arange(len(packets)) == len(packets) - 1), packets[starts]
        order = np.argsort(frames.mac, kind="stable")
        macs, firsts = np.unique(frames.mac[order], return_index=True)
        time_s, rssi_dbm, frame_control = frames.time_s, frames.rssi_dbm, frames.frame_control
        for mac, rows in zip(macs.tolist(), np.split(order, firsts)[1:], strict=True):
            if mac in self.tallies or len(self.tallies) < self.limit:
                tally = self.tallies.setdefault(mac, Tally(float(time_s[rows[0]])))
                tally.add(time_s[rows], rssi_dbm[rows], frame_control[rows])
