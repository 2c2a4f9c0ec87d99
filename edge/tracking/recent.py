"""Each device's newest frames, and when it is due for a position.

The bookkeeping is plain Python: a tick brings too few frames to pay for numpy's calls.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress, zip_longest

import numpy as np

from edge.arrays import Bools, Floats
from edge.fingerprint.pooling import WINDOW_FRAMES, WINDOW_S
from edge.model.model import Model
from edge.radio import Frames

# One frame may be a burst of noise, with no track yet to hold against it. So a device that wakes gets time for more.
_ASLEEP_S, _WAKING_S = 2.0, 0.12
_SAME_FRAME_S = 0.025  # how far apart one frame usually reaches the box from different receivers
LATEST_REPORT_S = 0.1  # and at the most, as on a loaded box
_MOST_WAITING = 500  # frames, which bounds the memory however rarely positions are due
_NOT_HEARD = -1  # the last row of the descriptions, which stays NaN


@dataclass(slots=True)
class _Link:
    """One device at one receiver: a ring of frames, whose descriptions start at `first_row`."""

    first_row: int
    times_s: list[float] = field(default_factory=lambda: [-math.inf] * WINDOW_FRAMES)
    slot: int = 0
    wide_s: float = -math.inf  # when it last brought a full-width frame


@dataclass(slots=True)
class _Device:
    links: list[_Link]  # those of the `receivers` that are listened to
    receivers: list[int]
    due_s: float = -math.inf
    ready_s: float = math.inf  # when its unused frames get their position at the latest
    asked_s: float = math.inf  # when its first frame came that was due

    def is_ready(self, now_s: float) -> bool:
        """Whether the time is up, or every receiver has brought the frame that was due."""
        if self.asked_s == math.inf:
            return self.ready_s <= now_s
        return (self.ready_s <= now_s or self._all_reported()) and not self._awaits_late_report(now_s)

    def _awaits_late_report(self, now_s: float) -> bool:
        """Where frames are few, a late receiver has no earlier one to stand in, and is worth a longer wait."""
        if now_s >= self.asked_s + LATEST_REPORT_S:
            return False
        return any(self.asked_s - _ASLEEP_S < link.times_s[link.slot] < now_s - WINDOW_S for link in self.links)

    def _all_reported(self) -> bool:
        # A receiver that has not heard it lately is not waited for, unless none has: then it was asleep.
        lately = [link for link in self.links if min(link.times_s) > self.asked_s - _ASLEEP_S]
        return all(max(link.times_s) >= self.asked_s - _SAME_FRAME_S for link in lately or self.links)


@dataclass(frozen=True)
class Due:
    """Devices by their index, with their newest frames' times, and how many frames a receiver gave on average."""

    devices: list[int]
    time_s: list[float]
    frames: list[int]
    features: Floats
    """(devices, views, receivers, size)"""

    def where(self, keep: Bools) -> Due:
        """Only the marked devices."""
        if np.count_nonzero(keep) == len(keep):
            return self
        devices, frames = list(compress(self.devices, keep)), list(compress(self.frames, keep))
        return Due(devices, list(compress(self.time_s, keep)), frames, self.features[keep])


