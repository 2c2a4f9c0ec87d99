"""A Bayes filter over the floor's cells, which counts a fingerprint once however long a device stands still."""

import copy
import math

import numpy as np

from edge.arrays import Bools, Floats, Ints
from edge.model.floor import Estimates, normalized
from edge.model.model import Model
from edge.model.quality import doubt_nats
from edge.tracking.storeys import HeldFloor
from edge.tracking.walk import Walk

_JUMP = 2e-3  # the chance, at each step, that the filter had lost the device
_FORGET_S = 30.0  # how long the way that a still device came keeps its say
_NEW_PLACE = 0.07  # of the difference between neighbouring survey points, squared
_MOST_AVERAGED = 8


class Filter:
    """For each device: the fingerprint of its present place, and the heat map from before it came there."""

    def __init__(self, model: Model, devices: int) -> None:
        floor = self._floor = model.floor
        self._scale = model.bundle.arrays.feature_change[:, None]
        self._anywhere = np.exp(floor.log_prior)
        self.heat = np.tile(self._anywhere, (devices, 1))
        self._before = self.heat.copy()
        self._features = np.full((devices, *model.usable.shape, model.extractor.size), np.nan, np.float32)
        self._averaged, self._time_s = [0] * devices, [-math.inf] * devices
        self._doubt_nats, self._in_doubt = doubt_nats(model), np.zeros(devices, np.bool_)
        self._walk, self._held = Walk(model), [HeldFloor() for _ in range(devices)]

    def carry_on(self, device: int, before: Filter, was: int) -> None:
        """Take over a device's track from a filter over the same cells."""
        self.heat[device], self._before[device] = before.heat[was], before._before[was]
        self._features[device], self._averaged[device] = before._features[was], before._averaged[was]
        self._in_doubt[device] = before._in_doubt[was]
        self._time_s[device], self._held[device] = before._time_s[was], copy.copy(before._held[was])

    def has_track(self, device: int) -> bool:
        return self._time_s[device] > -math.inf

    def settle(self, devices: list[int], features: Floats) -> tuple[Floats, Bools]:
        """Fingerprints (n, views, receivers, size) averaged over each device's stay, and whether it has moved.

        The echoes change within centimetres, so a fingerprint that has hardly changed is of the same place.
        """
        stay = self._features.take(devices, 0)
        change = features - stay
        apart = np.fmax(np.square(change / self._scale), 0).reshape(len(devices), -1)
        # Features that a receiver lacks, such as a Pi's direction, are equal whether the device has moved or not.
        moved = (apart - _NEW_PLACE * np.sign(apart)).sum(axis=1) >= 0
        for row, (device, elsewhere) in enumerate(zip(devices, moved.tolist(), strict=True)):
            self._averaged[device] = 1 if elsewhere else min(self._averaged[device] + 1, _MOST_AVERAGED)
            change[row] /= self._averaged[device]
        settled = self._features[devices] = np.where(np.isnan(stay), features, stay + change)
        return settled, moved

    def predict(self, devices: list[int], times_s: list[float], moved: Bools, *, near: bool) -> list[Ints | None]:
        """Let the time pass. With `near`, returns the cells that each device may have got to; None stands for all."""
        reaches = []
        for device, time_s, elsewhere in zip(devices, times_s, moved.tolist(), strict=True):
            reach, tracked = None, self.has_track(device)
            elapsed_s, self._time_s[device] = min(max(time_s - self._time_s[device], 1e-3), 1e6), time_s
            before, forgotten = self._before[device], 1 - math.exp(-elapsed_s / _FORGET_S)
            if near and tracked:
                walked, reach = self._walk.spread_near(self.heat[device], elapsed_s if elsewhere else 1e-3)
            elif elsewhere:
                walked = self._walk.spread(self.heat[device], elapsed_s)
            if elsewhere:
                forgotten = max(forgotten**2, _JUMP)
                np.multiply(self._anywhere, forgotten, out=before)
                before[slice(None) if reach is None else reach] += (1 - forgotten) * walked
            else:
                before += forgotten * (self._anywhere - before)
            reaches.append(reach)
        return reaches

    def likeliest_cells(self, devices: list[int]) -> list[int]:
        """Of the grid."""
        return [int(self._walk.grid_cell[self.heat[device].argmax()]) for device in devices]

    def update(self, devices: list[int], times_s: list[float], moved: Bools, log_likelihood: Floats) -> Estimates:
        """After `predict`: where the devices are, given the evidence of their settled fingerprints."""
        heat = self.heat[devices] = normalized(log_likelihood + np.log(self._before.take(devices, 0)))
        if self._floor.count == 1:
            return self._floor.estimate(heat)
        shares = self._floor.shares(heat).tolist()
        floors = map(
            HeldFloor.after, (self._held[device] for device in devices), times_s, moved.tolist(), shares, strict=True
        )
        estimates = self._floor.estimate(heat, list(floors))
        # A fingerprint from outside fits some room somewhere, and repeating it must not talk the device into that room.
        if len(rows := self._in_doubt.take(devices).nonzero()[0]):
            alone_nats = self._floor.off_floor_nats(self._floor.heat(log_likelihood[rows]))
            estimates.off_floor_nats[rows] = np.maximum(estimates.off_floor_nats[rows], alone_nats)
        self._in_doubt[devices] = estimates.off_floor_nats > self._doubt_nats
        return estimates
