"""Which transmitters stayed put during a survey, and so were not the one carried from point to point."""

import statistics
from collections import defaultdict

import numpy as np

from edge.arrays import Floats
from edge.radio import Channel, Frames

# Amplitudes over the tones change by less than this share while a transmitter stays put, and by more once it moves.
_STILL_CHANGE = 0.06


class MotionWatch:
    """Takes one capture after another."""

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
