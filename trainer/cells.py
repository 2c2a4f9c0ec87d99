"""The cells of a site's heat map: a fine grid over the surveyed floor, and a sparse ring around it."""

from dataclasses import dataclass

import numpy as np
import shapely

from edge.arrays import Floats, Ints, distances_m
from edge.errors import UserError
from edge.site import Site
from edge.site.limits import MAX_AREA_M2

_FINEST_M = 0.1
_USUAL_CELLS = 1300  # enough for any room
_COARSEST_USUAL_M = 0.25  # larger floors get more cells of this size, until they reach the next limit
_MOST_CELLS_TIMES_RECEIVERS = 180_000  # bounds the memory and the time of one position
_RING_M = 5.0
_RING_CELLS = 220
_OUTSIDE_PRIOR = 0.25  # more than is true: the map is only extrapolated there, which makes it fit worse
_LEAST_PRIOR = 0.02
_LONGEST_GAP = 4.0  # in spacings of the points
_REACH = 0.4  # of the points' spacing: how far beyond the outermost ones devices are still expected


@dataclass(frozen=True)
class Cells:
    """`xy_m` (cells, 2) and `log_prior` (cells,). The first `inside` are the grid, `size_m` apart."""

    xy_m: Floats
    log_prior: Floats
    inside: int
    size_m: float

    def at(self, grid: Ints) -> "Cells":
        """Some of the grid's, and no ring."""
        return Cells(self.xy_m[grid].astype("f"), self.log_prior[grid].astype("f"), len(grid), self.size_m)


def spacing_m(places_m: Floats) -> float:
    """The step of a regular grid, or the like for scattered places (n, 2): the distance to the third neighbour."""
    neighbours_m = np.sort(distances_m(places_m, places_m), axis=1)[:, min(3, len(places_m) - 1)]
    return max(float(np.median(neighbours_m)), _FINEST_M)


def floor_cells(site: Site, places_m: Floats) -> Cells:
    """Cells near the surveyed places (n, 2) and within the outline. Devices are expected where people surveyed."""
    spacing = spacing_m(places_m)
    # The triangles between neighbouring points leave no gap, and leave the inner corner of an L open.
    points, longest_m = shapely.MultiPoint(places_m), max(_LONGEST_GAP * spacing, 2.0)
    edges, triangles = (
        shapely.get_parts(shapely.delaunay_triangles(points, only_edges=only)) for only in (True, False)
    )
    parts = points, *edges[shapely.length(edges) <= longest_m], *triangles[shapely.length(triangles) <= 2 * longest_m]
    surveyed = shapely.union_all(parts).buffer(0.01, quad_segs=1)
    floor = surveyed.buffer(np.clip(spacing, 0.5, 1.5), quad_segs=4)
    if site.outline_m:
        floor &= shapely.Polygon(site.outline_m)
        if floor.area < 0.25:
            raise UserError("site.toml", "no surveyed point lies within outline_m", "Give both from the same origin.")
    if (surveyed_m2 := (floor & surveyed).area) > 1.1 * MAX_AREA_M2:
        cause = f"the points cover {surveyed_m2:.0f} m², past the limit of {MAX_AREA_M2} m²"
        raise UserError("points.csv", cause, "Split the floor into several sites.")
    usual_m = np.clip(np.sqrt(floor.area / _USUAL_CELLS), _FINEST_M, _COARSEST_USUAL_M)
    size_m = round(float(max(usual_m, np.sqrt(floor.area * len(site.receivers) / _MOST_CELLS_TIMES_RECEIVERS))), 2)
    grid_m = _grid(floor, size_m)
    ring = floor.buffer(_RING_M) - floor.buffer(0.3)
    ring_m = _grid(ring, np.sqrt(ring.area / _RING_CELLS))
    beyond_m = shapely.distance(surveyed.simplify(0.05), shapely.points(grid_m))
    # An outline says that the strip along the walls is floor too, though no survey reaches it.
    prior = np.exp(-((beyond_m / (_REACH * spacing)) ** 2) / 2).clip(_LEAST_PRIOR * (10 if site.outline_m else 1))
    prior = np.hstack([prior / prior.sum(), np.full(len(ring_m), _OUTSIDE_PRIOR / len(ring_m))])
    return Cells(np.vstack([grid_m, ring_m]), np.log(prior), len(grid_m), size_m)


def _grid(region: shapely.Geometry, step_m: float) -> Floats:
    left, bottom, right, top = region.bounds
    axes = np.arange(left + step_m / 2, right, step_m), np.arange(bottom + step_m / 2, top, step_m)
    xy_m = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    kept: Floats = xy_m[shapely.contains_xy(region, *xy_m.T)]
    return kept
