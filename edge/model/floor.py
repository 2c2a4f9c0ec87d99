"""The cells of a site's floors, and how a heat map over them becomes a position, a floor and a radius."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Bools, Floats, Ints, distances_m, unfolded
from edge.site.settings import Corners

COVERAGE = 0.68
_MEDIAN_STEPS, _SETTLED_M = 8, 0.004
_OVERSHOOT = 1.6  # Weiszfeld's steps are too short, and any factor below 2 still converges
_NEGLIGIBLE = 1e-5  # of the peak
_LEAST_LOG = -60.0  # smaller probabilities would be denormal numbers, which are slow


@dataclass(frozen=True)
class Estimates:
    """For a batch of heat maps: `xy_m` (n, 2) on the `floor` (n,), `radius_m`, and the log odds of being on none."""

    xy_m: Floats
    radius_m: Floats
    off_floor_nats: Floats
    floor: Ints

    @property
    def outside(self) -> Bools:
        """Whether each is mostly off the floor."""
        return self.off_floor_nats > 0

    def widened(self, radius_scale: Floats) -> Estimates:
        return Estimates(self.xy_m, self.radius_m * radius_scale, self.off_floor_nats, self.floor)


class Floor:
    """
    Args:
        cells_m: (cells, 2). The first `inside` lie on a square grid of `cell_m`, and the others around the floors.
        outlines_m: by floor number. Grid cells beyond one count as outside too, and no position lies there.
        cell_floor: (cells,) their floors' numbers, if there are several.
        blur_m: how far off the map itself may lie. It adds to every radius.
    """

    def __init__(
        self,
        cells_m: Floats,
        log_prior: Floats,
        inside: int,
        cell_m: float,
        outlines_m: Sequence[Corners | None] = (None,),
        cell_floor: Ints | None = None,
        blur_m: float = 0.0,
    ) -> None:
        self.cells_m, self.log_prior, self.inside, self.cell_m = cells_m, log_prior, inside, cell_m
        self.cell_floor = np.zeros(len(cells_m), np.intp) if cell_floor is None else cell_floor
        on_floor = (self.cell_floor == np.arange(len(outlines_m))[:, None]) & (np.arange(len(cells_m)) < inside)
        self.count, self._outlines = len(outlines_m), {}
        for number, outline_m in enumerate(outlines_m):
            if outline_m:
                import shapely

                outline = shapely.Polygon(outline_m).buffer(-1e-3)  # positions are rounded to the millimetre
                shapely.prepare(outline)
                if (within := on_floor[number] & shapely.contains_xy(outline, *cells_m.T)).any():
                    on_floor[number], self._outlines[number] = within, outline
        self._on_floor = on_floor.astype(np.float32)
        self._off_and_on = np.column_stack([1 - (on := self._on_floor.sum(axis=0)), on])
        self._centre_m = cells_m[:inside].mean(axis=0, dtype=np.float64)
        local = cells_m - self._centre_m
        # A cell is a patch, not a point: its size keeps every distance to it above zero.
        self._terms = np.column_stack([local, np.ones(len(local)), (local**2).sum(axis=1) + cell_m**2 / 6 + blur_m**2])

    def nearest_cells(self, xy_m: Floats, floor: Ints | int = 0) -> Ints:
        """(n,) for places (n, 2) on these floors (n,)."""
        cells: Ints = distances_m(unfolded(xy_m, floor), unfolded(self.cells_m, self.cell_floor)).argmin(axis=1)
        return cells

    def log_marginal(self, log_likelihood: Floats) -> Floats:
        """(n,) of a device that may be anywhere."""
        logits = log_likelihood + self.log_prior - np.log(np.exp(self.log_prior).sum())
        marginal: Floats = logits.max(axis=1) - np.log(normalized(logits).max(axis=1))
        return marginal

    def errors_m(self, log_likelihood: Floats, xy_m: Floats) -> Floats:
        """(n,) the horizontal errors of the positions that this evidence alone gives, each on its likeliest floor."""
        errors_m: Floats = np.linalg.norm(self.estimate(self.heat(log_likelihood)).xy_m - xy_m, axis=1)
        return errors_m

    def heat(self, log_likelihood: Floats) -> Floats:
        """(n, cells) probabilities, for a device that may be anywhere."""
        return normalized(log_likelihood + self.log_prior)

    def shares(self, heat: Floats) -> Floats:
        """(n, floors): how much of each heat map (n, cells) lies on each."""
        shares: Floats = heat.dot(self._on_floor.T)
        return shares

    def off_floor_nats(self, heat: Floats) -> Floats:
        """(n,) the log odds that a heat map (n, cells) gives to being on no floor."""
        off, on = np.log(heat.dot(self._off_and_on) + 1e-30).T
        odds: Floats = off - on
        return odds

    def estimate(self, heat: Floats, floor: Sequence[int] | None = None) -> Estimates:
        """The geometric median of each heat map (n, cells), which has the least mean error, and its spread.

        It lies on the `floor` (n,) that is given, or else on the one that holds the most.
        """
        if floor is None:
            floor = self.shares(heat).argmax(axis=1).tolist() if self.count > 1 else [0] * len(heat)
        found = np.array(list(map(self._estimate, heat, floor, strict=True))).reshape(-1, 3)
        return Estimates(
            found[:, :2] + self._centre_m, found[:, 2], self.off_floor_nats(heat), np.array(floor, np.intp)
        )

    def _estimate(self, heat: Floats, floor: int) -> tuple[float, float, float]:
        """x and y from the centre, and the radius."""
        on_floor = heat * self._on_floor[floor]
        cells = (on_floor > _NEGLIGIBLE * on_floor[on_floor.argmax()]).nonzero()[0]
        terms, weights = self._terms.take(cells, 0), on_floor.take(cells).astype(np.float64)
        x, y, share, _ = weights.dot(terms).tolist()
        x, y = x / share, y / share
        for _ in range(_MEDIAN_STEPS):
            pull_x, pull_y, pull, _ = (weights / _distances_m(terms, x, y)).dot(terms).tolist()
            step_x, step_y = _OVERSHOOT * (pull_x / pull - x), _OVERSHOOT * (pull_y / pull - y)
            x, y = x + step_x, y + step_y
            if max(abs(step_x), abs(step_y)) < _SETTLED_M:
                break
        if not self._contains(floor, x, y):  # the middle of an L-shaped floor is not on it
            x, y = self._terms[np.where(self._on_floor[floor], _distances_m(self._terms, x, y), np.inf).argmin(), :2]
        # The radius is calibrated on the floor. It reaches beyond only if the device may well be there.
        if share <= COVERAGE:
            cells = (heat > _NEGLIGIBLE**2 * heat.max()).nonzero()[0]
            terms, weights = self._terms.take(cells, 0), heat.take(cells)
        order = (apart_m := _distances_m(terms, x, y)).argsort()
        held = weights.take(order).cumsum()
        return x, y, apart_m[order[held.searchsorted(COVERAGE * held[-1])]]

    def _contains(self, floor: int, x: float, y: float) -> bool:
        if floor not in self._outlines:
            return True
        import shapely

        return bool(shapely.contains_xy(self._outlines[floor], x + self._centre_m[0], y + self._centre_m[1]))


def _distances_m(terms: Floats, x: float, y: float) -> Floats:
    apart_m: Floats = np.sqrt(terms.dot((-2 * x, -2 * y, x * x + y * y, 1.0)))
    return apart_m


def normalized(logits: Floats) -> Floats:
    """Probabilities (n, cells) from their logarithms, known up to a constant. A row with NaN is flat."""
    heat: Floats = np.exp(np.fmax(logits - logits.max(axis=1, keepdims=True), _LEAST_LOG))
    heat /= heat.sum(axis=1, keepdims=True)
    return heat
