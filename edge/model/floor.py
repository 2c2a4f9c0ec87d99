"""The floor's cells, and how a heat map over them becomes a position and a radius."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Bools, Floats
from edge.site.settings import Corners

COVERAGE = 0.68
_MEDIAN_STEPS, _SETTLED_M = 8, 0.004
_OVERSHOOT = 1.6  # Weiszfeld's steps are too short, and any factor below 2 still converges
_RADIUS_BINS = 64
_LEAST_LOG = -60.0  # smaller probabilities would be denormal numbers, which are slow


@dataclass(frozen=True)
class Estimates:
    """For a batch of heat maps: `xy_m` (n, 2) on the floor, `radius_m` (n,), and whether each is mostly off it."""

    xy_m: Floats
    radius_m: Floats
    outside: Bools


class Floor:
    """
    Args:
        cells_m: (cells, 2). The first `inside` lie on a square grid of `cell_m`, and the others around the floor.
        outline_m: if given, grid cells beyond it count as outside too, and no position lies there.
    """

    def __init__(
        self, cells_m: Floats, log_prior: Floats, inside: int, cell_m: float, outline_m: Corners | None
    ) -> None:
        self.cells_m, self.log_prior, self.inside, self.cell_m = cells_m, log_prior, inside, cell_m
        self._on_floor = (np.arange(len(cells_m)) < inside).astype(np.float32)
        self._outline = None
        if outline_m:
            import shapely

            outline = shapely.Polygon(outline_m).buffer(-1e-3)  # positions are rounded to the millimetre
            shapely.prepare(outline)
            if (within := self._on_floor * shapely.contains_xy(outline, *cells_m.T)).any():
                self._on_floor, self._outline = within, outline
        self._centre_m = cells_m[:inside].mean(axis=0)
        local = cells_m - self._centre_m
        # A cell is a patch, not a point: the last term keeps every distance to it above zero.
        self._form = np.vstack([-2 * local.T, (local**2).sum(axis=1) + cell_m**2 / 6, np.ones(len(local))], dtype="f")
        self._moments = np.column_stack([local, np.ones(len(local))]).astype(np.float32)

    def heat(self, log_likelihood: Floats) -> Floats:
        """(n, cells) probabilities, for a device that may be anywhere."""
        return normalized(log_likelihood + self.log_prior)

    def estimate(self, heat: Floats) -> Estimates:
        """The geometric median of each heat map (n, cells), which has the least mean error, and its spread."""
        on_floor = heat * self._on_floor
        sums = on_floor @ self._moments
        local = sums[:, :2] / sums[:, 2:]
        for _ in range(_MEDIAN_STEPS):
            pulled = (on_floor / self._distances_m(local)) @ self._moments
            local += (step_m := _OVERSHOOT * (pulled[:, :2] / pulled[:, 2:] - local))
            if abs(step_m).max() < _SETTLED_M:
                break
        if self._outline is not None:
            import shapely

            # The middle of an L-shaped floor is not on it.
            if (strayed := ~shapely.contains_xy(self._outline, *(local + self._centre_m).T)).any():
                nearest = np.where(self._on_floor, self._distances_m(local[strayed]), np.inf).argmin(axis=1)
                local[strayed] = self._moments[nearest, :2]
        # The radius is calibrated on the floor. It reaches beyond only if the device may well be there.
        spread = np.where(sums[:, 2:] > COVERAGE, on_floor / sums[:, 2:], heat)
        return Estimates(local + self._centre_m, _spread(spread, self._distances_m(local)), sums[:, 2] < 0.5)

    def _distances_m(self, local: Floats) -> Floats:
        terms = np.ones((len(local), 4), np.float32)
        terms[:, :2], terms[:, 3] = local, np.vecdot(local, local) * (1 + 1e-5)
        distances_m: Floats = np.sqrt(terms @ self._form)
        return distances_m


def normalized(logits: Floats) -> Floats:
    """Probabilities (n, cells) from their logarithms, known up to a constant."""
    heat: Floats = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), _LEAST_LOG))
    heat /= heat.sum(axis=1, keepdims=True)
    return heat


def _spread(heat: Floats, distance_m: Floats) -> Floats:
    """(n,) the distance that holds COVERAGE of each heat map, by a histogram: sorting takes ten times as long."""
    # By Markov's inequality it is below this.
    bin_m = np.vecdot(heat, distance_m) / (1 - COVERAGE) / (_RADIUS_BINS - 1)
    rows = np.arange(len(heat))
    bins = np.minimum(distance_m / bin_m[:, None], _RADIUS_BINS - 1).astype(np.intp) + _RADIUS_BINS * rows[:, None]
    held = np.bincount(bins.ravel(), heat.ravel(), _RADIUS_BINS * len(heat)).reshape(len(heat), -1).cumsum(axis=1)
    spread_m: Floats = ((held >= COVERAGE).argmax(axis=1) + 0.5) * bin_m
    return spread_m
