"""Keeps the receivers' antenna phases aligned while the locator runs, through restarts and moved furniture."""

from collections import deque

import numpy as np

from edge.arrays import Bools, Floats
from edge.calibration.align import LEAST_PLACES, direction_gain, refine
from edge.fingerprint.anchor import SIGNATURE, Anchors, compare, describe_beacons, rotate_signatures
from edge.fingerprint.arrival import DIRECTIONS
from edge.fingerprint.extractor import middle_mean
from edge.model.model import Alignment, Model
from edge.radio import Frames

_BLOCK = 7  # beacons fix the phases to about 5 degrees
_STEADY = 0.05  # two blocks this near each other show a quiet room
_REFERENCE_RATE = 0.3
_SAMPLES, _SAMPLE_EVERY_S = 24, 0.3
_CHECK_EVERY_S, _LONGEST_WAIT_S = 1.0, 60.0
_SUSPICIOUS_MISFIT, _MISFIT_RATE = 1.6, 0.1
_WATCHED_SAMPLES = 60  # after an outage, or a rough alignment, this many are looked at closely
_REPORTED_S = 3.0
_MISLEADING_NATS = -0.5
_CHECKED_VALUES = 50_000  # suspects x receivers x cells in one check, which holds up the positions


class PhaseKeeper:
    """An anchor re-aligns a receiver at once. Without one, it is judged by where the others put the devices.

    Attributes:
        doubted: (receivers,) whose directions mislead, and are left out until they are aligned again.
        room_change: (receivers,) how far the anchors' signatures are from those at the survey; NaN if unknown.
    """

    def __init__(self, model: Model, anchors: tuple[int, ...], alignment: Alignment) -> None:
        self._model, self._macs, count = model, anchors, len(model.receivers)
        self._phases_rad, self._reference = alignment.phases_rad.copy(), alignment.anchors.of(anchors)
        self._surveyed = model.surveyed_anchors.of(anchors)
        self._beacons: list[list[Frames]] = [[] for _ in range(count)]
        self._last_block = np.full_like(self._reference, np.nan)
        # The phases before an outage, while the beacons after it are still coming in. A start counts as an outage.
        self._before_outage: dict[int, Floats] = dict(enumerate(alignment.phases_rad))
        self._samples: deque[Floats] = deque(maxlen=_SAMPLES)
        self._sampled_s = self._check_s = -np.inf
        self._wait_s, self._new_samples = _CHECK_EVERY_S, 0
        self._misfit, self._watched = np.ones(count), np.full(count, _WATCHED_SAMPLES)
        self._rough, self._was_out = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
        self._vouched = np.zeros(count, np.bool_)  # by an anchor, since the last outage
        self._turned_s: Floats = np.full(count, -np.inf)
        self._checked_s = np.full(count, -np.inf)
        self._checked_at_a_time = max(1, _CHECKED_VALUES // (count * len(model.floor.cells_m)))
        self.doubted: Bools = np.zeros(count, np.bool_)
        self.room_change: Floats = np.full(count, np.nan)

    @property
    def alignment(self) -> Alignment:
        return Alignment(self._phases_rad.copy(), Anchors(self._macs, self._reference.copy()))

    def restarted(self, now_s: float) -> Bools:
        """(receivers,) that are doubted, or that the other receivers re-aligned a moment ago."""
        return self.doubted | (now_s - self._turned_s < _REPORTED_S)

    def aligned(self, features: Floats) -> Floats:
        """Fingerprints (n, views, receivers, size) in the model's phases, without the directions that are doubted."""
        features = self._model.extractor.rotated(features, self._phases_rad)
        if np.count_nonzero(self.doubted):
            features = features.copy()
            features[:, :, self.doubted, :DIRECTIONS] = np.nan
        return features

    def back_from_outage(self, receiver: int) -> None:
        """A receiver was silent for a while, so it may have restarted."""
        self._before_outage.setdefault(receiver, self._phases_rad[receiver].copy())
        self._beacons[receiver], self._last_block[receiver], self._vouched[receiver] = [], np.nan, False
        self._watched[receiver], self._was_out[receiver], self._wait_s = _WATCHED_SAMPLES, True, _CHECK_EVERY_S
        self._checked_s[receiver] = -np.inf
        self._forget(receiver)

    def hear_beacons(self, receiver: int, frames: Frames) -> None:
        """The anchors' frames at one receiver."""
        self._beacons[receiver].append(frames[-2 * _BLOCK :])
        full = sum(map(len, self._beacons[receiver])) >= _BLOCK * len(self._macs)
        if not full and receiver not in self._before_outage:
            return
        block = self._signatures(receiver, Frames.join(self._beacons[receiver]))
        if receiver in self._before_outage:
            self._phases_rad[receiver] = self._before_outage[receiver]
        if full:
            self._beacons[receiver] = []
        if np.isnan(block).all():
            return
        change = compare(rotate_signatures(block, self._phases_rad[receiver]), self._reference[receiver])
        if receiver in self._before_outage:
            self._phases_rad[receiver] += change.phases_rad * change.maybe_restarted
            if full:
                del self._before_outage[receiver]
                self._rough[receiver] |= change.maybe_restarted & ~change.restarted
                if change.restarted or change.distance < _STEADY:
                    self._trust(receiver)
        # People walking by, or a restart half-way through a block, must not get into the reference.
        elif compare(block, self._last_block[receiver]).distance < _STEADY:
            if change.restarted:
                self._phases_rad[receiver] += change.phases_rad
                self._forget(receiver)
                self._trust(receiver)
            self._renew_reference(receiver, block, slowly=bool(change.left < _STEADY))
        self._last_block[receiver] = block

    def observe(self, now_s: float, features: Floats, moved: Bools, misfit: Floats) -> None:
        """The latest fingerprints (n, views, receivers, size) as they were heard, and their misfit."""
        if now_s - self._sampled_s < _SAMPLE_EVERY_S or not self._model.has_phases.any():
            return
        # A device that stands still says nothing new, except about a receiver that has just come back.
        if not moved.any() and not (self._was_out & (self._watched > _WATCHED_SAMPLES - LEAST_PLACES)).any():
            return
        row = int(np.argsort(~moved, kind="stable")[self._new_samples % max(moved.sum(), 1)])
        self._samples.append(features[row].copy())
        self._sampled_s, self._new_samples = now_s, self._new_samples + 1
        self._misfit += _MISFIT_RATE * np.nan_to_num(np.minimum(misfit[row, :, 0], 6) - self._misfit)
        self._watched = np.maximum(self._watched - np.isfinite(features[row, :, :, 0]).any(axis=0), 0)
        self._rough &= self._watched > 0
        self._was_out &= self._watched > 0
        if now_s >= self._check_s and len(self._samples) >= LEAST_PLACES:
            self._check(now_s)

    def _check(self, now_s: float) -> None:
        """Doubt the receivers that contradict the others, and find them new phases if the others suffice."""
        odd = self._misfit > np.where(self._watched > 0, 1.2, _SUSPICIOUS_MISFIT)
        suspects = self._model.has_phases & ((odd & ~self._vouched) | self._rough | self.doubted | self._was_out)
        if not suspects.any():
            return
        # On a large site they take turns: first those that have waited longest, and of these the worst.
        queue = np.lexsort((-self._misfit, self._checked_s, ~suspects))
        suspects[queue[self._checked_at_a_time :]] = False
        self._checked_s[suspects] = now_s
        samples, before_rad, was_rough = np.array(self._samples), self._phases_rad.copy(), self._rough.copy()
        self._phases_rad = refine(self._model, samples, before_rad, self._rough, suspects).copy()
        turned = (self._phases_rad != before_rad).any(axis=1)
        self._reference = rotate_signatures(self._reference, self._phases_rad - before_rad)
        self._rough |= turned
        self._turned_s[turned & ~was_rough] = now_s
        self._watched[turned], self._misfit[turned] = np.maximum(self._watched[turned], _SAMPLES), 1
        for receiver in np.flatnonzero(suspects).tolist():
            gain = direction_gain(self._model, samples[-2 * LEAST_PLACES :], self._phases_rad, receiver)
            self.doubted[receiver] = gain < _MISLEADING_NATS
        # A receiver that merely fits badly would otherwise cost this search every second, for good.
        self._wait_s = _CHECK_EVERY_S if turned.any() else min(self._wait_s * 1.3, _LONGEST_WAIT_S)
        self._check_s = now_s + self._wait_s

    def _signatures(self, receiver: int, frames: Frames) -> Floats:
        block = np.full((len(self._macs), SIGNATURE), np.nan, np.float32)
        channel, cores = self._model.extractor.channel, self._model.extractor.cores[receiver]
        for index, mac in enumerate(self._macs):
            if len(described := describe_beacons(frames[frames.mac == mac], channel, cores)):
                block[index] = middle_mean(described)
        return block

    def _renew_reference(self, receiver: int, block: Floats, *, slowly: bool) -> None:
        now, reference = rotate_signatures(block, self._phases_rad[receiver]), self._reference[receiver]
        blended = reference + (_REFERENCE_RATE if slowly else 1) * (now - reference)
        self._reference[receiver] = np.where(np.isnan(blended), np.fmax(now, reference), blended)
        self.room_change[receiver] = compare(self._reference[receiver], self._surveyed[receiver]).left

    def _trust(self, receiver: int) -> None:
        self.doubted[receiver] = self._was_out[receiver] = False
        self._misfit[receiver], self._vouched[receiver] = 1, True

    def _forget(self, receiver: int) -> None:
        """Its earlier directions were heard with other phases."""
        for sample in self._samples:
            sample[:, receiver, :DIRECTIONS] = np.nan
