"""A bounded store of moving devices' fingerprints, for the box to learn from. It lives in memory only."""

import random
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from edge.arrays import Floats
from edge.fingerprint.pooling import WINDOW_S
from edge.fingerprint.samples import Samples
from edge.learning.walks import as_day

ENOUGH_WINDOWS = 1000  # five minutes of walking
_MOST_WINDOWS = 1500
_MOST_WALKERS, _LONGEST_TRACK = 6, 150
_APART_S = 0.9 * WINDOW_S  # closer windows share their frames
_LOST_S = 3.0
_LEAST_WAY_M = 1.5  # a phone that only shakes in a hand, or lies still, teaches nothing


@dataclass
class _Track:
    """One device's way, while it lasts."""

    seen_s: float
    noted_s: float = -np.inf
    walked_s: float = 0.0
    rows: list[tuple[Floats, int, float]] = field(
        default_factory=list
    )  # features at half their size, frames and the time walked
    places_m: list[tuple[float, float]] = field(default_factory=list)


class Diary:
    """A finished track has no device, no place and no time but that since its start. The oldest give way."""

    def __init__(self) -> None:
        self._open: dict[int, _Track] = {}
        self._tracks: deque[Samples] = deque()

    def __len__(self) -> int:
        return sum(map(len, self._tracks))

    def note(
        self, device: int, time_s: float, xy_m: tuple[float, float], features: Floats, frames: int, moved: bool
    ) -> None:
        """A trusted position, with its aligned features (views, receivers, size)."""
        track = self._open.get(device)
        if track is None or time_s - track.seen_s > _LOST_S:
            if not moved:
                return
            for stale in [each for each, own in self._open.items() if time_s - own.seen_s > _LOST_S]:
                self._close(stale)
            if len(self._open) >= _MOST_WALKERS:
                return
            track = self._open[device] = _Track(time_s)
        track.walked_s += moved * (time_s - track.seen_s)
        track.seen_s = time_s
        if moved and time_s - track.noted_s >= _APART_S:
            track.noted_s = time_s
            track.rows.append((features.astype(np.float16), frames, track.walked_s))
            track.places_m.append(xy_m)
        if len(track.rows) >= _LONGEST_TRACK or time_s - track.noted_s > 10 * _LOST_S:
            self._close(device)

    def take(self) -> Samples:
        """All finished tracks as a day, in no order. There must be some. The diary is then empty."""
        tracks = random.sample(self._tracks, len(self._tracks))
        self.clear()
        return as_day(tracks)

    def clear(self) -> None:
        self._open.clear()
        self._tracks.clear()

    def _close(self, device: int) -> None:
        track = self._open.pop(device)
        if (
            track.rows
            and np.linalg.norm(np.ptp(np.quantile(track.places_m, [0.1, 0.9], axis=0), axis=0)) >= _LEAST_WAY_M
        ):
            features, frames, walked_s = map(np.array, zip(*track.rows, strict=True))
            unknown = np.full((len(frames), 2), np.nan)
            self._tracks.append(Samples.of(features, unknown, frames=frames, time_s=walked_s))
            while len(self) > _MOST_WINDOWS:
                self._tracks.popleft()
