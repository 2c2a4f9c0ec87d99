"""Each device's newest frames, and when it is due for a position."""

import numpy as np

from edge.arrays import Floats, Ints
from edge.fingerprint.extractor import Extractor
from edge.model.model import Model
from edge.nexmon import Frames

DEPTH = 6  # frames per device and receiver: enough to outvote a burst, and few enough not to lag behind a walk
_WINDOW_S = 0.3  # a receiver's older frames are from somewhere else by now
# One frame may be a burst of noise, with no track yet to hold against it. So a device that wakes gets time for more.
_ASLEEP_S, _WAKING_S = 2.0, 0.12
_SAME_FRAME_S = 0.025  # how far apart one frame may reach the box from different receivers


class RecentFrames:
    """Its size is fixed: under overload, only the newest frames are described at all."""

    def __init__(self, model: Model, devices: int) -> None:
        self._extractor: Extractor = model.extractor
        self._usable = model.usable
        links = devices, len(model.receivers)
        self._described = np.full((*links, DEPTH, len(model.usable), model.extractor.size), np.nan, np.float32)
        self._time_s = np.full((*links, DEPTH), -np.inf)
        self._slot = np.zeros(links, np.intp)
        self._link_s = np.full(links, -np.inf)  # when each link last brought a frame
        self._wide_s = self._link_s.copy()
        self._waiting: list[tuple[Frames, Ints, Ints]] = []  # described together, once some position is due
        self._due_s = np.full(devices, -np.inf)
        self._ready_s = np.full(devices, np.inf)  # when a device with unused frames gets its position at the latest
        self._asked_s = np.full(devices, np.inf)  # when its first frame came that was due

    def add(self, frames: Frames, device: Ints, receiver: Ints, period_s: float) -> None:
        """Frames, oldest first for each link, with the index of their device and receiver."""
        # A link that has full-width frames has no use for narrow ones.
        wide = frames.full_width & self._usable[0, receiver]
        self._wide_s[device[wide], receiver[wide]] = frames.time_s[wide]
        if not (useful := wide | (self._wide_s[device, receiver] < frames.time_s - _WINDOW_S / 3)).all():
            frames, device, receiver = frames[useful], device[useful], receiver[useful]
            if not len(frames):
                return
        self._waiting.append((frames, device, receiver))
        if (waking := frames.time_s > self._due_s[device] + _ASLEEP_S).any():
            self._due_s[device[waking]] = frames.time_s[waking].min() + _WAKING_S
            self._ready_s[device[waking]] = self._due_s[device[waking]] + _SAME_FRAME_S
        # A position follows a frame at once, and not a timer. Early frames wait for the next, if one comes.
        due_s = self._due_s[device]
        due = frames.time_s >= due_s
        np.minimum.at(self._asked_s, device, np.where(due, frames.time_s, np.inf))
        np.minimum.at(self._ready_s, device, np.where(due, frames.time_s + _SAME_FRAME_S, due_s + period_s))

    def any_due(self, now_s: float) -> bool:
        return bool(self._asked_s.min(initial=np.inf) < np.inf or self._ready_s.min(initial=np.inf) <= now_s)

    def take_due(self, now_s: float, period_s: float) -> tuple[Ints, Floats, Floats, Ints]:
        """The devices due for a position, with their newest frames' times (n,), their fingerprints
        (n, views, receivers, size), and how many frames (n,) each receiver gave on average."""
        if self._waiting:
            self._describe_waiting()
        asked_s = self._asked_s[:, None]
        # A receiver that has not heard a device lately is not waited for, unless none has: then it was asleep.
        lately = self._time_s.min(axis=2) > asked_s - _ASLEEP_S
        awaited = np.where(lately.any(axis=1, keepdims=True), lately, True) & (self._link_s < asked_s - _SAME_FRAME_S)
        devices = np.flatnonzero((self._ready_s <= now_s) | ~awaited.any(axis=1))
        newest_s = self._link_s[devices].max(axis=1)
        if not len(devices):
            return devices, newest_s, np.empty(0), devices
        self._due_s[devices] = np.maximum(self._due_s[devices] + period_s, newest_s + period_s / 2)
        self._ready_s[devices] = self._asked_s[devices] = np.inf
        fresh = self._time_s[devices] >= newest_s[:, None, None] - _WINDOW_S
        described = np.where(fresh[..., None, None], self._described[devices], np.nan)
        counts = fresh.sum(axis=(1, 2)) // fresh.any(axis=2).sum(axis=1)
        return devices, newest_s, self._extractor.pool(described.transpose(0, 3, 1, 2, 4)), counts

    def _describe_waiting(self) -> None:
        batches, devices, receivers = zip(*self._waiting, strict=True)
        frames, device, receiver = Frames.join(batches), np.concatenate(devices), np.concatenate(receivers)
        self._waiting = []
        link = device * self._slot.shape[1] + receiver
        order = np.argsort(link, kind="stable")
        age = np.empty_like(order)  # how many newer frames of its link there are
        age[order] = np.searchsorted(link[order], link[order], side="right") - 1 - np.arange(len(order))
        if not (newest := age < DEPTH).all():
            frames, device, receiver, age = frames[newest], device[newest], receiver[newest], age[newest]
        np.add.at(self._slot, (device, receiver), 1)
        slot = (self._slot[device, receiver] - age) % DEPTH
        self._described[device, receiver, slot] = self._extractor.describe(frames, receiver, self._usable)
        self._time_s[device, receiver, slot] = frames.time_s
        np.maximum.at(self._link_s, (device, receiver), frames.time_s)
