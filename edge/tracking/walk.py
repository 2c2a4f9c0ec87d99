"""Where a device may have got to: a blur over each floor's grid, and stairs that may be anywhere."""

import math

import numpy as np

from edge.arrays import Floats, Ints, unfolded
from edge.model.model import Model

_SPEED_M_S = 1.7
_SHORTEST_STEP_M, _STEP_LEVELS = 0.08, 12  # blurs are made once, each √2 times as wide as the last
_STAIRS = 0.01  # the chance, at each step, of being on the next floor up, and as much for down
# Successive fingerprints share their errors, such as those of an outdated map, so the past is trusted less.
_PAST_POWER = 0.75
_WARM = 1e-4  # of the peak: a walk starts only from such cells, and reaches only such
_REACH_STEPS = 4.3  # where a blur falls to that
_SLACK_M = 0.75  # but nobody gets much further than one step, however long that is
_RING_REACH_M = 5.0
_COMING_IN = 0.05  # of the heat around the floor starts a walk from the nearest cell on it


class Walk:
    """`grid_cell` (cells,) is each cell itself, or for one around the floors the nearest on the grid."""

    def __init__(self, model: Model) -> None:
        floor = self._floor = model.floor
        grid_m = floor.cells_m[: floor.inside]
        place = np.rint((grid_m - grid_m.min(axis=0)) / floor.cell_m).astype(np.intp)
        # Empty rows and columns are left out, so that two rooms far apart cost no more than side by side.
        lines, index = zip(*(np.unique(axis, return_inverse=True) for axis in place.T), strict=True)
        elevations_m = [storey.elevation_m for storey in model.spec.site.floors.values()] or [0.0]
        storey = np.argsort(np.argsort(elevations_m)).take(floor.cell_floor[: floor.inside])
        self._shape = len(elevations_m), *map(len, lines)
        self._place = np.ravel_multi_index((storey, *index), self._shape)
        self._cell_at = np.full(self._shape, -1)
        self._cell_at.ravel()[self._place] = np.arange(floor.inside)
        self._place_m = unfolded(floor.cells_m, floor.cell_floor) @ np.array([1, 1j], np.complex64)
        ashore = [abs(self._place_m[: floor.inside] - each).argmin() for each in self._place_m[floor.inside :]]
        self.grid_cell = np.hstack([np.arange(floor.inside), ashore]).astype(np.intp)
        self._index = np.array([storey, *index]).take(self.grid_cell, 1)
        steps = _SHORTEST_STEP_M / floor.cell_m * 2 ** (np.arange(_STEP_LEVELS) / 2)
        self._blurs = [[_blur(axis, step) for axis in lines] for step in steps.tolist()]
        reaches = np.minimum(_REACH_STEPS * steps.clip(0.5), steps + _SLACK_M / floor.cell_m)
        self._reaches = np.rint(reaches).clip(2).astype(int).tolist()
        self._rings: dict[int, Ints] = {}  # by cell, those around the floor that are near it
        # Makes up for the part of the prior that is lost with the past.
        self._regained = np.exp(floor.log_prior - floor.log_prior.max()).clip(0.1) ** (1 - _PAST_POWER)
        self._regained[floor.inside :] /= 4  # the cells around the floor have no neighbours to spread to

    def spread(self, heat: Floats, elapsed_s: float) -> Floats:
        """A heat map (cells,) some time later."""
        inside, heat, grid = self._floor.inside, heat**_PAST_POWER, np.zeros(self._shape, np.float32)
        grid.ravel()[self._place] = np.maximum(heat[:inside], 1e-12)
        heat[:inside] = _blurred(grid, *self._blurs[_level(elapsed_s)]).take(self._place)
        heat *= self._regained
        walked: Floats = heat / heat.sum()
        return walked

    def spread_near(self, heat: Floats, elapsed_s: float) -> tuple[Floats, Ints]:
        """As `spread`, at a cost that does not grow with the floor: the chances that are not zero, and their cells."""
        inside, best, level = self._floor.inside, int(heat.argmax()), _level(elapsed_s)
        warm = (heat > _WARM * heat[best]).nonzero()[0]
        index, reach = self._index.take(warm, 1), (1, self._reaches[level], self._reaches[level])
        ends = zip(index.min(axis=1).tolist(), index.max(axis=1).tolist(), reach, strict=True)
        _, xs, ys = box = tuple(slice(max(low - more, 0), high + more + 1) for low, high, more in ends)
        cell_at, (along_x, along_y) = self._cell_at[box], self._blurs[level]
        place = np.ravel_multi_index(tuple(index - [[each.start] for each in box]), cell_at.shape)
        start = heat.take(warm) ** _PAST_POWER
        start[warm.searchsorted(inside) :] *= _COMING_IN
        grid: Floats = np.bincount(place, start, cell_at.size).astype(np.float32).reshape(cell_at.shape)
        grid = _blurred(grid, along_x[xs, xs], along_y[ys, ys])
        reached = (grid > _WARM * grid.max()) & (cell_at >= 0)
        if (ring := self._rings.get(best)) is None:
            apart_m = abs(self._place_m[inside:] - self._place_m[best])
            ring = self._rings[best] = inside + np.flatnonzero(apart_m < _RING_REACH_M)
        cells = np.concatenate([cell_at[reached], ring])
        chances = np.concatenate([grid[reached], heat.take(ring) ** _PAST_POWER]) * self._regained.take(cells)
        return chances / chances.sum(), cells


def _level(elapsed_s: float) -> int:
    return min(max(round(2 * math.log2(_SPEED_M_S * elapsed_s / _SHORTEST_STEP_M)), 0), _STEP_LEVELS - 1)


def _blurred(grid: Floats, along_x: Floats, along_y: Floats) -> Floats:
    """(storeys, x, y), from the lowest storey."""
    blurred: Floats = along_x @ grid @ along_y
    if len(blurred) > 1:
        on_stairs = _STAIRS * blurred
        blurred[1:] += on_stairs[:-1]
        blurred[:-1] += on_stairs[1:]
    return blurred


def _blur(lines: Ints, step: float) -> Floats:
    """(n, n): a Gaussian blur along one axis, over the grid's lines (n,). `step` is its width in cells."""
    weights = np.exp(-np.minimum(((lines[:, None] - lines) / max(step, 0.5)) ** 2 / 2, 25))
    blur: Floats = (weights / weights.sum(axis=1).max()).astype(np.float32)
    return blur
