"""Where a device was at each moment, given all that was heard before and after."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Floats, Ints

_SPEED_M_S = 1.0
_SHORTEST_STEP_M, _STEP_LEVELS = 0.1, 14  # blurs are made once, each √2 times as wide as the last
_JUMP, _STAIRS = 1e-6, 1e-4  # the chances, at each step, of being anywhere, and of changing floors on the spot
_LEAST_LOG = -25.0


@dataclass(frozen=True)
class Path:
    """For each moment, the mean place (n, 2) on the likeliest floor, and the root mean square distance from it."""

    xy_m: Floats
    floor: Ints
    spread_m: Floats


class Smoother:
    """The forward-backward algorithm for a random walk over cells (cells, 2), which lie on a grid of `cell_m`."""

    def __init__(self, cells_m: Floats, cell_floor: Ints, cell_m: float) -> None:
        self._cells_m, self._floor = cells_m.astype(np.float32), cell_floor
        place = np.column_stack([cell_floor, np.rint((cells_m - cells_m.min(axis=0)) / cell_m)]).astype(int)
        lines, index = zip(*(np.unique(axis, return_inverse=True) for axis in place.T), strict=True)
        self._shape = tuple(map(len, lines))
        self._place = np.ravel_multi_index(index, self._shape)
        widths = _SHORTEST_STEP_M / cell_m * 2 ** (np.arange(_STEP_LEVELS) / 2)
        self._blurs = [[gaussian_blur(axis, width) for axis in lines[1:]] for width in widths]
        # Nobody walks through the outline, so a step beside it goes to the cells that there are.
        self._kept = [self._blurred(np.ones(len(cells_m), np.float32), level) for level in range(_STEP_LEVELS)]

    def heat(self, log_likelihood: Floats, walked_s: Floats) -> Floats:
        """(n, cells) probabilities. `walked_s` (n,) is the time for which the device has moved so far."""
        steps_m = _SPEED_M_S * np.abs(np.diff(walked_s, prepend=walked_s[:1])) + 1e-3
        levels = np.rint(2 * np.log2(steps_m / _SHORTEST_STEP_M)).clip(0, _STEP_LEVELS).astype(int).tolist()
        likelihood = np.exp(np.fmax(log_likelihood - log_likelihood.max(axis=1, keepdims=True), _LEAST_LOG))
        heat = np.empty(likelihood.shape, np.float32)
        belief: Floats = np.ones(likelihood.shape[1], np.float32)
        for row, level in enumerate(levels):
            belief = heat[row] = (self._walked(belief, level) if row else belief) * likelihood[row]
        belief = np.ones_like(belief)
        for row in range(len(levels) - 1, 0, -1):
            belief = self._walked(belief * likelihood[row], levels[row])
            heat[row - 1] *= belief
        heat /= heat.sum(axis=1, keepdims=True)
        return heat

    def path(self, heat: Floats) -> Path:
        floors = np.unique(self._floor)
        on_floor = self._floor == floors[:, None]
        likeliest = (heat @ on_floor.T.astype(np.float32)).argmax(axis=1)
        local_m = self._cells_m - self._cells_m.mean(axis=0)
        sums = (heat * on_floor[likeliest]) @ np.column_stack(
            [local_m, (local_m**2).sum(axis=1), np.ones(len(local_m), "f")]
        )
        xy_m, square_m2, share = sums[:, :2] / sums[:, 3:], sums[:, 2] / sums[:, 3], sums[:, 3]
        spread_m = np.sqrt(np.maximum(square_m2 - (xy_m**2).sum(axis=1), 0) + 4 * (1 - share))
        return Path(xy_m + self._cells_m.mean(axis=0, dtype=np.float64), floors[likeliest], spread_m)

    def _walked(self, belief: Floats, level: int) -> Floats:
        if level == _STEP_LEVELS:
            return np.full_like(belief, 1 / len(belief))
        walked: Floats = self._blurred(belief / belief.sum(), level) / self._kept[level] + _JUMP / len(belief)
        return walked

    def _blurred(self, values: Floats, level: int) -> Floats:
        along_x, along_y = self._blurs[level]
        grid = np.zeros(self._shape, np.float32)
        grid.ravel()[self._place] = values
        if len(grid) > 1:
            grid += _STAIRS * grid.sum(axis=0)
        blurred: Floats = (along_x @ grid @ along_y).ravel()[self._place]
        return blurred


def gaussian_blur(lines: Ints, width: float) -> Floats:
    """(n, n): a Gaussian blur along one axis, over the grid's lines (n,). Its `width` is in cells."""
    weights = np.exp(-np.minimum(((lines[:, None] - lines) / max(width, 0.5)) ** 2 / 2, 25))
    blur: Floats = (weights / weights.sum(axis=1).max()).astype(np.float32)
    return blur
