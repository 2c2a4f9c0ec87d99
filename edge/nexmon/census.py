"""Who is transmitting: counts, levels and a guess at access points, in bounded memory and with no CSI kept."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from edge.arrays import Floats, Ints
from edge.nexmon.assembly import starts_frame
from edge.nexmon.packets import NO_PACKETS, Packets

_BEACON = 0x80
_BEACON_INTERVAL_S = 0.1024
_BURST_GAP_S = 0.005
# In fewer intervals, a ping every 0.1 s has not yet drifted out of step with the beacon clock.
_MIN_BEACON_INTERVALS = 30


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
    _bursts: int = 0
    _beacon_phase: complex = 0j

    def add(self, time_s: Floats, rssi_dbm: Floats, frame_control: Ints) -> None:
        """Count more frames, given in order."""
        self.frames += len(time_s)
        self.levels_dbm.update(rssi_dbm[~np.isnan(rssi_dbm)].tolist())
        if frame_control.any():
            self._sent_beacon = self._sent_beacon or _BEACON in frame_control
        bursts = time_s[np.diff(time_s, prepend=self.last_s) > _BURST_GAP_S]
        self._bursts += len(bursts)
        self._beacon_phase += complex(np.exp(2j * np.pi * (bursts - self.first_s) / _BEACON_INTERVAL_S).sum())
        self.last_s = float(time_s[-1])

    @property
    def rssi_dbm(self) -> float | None:
        """The median level, if the firmware reports one."""
        return median_of_counts(self.levels_dbm)

    @property
    def access_point(self) -> bool:
        """Whether it sent a beacon or, where the firmware hides frame types, kept the beacons' rhythm."""
        if self._sent_beacon is not None:
            return self._sent_beacon
        intervals = (self.last_s - self.first_s) / _BEACON_INTERVAL_S
        by_chance = 3 * self._bursts**0.5
        return intervals >= _MIN_BEACON_INTERVALS and abs(self._beacon_phase) > max(intervals / 2, by_chance)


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
