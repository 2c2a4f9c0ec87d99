"""Notices two transmitters with one address: it is heard at places further apart than anybody could run in the time.

Twins that take turns make the positions jump. Twins that send at once are pooled into one blurred position, so now and
then a device's two newest frames are located each alone, if they differ.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge.arrays import Floats
from edge.fingerprint.pooling import WINDOW_S
from edge.model.model import Model
from edge.problems import Problem
from edge.tracking.focus import Focus
from edge.tracking.recent import RecentFrames

_RUNNING_M_S = 3.0
_SLACK_M, _SLACK_RADII = 0.5, 1.5
_MEMORY_S = 15.0
_RAISED_AT, _CLEARED_AT, _MOST_JUMPS = 3.5, 1.0, 7.0  # jumps, each fading with its age
_LOOK_EVERY_S, _LOOK_ON_A_LARGE_SITE_S = 0.5, 0.9
_UNLIKE = 1.0  # of the difference between neighbouring survey points, squared


class Sighting(NamedTuple):
    time_s: float
    x: float
    y: float
    radius_m: float

    def is_out_of_reach(self, other: Sighting) -> bool:
        reach_m = _RUNNING_M_S * abs(self.time_s - other.time_s) + _SLACK_M
        reach_m += _SLACK_RADII * math.hypot(self.radius_m, other.radius_m)
        return math.hypot(self.x - other.x, self.y - other.y) > reach_m


class JumpCount:
    """Of one device. A single jump is no sign: it is also how a track that was lost comes back."""

    def __init__(self) -> None:
        self.conflicting = False
        self._jumps, self._last = 0.0, Sighting(-math.inf, 0.0, 0.0, 0.0)

    def observe(self, position: Sighting, frames_conflict: bool) -> None:
        faded = self._jumps * math.exp(min(self._last.time_s - position.time_s, 0.0) / _MEMORY_S)
        self._jumps = min(faded + (frames_conflict or position.is_out_of_reach(self._last)), _MOST_JUMPS)
        self._last = position
        self.conflicting = self._jumps > (_CLEARED_AT if self.conflicting else _RAISED_AT)


class FrameComparer:
    """`aligned` turns features as they were heard into the model's phases."""

    def __init__(
        self, model: Model, recent: RecentFrames, aligned: Callable[[Floats], Floats], focus: Focus | None
    ) -> None:
        self._focus = focus
        self._model, self._recent, self._aligned = model, recent, aligned
        self._scale = model.bundle.arrays.feature_change
        self._look_s: dict[int, float] = {}

    def conflict(self, device: int, now_s: float) -> bool:
        """Whether its two newest frames came from different places. Call it with each of its positions."""
        if now_s < self._look_s.get(device, -math.inf):
            return False
        self._look_s[device] = now_s + (_LOOK_ON_A_LARGE_SITE_S if self._focus else _LOOK_EVERY_S)
        times_s, pair = self._recent.newest_two(device)
        if self._focus and times_s[0] - times_s[1] > WINDOW_S:
            return False  # they were not pooled, so the positions will jump
        apart = np.fmax(np.square((pair[0] - pair[1]) / self._scale), 0)
        # A burst of noise strikes one receiver, and another place shows at most of them.
        compared = (apart > 0).sum(axis=(1, 2))
        if 2 * np.count_nonzero(apart.sum(axis=(1, 2)) > _UNLIKE * compared) <= np.count_nonzero(compared):
            return False
        pair = self._aligned(self._recent.by_receiver(pair.reshape(-1, *pair.shape[2:]), [device, device]))
        if self._focus and not self._focus.is_worth_a_search(device, pair):
            return False
        found = self._model.estimate(self._model.evidence(pair, [1, 1]))
        first, second = map(Sighting, times_s, *found.xy_m.T.tolist(), found.radius_m.tolist(), strict=True)
        return first.is_out_of_reach(second) and not found.outside.all()


def shared_address(device: str) -> Problem:
    return Problem(
        name="shared_address",
        cause=f"{device} keeps being heard at places far apart, as if two transmitters had its address",
        fix="Find the other one, such as a repeater that copies addresses, and give it an address of its own.",
    )
