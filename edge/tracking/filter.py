"""A Bayes filter over the floor's cells, which counts a fingerprint once however long a device stands still."""

import math

import numpy as np

from edge.arrays import Bools, Floats, Ints
from edge.model.floor import normalized
from edge.model.model import Model

_SPEED_M_S = 1.7
_SHORTEST_STEP_M, _STEP_LEVELS = 0.08, 12  # blurs are made once, each √2 times as wide as the last
_JUMP = 2e-3  # the chance, at each step, that the filter had lost the device
_FORGET_S = 30.0  # how long the way that a still device came keeps its say
_NEW_PLACE = 0.07  # of the difference between neighbouring survey points, squared
_MOST_AVERAGED = 8
# Successive fingerprints share their errors, such as those of an outdated map, so the past is trusted less.
_PAST_POWER = 0.75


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
        grid_m = floor.cells_m[: floor.inside]
        place = np.rint((grid_m - grid_m.min(axis=0)) / floor.cell_m).astype(np.intp)
        # Empty rows and columns are left out, so that two rooms far apart cost no more than side by side.
        lines, index = zip(*(np.unique(axis, return_inverse=True) for axis in place.T), strict=True)
        self._shape = tuple(map(len, lines))
        self._place = np.ravel_multi_index(index, self._shape)
        steps = _SHORTEST_STEP_M / floor.cell_m * 2 ** (np.arange(_STEP_LEVELS) / 2)
        self._blurs = [[_blur(axis, step) for axis in lines] for step in steps.tolist()]
        # Makes up for the part of the prior that is lost with the past.
        self._regained = (self._anywhere / self._anywhere.max()).clip(0.1) ** (1 - _PAST_POWER)
        self._regained[floor.inside :] /= 4  # the cells around the floor have no neighbours to spread to

    def carry_on(self, device: int, before: "Filter", was: int) -> None:
        """Take over a device's track from a filter over the same cells."""
        self.heat[device], self._before[device] = before.heat[was], before._before[was]
        self._features[device], self._averaged[device] = before._features[was], before._averaged[was]
        self._time_s[device] = before._time_s[was]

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

    def update(self, devices: list[int], times_s: list[float], moved: Bools, log_likelihood: Floats) -> Floats:
        """The devices' heat maps (n, cells), given the evidence of their settled fingerprints."""
        for device, time_s, elsewhere in zip(devices, times_s, moved.tolist(), strict=True):
            elapsed_s, self._time_s[device] = min(max(time_s - self._time_s[device], 1e-3), 1e6), time_s
            before, forgotten = self._before[device], 1 - math.exp(-elapsed_s / _FORGET_S)
            if elsewhere:
                before[:], forgotten = self._walked(self.heat[device], elapsed_s), max(forgotten**2, _JUMP)
            before += forgotten * (self._anywhere - before)
        heat = self.heat[devices] = normalized(log_likelihood + np.log(self._before.take(devices, 0)))
        return heat

    def _walked(self, heat: Floats, elapsed_s: float) -> Floats:
        level = round(2 * math.log2(_SPEED_M_S * elapsed_s / _SHORTEST_STEP_M))
        along_x, along_y = self._blurs[min(max(level, 0), _STEP_LEVELS - 1)]
        inside, heat, grid = self._floor.inside, heat**_PAST_POWER, np.zeros(self._shape, np.float32)
        grid.ravel()[self._place] = np.maximum(heat[:inside], 1e-12)
        heat[:inside] = along_x.dot(grid).dot(along_y).take(self._place)
        heat *= self._regained
        walked: Floats = heat / heat.sum()
        return walked


def _blur(lines: Ints, step: float) -> Floats:
    """(n, n): a Gaussian blur along one axis, over the grid's lines (n,). `step` is its width in cells."""
    weights = np.exp(-np.minimum(((lines[:, None] - lines) / max(step, 0.5)) ** 2 / 2, 25))
    blur: Floats = (weights / weights.sum(axis=1).max()).astype(np.float32)
    return blur