class RecentFrames:
    """Its size is fixed: under overload, only the newest frames are described at all."""

    def __init__(self, model: Model, devices: int) -> None:
        self._extractor, self._usable, self._takes_wide = model.extractor, model.usable, model.usable[0].tolist()
        rows = np.arange(devices * len(model.receivers)).reshape(devices, len(model.receivers)) * WINDOW_FRAMES
        self._links = [[_Link(row) for row in own] for own in rows.tolist()]
        self._devices = [_Device(own, list(range(len(own)))) for own in self._links]
        self._described = np.full(
            (rows.size * WINDOW_FRAMES + 1, len(model.usable), model.extractor.size), np.nan, np.float32
        )
        self._unlocated: dict[int, _Device] = {}
        # Frames are described together, once some position is due.
        self._waiting: list[Frames] = []
        self._waiting_count = 0
        self._wanted: dict[int, tuple[int, int]] = {}  # by row of the descriptions: a waiting frame, and its receiver

    def listen(self, index: int, receivers: list[int]) -> bool:
        """From now on only these receivers' frames of a device are added. Returns whether that is a change."""
        device, links = self._devices[index], self._links[index]
        if receivers == device.receivers:
            return False
        for receiver in set(device.receivers).difference(receivers):
            links[receiver] = _Link(links[receiver].first_row)
        device.links, device.receivers = [links[receiver] for receiver in receivers], receivers
        return True

    def add(self, frames: Frames, links: Iterable[tuple[int, int, int]], period_s: float) -> None:
        """`links` has the row, device and receiver of each frame to use, oldest first for each receiver."""
        times_s, full_width, wanted = frames.time_s.tolist(), frames.full_width.tolist(), {}
        for row, index, receiver in links:
            device, time_s = self._devices[index], times_s[row]
            link = self._links[index][receiver]
            if full_width[row] and self._takes_wide[receiver]:
                link.wide_s = time_s
            elif link.wide_s >= time_s - WINDOW_S / 3:
                continue  # a link that has full-width frames has no use for narrow ones
            link.slot = (link.slot + 1) % WINDOW_FRAMES
            link.times_s[link.slot], wanted[link.first_row + link.slot] = time_s, (self._waiting_count + row, receiver)
            self._unlocated[index] = device
            if time_s > device.due_s + _ASLEEP_S:
                device.due_s, device.ready_s = time_s + _WAKING_S, time_s + _WAKING_S + _SAME_FRAME_S
            # A position follows a frame at once, and not a timer. Early frames wait for the next, if one comes.
            if time_s < device.due_s:
                device.ready_s = min(device.ready_s, device.due_s + period_s)
            elif time_s < device.asked_s:
                device.asked_s, device.ready_s = time_s, min(device.ready_s, time_s + _SAME_FRAME_S)
        if wanted:
            self._waiting.append(frames)
            self._waiting_count += len(frames)
            self._wanted |= wanted
            if self._waiting_count > _MOST_WAITING:
                self._describe_waiting()

    def pop_due(self, now_s: float, period_s: float) -> Due | None:
        """The devices that are due for a position, if any are."""
        if not (due := [index for index, device in self._unlocated.items() if device.is_ready(now_s)]):
            return None
        self._describe_waiting()
        due.sort()
        times_s, counts, rows = [], [], []
        for device in map(self._unlocated.pop, due):
            newest_s = max(max(link.times_s) for link in device.links)
            device.due_s = max(device.due_s + period_s, newest_s + period_s / 2)
            device.ready_s = device.asked_s = math.inf
            oldest_s = newest_s - WINDOW_S
            fresh = [
                [row for row, time_s in enumerate(link.times_s, link.first_row) if time_s >= oldest_s]
                for link in device.links
            ]
            times_s.append(newest_s)
            counts.append(sum(map(len, fresh)) // sum(map(bool, fresh)))
            rows += fresh
        described = self._described.take(list(zip_longest(*rows, fillvalue=_NOT_HEARD)), 0).transpose(1, 2, 0, 3)
        in_view = np.logical_or.reduce(described == described, axis=(2, 3))  # most links have only one
        pooled = np.full((*in_view.shape, self._extractor.size), np.nan, np.float32)
        pooled[in_view] = self._extractor.pool(described[in_view])
        return Due(due, times_s, counts, self.by_receiver(pooled, due))

    def newest_two(self, device: int) -> tuple[list[float], Floats]:
        """After `pop_due`: the times of a device's last two frames, and their features (2, links, views, size)."""
        links, times_s, rows = self._devices[device].links, [], []
        for back in (0, 1):
            slots = [(link, (link.slot - back) % WINDOW_FRAMES) for link in links]
            times_s.append(max([link.times_s[slot] for link, slot in slots]))
            oldest_s = times_s[-1] - _SAME_FRAME_S
            rows.append([link.first_row + n if link.times_s[n] > oldest_s else _NOT_HEARD for link, n in slots])
        return times_s, self._described.take(rows, 0)

    def by_receiver(self, by_link: Floats, devices: list[int]) -> Floats:
        """(devices, views, receivers, size) from the features (links, views, size) of these devices' links."""
        receivers = self._usable.shape[1]
        if len(by_link) < len(devices) * receivers:
            rows = [
                row * receivers + each for row, index in enumerate(devices) for each in self._devices[index].receivers
            ]
            listened, by_link = by_link, np.full((len(devices) * receivers, *by_link.shape[1:]), np.nan, np.float32)
            by_link[rows] = listened
        return by_link.reshape(len(devices), receivers, *by_link.shape[1:]).swapaxes(1, 2)

    def _describe_waiting(self) -> None:
        if self._wanted:
            (waiting, receivers), frames = np.array(list(self._wanted.values())).T, Frames.join(self._waiting)
            self._described[list(self._wanted)] = self._extractor.describe(frames[waiting], receivers, self._usable)
        self._waiting, self._waiting_count, self._wanted = [], 0, {}
