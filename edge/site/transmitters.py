"""Among the transmitters heard, which could be the anchor, and which was carried from point to point."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Floats
from edge.nexmon import Channel, Frames, format_mac
from edge.nexmon.census import Census, Tally

# An idle access point sends a beacon every 102.4 ms, and a receiver misses some.
_BEACON_RATE_HZ = (7.0, 12.0)
# Amplitudes over the tones change by less than this share while a transmitter stays put, and by more once it moves.
_STILL_CHANGE = 0.06


@dataclass(frozen=True)
class Transmitter:
    """`share` is that of the receivers or captures that heard it. `still`: its channel was the same at every point."""

    mac: int
    frames: int
    share: float
    rate_hz: float
    rssi_dbm: float | None
    access_point: bool
    still: bool = False

    def __str__(self) -> str:
        level = "" if self.rssi_dbm is None else f", {self.rssi_dbm:.0f} dBm"
        remark = ", an access point" if self.access_point else ", did not move" if self.still else ""
        return f"{format_mac(self.mac)} ({self.frames} frames, {self.rate_hz:.0f} a second{level}{remark})"


def list_transmitters(censuses: Sequence[Census], still: Collection[int] = ()) -> list[Transmitter]:
    """Sum up what several receivers or captures heard, busiest first."""
    tallies: dict[int, list[Tally]] = defaultdict(list)
    for census in censuses:
        for mac, tally in census.tallies.items():
            tallies[mac].append(tally)
    heard = []
    for mac, each in tallies.items():
        levels_dbm = [level for tally in each if (level := tally.rssi_dbm) is not None]
        seconds = sum(tally.last_s - tally.first_s for tally in each)
        frames = sum(tally.frames for tally in each)
        heard.append(
            Transmitter(
                mac,
                frames,
                share=len(each) / len(censuses),
                rate_hz=(frames - len(each)) / seconds if seconds > 0 else 0.0,
                rssi_dbm=statistics.median(levels_dbm) if levels_dbm else None,
                access_point=2 * sum(tally.access_point for tally in each) >= len(each),
                still=mac in still,
            )
        )
    return sorted(heard, key=lambda transmitter: -transmitter.frames)


def propose_anchor(heard: Iterable[Transmitter]) -> Transmitter | None:
    """The sender of beacons that is heard most widely, then the loudest: a neighbour's access point is weaker.

    Captures too short to show the beacons' rhythm still show a transmitter that stays put and keeps their rate.
    """
    slowest_hz, fastest_hz = _BEACON_RATE_HZ
    steady = [
        each
        for each in heard
        if each.share >= 0.5 and (each.access_point or (each.still and slowest_hz <= each.rate_hz <= fastest_hz))
    ]
    return max(steady, key=lambda each: (round(each.share, 1), each.rssi_dbm or -200, each.frames), default=None)


class MotionWatch:
    """Tells which transmitters stayed put during a survey, from one capture after another."""

    def __init__(self, channel: Channel) -> None:
        self._tones = slice(64 * channel.primary_block, 64 * channel.primary_block + 64)
        self._previous: dict[tuple[int, str], Floats] = {}
        self._changes: dict[int, list[float]] = defaultdict(list)

    def add(self, receiver: str, frames: Frames) -> None:
        """Compare a receiver's frames at the next point with those at the last."""
        for mac in np.unique(frames.mac).tolist():
            amplitude = np.abs(frames.csi[(frames.mac == mac) & frames.cores[:, 0], 0, self._tones])
            amplitude = amplitude[amplitude.any(axis=1)]
            if not len(amplitude):
                continue
            shape = np.median(amplitude / np.linalg.norm(amplitude, axis=1, keepdims=True), axis=0)
            if (previous := self._previous.get((mac, receiver))) is not None:
                # Wide and narrow frames fill different tones.
                shared = (shape > 0) & (previous > 0)
                if shared.any():
                    now, before = (each[shared] / np.linalg.norm(each[shared]) for each in (shape, previous))
                    self._changes[mac].append(float(np.linalg.norm(now - before)))
            self._previous[mac, receiver] = shape

    @property
    def still(self) -> set[int]:
        return {mac for mac, changes in self._changes.items() if statistics.median(changes) < _STILL_CHANGE}
