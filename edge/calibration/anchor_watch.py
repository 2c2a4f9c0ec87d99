"""Pools each receiver's beacons into signatures, and tells a change at one receiver from an anchor that moved."""

import numpy as np

from edge.arrays import Bools, Floats
from edge.calibration.record import Beacons
from edge.fingerprint.anchor import SAME_ROOM, compare, describe_anchors, may_be_beacons, pool_beacons
from edge.model.model import Model
from edge.radio import Frames

_BLOCK, _BLOCK_S = 7, 0.55  # so many beacons fix the phases to about 5 degrees, and take so long among downloads
_OUT_OF_RANGE_S = 5.0
_CHANGED, _CHANGED_FOR_S = 0.15, 20.0  # far more than noise, and for longer than somebody stands in the way


class AnchorWatch:
    """`moved_s` is when the anchor was last found to have moved. `compared`: whether any signature has been."""

    def __init__(self, model: Model, macs: tuple[int, ...]) -> None:
        self.macs, self._extractor, count = macs, model.extractor, len(model.receivers)
        self._surveyed = model.surveyed_anchors.of(macs)
        self._last_block, self._last_steady = np.full((2, *self._surveyed.shape), np.nan, np.float32)
        self._frames: list[list[Frames]] = [[] for _ in range(count)]
        self._heard_s: Floats = np.full(count, -np.inf)
        self._changed_since_s = np.full(count, np.inf)
        self.moved_s, self.compared = -np.inf, False

    def in_range(self, now_s: float) -> Bools:
        return self._heard_s > now_s - _OUT_OF_RANGE_S

    def start_over(self, receiver: int) -> None:
        self._frames[receiver], self._last_block[receiver] = [], np.nan

    def hear(self, receiver: int, frames: Frames, now_s: float, *, hurry: bool) -> tuple[Beacons | None, bool]:
        """The signatures of a block of beacons, if it is whole or there is a hurry, and whether it is whole."""
        channel, cores, waiting = self._extractor.channel, self._extractor.cores[receiver], self._frames[receiver]
        if not (frames := may_be_beacons(frames, channel)):
            return None, False
        waiting.append(frames[-2 * _BLOCK :])
        count = sum(map(len, waiting))
        whole = count >= _BLOCK * len(self.macs) and now_s - waiting[0].time_s[0] >= _BLOCK_S
        if not (whole or (hurry and count < _BLOCK)):
            return None, False
        known = np.stack([self._surveyed[receiver], self._last_steady[receiver]], axis=1)
        block = pool_beacons(describe_anchors(Frames.join(waiting), self.macs, channel, cores), list(known))
        steady = whole and bool(compare(block, self._last_block[receiver]).distance < SAME_ROOM)
        if whole:
            self._frames[receiver], self._last_block[receiver] = [], block
        if steady:
            self._last_steady[receiver], self._heard_s[receiver] = block, now_s
        return Beacons(block, steady), whole

    def judge(self, now_s: float) -> Bools:
        """(receivers,) whose signature is no longer that of the survey, by more than a restart explains."""
        left = compare(self._last_steady, self._surveyed).left
        self.compared = bool(np.isfinite(left).any())
        self._changed_since_s = np.where(left > _CHANGED, np.minimum(self._changed_since_s, now_s), np.inf)
        changed: Bools = now_s - self._changed_since_s > _CHANGED_FOR_S
        if changed.any() and (left > SAME_ROOM).sum() > max(np.isfinite(left).sum() / 2, 1):
            # What most receivers see at once happened at the anchor. It says nothing of the devices' paths.
            self._surveyed, self.moved_s = self._last_steady.copy(), now_s
            changed[:] = False
        return changed
