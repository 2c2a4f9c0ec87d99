"""A Bayes filter over the floor's cells, which counts a fingerprint once however long a device stands still."""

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
        self._scale = model.bundle.arrays["feature_change"][:, None]
        self._anywhere = np.exp(floor.log_prior)
        self.heat = np.tile(self._anywhere, (devices, 1))
        self._before = self.heat.copy()
        self._features = np.full((devices, *model.usable.shape, model.extractor.size), np.nan, np.float32)
        self._averaged, self._time_s = np.zeros(devices), np.full(devices, -np.inf)
        grid_m = floor.cells_m[: floor.inside]
        place = np.rint((grid_m - grid_m.min(axis=0)) / floor.cell_m).astype(np.intp)
        self._shape = tuple(place.max(axis=0) + 1)
        self._place = np.ravel_multi_index(tuple(place.T), self._shape)
        steps = _SHORTEST_STEP_M / floor.cell_m * 2 ** (np.arange(_STEP_LEVELS) / 2)
        self._blurs = [_blurs(size, steps) for size in self._shape]

    def settle(self, devices: Ints, features: Floats) -> tuple[Floats, Bools]:
        """Fingerprints (n, views, receivers, size) averaged over each device's stay, and whether it has moved.

        The echoes change within centimetres, so a fingerprint that has hardly changed is of the same place.
        """
        stay = self._features[devices]
        apart = ((features - stay) / self._scale).reshape(len(devices), -1) ** 2
        # Features that a receiver lacks, such as a Pi's direction, are equal whether the device has moved or not.
        moved = np.nansum(apart, axis=1) >= _NEW_PLACE * (apart > 0).sum(axis=1)
        averaged = self._averaged[devices] = np.where(moved, 1, np.minimum(self._averaged[devices] + 1, _MOST_AVERAGED))
        mean = stay + (features - stay) / averaged.astype(np.float32)[:, None, None, None]
        settled = np.where(np.isnan(stay), features, mean)
        self._features[devices] = settled
        return settled, moved

    def update(self, devices: Ints, time_s: Floats, moved: Bools, log_likelihood: Floats) -> Floats:
        """The devices' heat maps (n, cells), given the evidence of their settled fingerprints."""
        elapsed_s = np.clip(time_s - self._time_s[devices], 1e-3, 1e6)
        self._time_s[devices] = time_s
        before = self._before[devices]
        if moved.any():
            before[moved] = self._walked(self.heat[devices[moved]], elapsed_s[moved])
        forgotten = (1 - np.exp(-elapsed_s / _FORGET_S)).astype(np.float32)[:, None]
        before += np.where(moved[:, None], np.maximum(forgotten**2, _JUMP), forgotten) * (self._anywhere - before)
        self._before[devices] = before
        heat = self.heat[devices] = normalized(log_likelihood + np.log(before))
        return heat

    def _walked(self, heat: Floats, elapsed_s: Floats) -> Floats:
        inside, heat = self._floor.inside, heat**_PAST_POWER
        level = (
            np.rint(2 * np.log2(_SPEED_M_S * elapsed_s / _SHORTEST_STEP_M)).clip(0, _STEP_LEVELS - 1).astype(np.intp)
        )
        grid = np.zeros((len(heat), self._shape[0] * self._shape[1]), np.float32)
        grid[:, self._place] = np.maximum(heat[:, :inside], 1e-12)
        grid = self._blurs[0][level] @ grid.reshape(-1, *self._shape) @ self._blurs[1][level]
        heat[:, :inside] = grid.reshape(len(heat), -1)[:, self._place]
        heat[:, inside:] /= 4  # the cells around the floor have no neighbours to spread to
        heat *= (self._anywhere / self._anywhere.max()).clip(0.1) ** (1 - _PAST_POWER)
        walked: Floats = heat / heat.sum(axis=1, keepdims=True)
        return walked


def _blurs(size: int, steps: Floats) -> Floats:
    """(steps, size, size) Gaussian blurs along one axis, of these widths in cells."""
    apart = np.arange(size)[:, None] - np.arange(size)
    weights = np.exp(-np.minimum((apart / np.maximum(steps, 0.5)[:, None, None]) ** 2 / 2, 25))
    blurs: Floats = (weights / weights[:, size // 2].sum(axis=1)[:, None, None]).astype(np.float32)
    return blurs
