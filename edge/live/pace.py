"""Slows the locator when it cannot keep up, so that its positions get fewer and not later."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from edge.radio import ByReceiver, Frames
from edge.tracking.recent import LATEST_REPORT_S

_JUDGE_EVERY_S, _LEAST_TICKS = 0.25, 5
# Larger batches are cheaper, so a full loop alone is no overload. Ticks that grow this long are.
# Many receivers alone take 20 ms, which no slower pace would shorten.
_SLOW_TICK_S, _QUICK_TICK_S = 0.045, 0.033
_SLOWER, _FASTER = 0.85, 1.05
_IDLE_LOAD, _FASTER_IF_IDLE = 0.6, 1.15
_LEAST_PACE = 1 / 6
# So slow for so long is more than catching up after a stall.
_OVERLOADED_PACE, _OVERLOADED_S = 0.7, 10.0
# Frames let through for each position, near the full pace and at the least.
_MOST_FRAMES, _LEAST_FRAMES = 3.3, 1.5
# A receiver that had a full-width frame this recently will soon have another.
_WIDE_LATELY_S = 0.15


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
            self.pace = min(self.pace * (_FASTER_IF_IDLE if self.load < _IDLE_LOAD else _FASTER), 1.0)
        self._work_s, self._since_s = [], now_s


@dataclass(slots=True)
class _Link:
    """One device at one receiver: when it last had a frame and a full-width one, and the last round that it served."""

    seen_s: float = -math.inf
    wide_s: float = -math.inf
    round_taken: int = 0


@dataclass(slots=True)
class _Device:
    links: defaultdict[str, _Link] = field(default_factory=lambda: defaultdict(_Link))
    first_report_s: float = -math.inf  # of its newest frame
    round: int = 0
    due_s: float = -math.inf

    def lets_through(self, link: _Link, time_s: float, full_width: bool, gap_s: float) -> bool:
        if full_width:
            link.wide_s = time_s
        elif time_s - link.wide_s < _WIDE_LATELY_S:
            return False
        # A round opens at a frame's first report, or the receivers that were quicker would miss it.
        if link.seen_s >= self.first_report_s or time_s - self.first_report_s > LATEST_REPORT_S:
            self.first_report_s = time_s
            if time_s >= self.due_s:
                self.round, self.due_s = self.round + 1, max(self.due_s + gap_s, time_s + gap_s / 2)
        wanted = link.round_taken < self.round
        link.seen_s, link.round_taken = time_s, self.round
        return wanted


class Thinner:
    """Gives up frames before they are described, which costs as much as locating. Decoding them costs far less.

    Each device has rounds, in which every receiver gets one frame through, however late it reports: a full-width one if
    it has such. All that is not a device's is let through.
    """

    def __init__(self, macs: Iterable[int]) -> None:
        self._devices = {mac: _Device() for mac in macs}

    def thin(self, heard: ByReceiver[Frames], pace: float, full_rate_hz: float) -> ByReceiver[Frames]:
        gap_s = 1 / (pace * full_rate_hz * max(_MOST_FRAMES * pace, _LEAST_FRAMES))
        frames, keep = heard.table, np.ones(len(heard.table), np.bool_)
        receivers = [name for name, span in heard.spans.items() for _ in range(span.start, span.stop)]
        macs, times_s, full_width = frames.mac.tolist(), frames.time_s.tolist(), frames.full_width.tolist()
        for row in frames.time_s.argsort(kind="stable").tolist():
            if device := self._devices.get(macs[row]):
                keep[row] = device.lets_through(device.links[receivers[row]], times_s[row], full_width[row], gap_s)
        return heard.where(keep)
