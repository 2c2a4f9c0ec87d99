"""Slows the locator when it cannot keep up, so that its positions get fewer and not later."""

from collections.abc import Iterable

import numpy as np

from edge.arrays import Bools
from edge.nexmon import Packets

_JUDGE_EVERY_S, _LEAST_TICKS = 0.25, 5
# Larger batches are cheaper, so a full loop alone is no overload. Ticks that grow this long are.
_SLOW_TICK_S, _QUICK_TICK_S = 0.02, 0.015
_SLOWER, _FASTER = 0.85, 1.05
_LEAST_PACE = 1 / 6
# So slow for so long is more than catching up after a stall.
_OVERLOADED_PACE, _OVERLOADED_S = 0.7, 10.0
# Frames let through for each position, near the full pace and at the least.
_MOST_FRAMES, _LEAST_FRAMES = 3.3, 1.5
_SAME_FRAME_S = 0.02


class Governor:
    """`pace` is the share of the full rate that keeps ticks short. `load` is the share of the time spent working."""

    def __init__(self) -> None:
        self.pace, self.load, self.overloaded = 1.0, 0.0, False
        self._kept_up_s = 0.0
        self._work_s: list[float] = []
        self._since_s: float | None = None

    def note(self, work_s: float, now_s: float) -> None:
        """Count one tick's work."""
        self._work_s.append(work_s)
        self._since_s = now_s - work_s if self._since_s is None else self._since_s
        if now_s - self._since_s < _JUDGE_EVERY_S or len(self._work_s) < _LEAST_TICKS:
            return
        if self.pace >= _OVERLOADED_PACE:
            self._kept_up_s = now_s
        self.overloaded = now_s - self._kept_up_s > _OVERLOADED_S
        self.load = min(sum(self._work_s) / (now_s - self._since_s), 1.0)
        # The median passes over a single long tick, as when a model takes over.
        usual_s = sorted(self._work_s)[(len(self._work_s) - 1) // 2]
        if usual_s > _SLOW_TICK_S:
            self.pace = max(self.pace * _SLOWER * min(1.0, 2 * _SLOW_TICK_S / usual_s) ** 0.5, _LEAST_PACE)
        elif usual_s < _QUICK_TICK_S:
            self.pace = min(self.pace * _FASTER, 1.0)
        self._work_s, self._since_s = [], now_s


class Thinner:
    """Gives up frames before they are decoded, evenly over the devices. Describing them costs as much as locating.

    A frame that is let through is let through at every receiver, and so is all that is not a device's.
    """

    def __init__(self, macs: Iterable[int]) -> None:
        self._macs = np.array([*sorted(macs), 2**63], np.uint64)  # so that every search ends on an entry
        self._seen_s, self._taken_s, self._due_s = np.full((3, len(self._macs)), -np.inf)

    def let_through(self, packets: Packets, pace: float, full_rate_hz: float) -> Bools:
        gap_s = 1 / (pace * full_rate_hz * max(_MOST_FRAMES * pace, _LEAST_FRAMES))
        mac, time_s = packets.mac, packets.time_s
        device = self._macs.searchsorted(mac)
        known = self._macs[device] == mac
        first_copy = known & (time_s >= self._seen_s[device] + _SAME_FRAME_S)
        self._seen_s[device[first_copy]] = time_s[first_copy]
        due = first_copy & (time_s >= self._due_s[device])
        taken = device[due]
        self._taken_s[taken] = time_s[due]
        self._due_s[taken] = np.maximum(self._due_s[taken] + gap_s, time_s[due] + gap_s / 2)
        kept: Bools = ~known | (abs(time_s - self._taken_s[device]) < _SAME_FRAME_S)
        return kept
