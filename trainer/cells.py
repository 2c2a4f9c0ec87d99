"""The cells of a site's heat map: a fine grid over the surveyed floor, and a sparse ring around it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from edge.arrays import Floats, Ints, distances_m, unfolded
from edge.errors import UserError
from edge.learning.maps import coarse_cell_m
from edge.site import Site
from edge.site.grid import WALL_GAP_M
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
_WIDEST_LAP_M = 10.0
_REACH = 0.4  # of the points' spacing: how far beyond the outermost ones devices are still expected


@dataclass(frozen=True)
class Cells:
    """`xy_m` (cells, 2), `log_prior` and `floor` (cells,). The first `inside` are the grid, `size_m` apart."""

    xy_m: Floats
    log_prior: Floats
    inside: int
    size_m: float
    floor: Ints

    @property
    def place_m(self) -> Floats:
        """As `Samples.place_m`."""
        return unfolded(self.xy_m, self.floor)

    def at(self, grid: Ints) -> Cells:
        """Some of the grid's, and no ring."""
        return Cells(
            self.xy_m[grid].astype("f"), self.log_prior[grid].astype("f"), len(grid), self.size_m, self.floor[grid]
        )


def spacing_m(places_m: Floats) -> float:
    """The step of a regular grid, or the like for scattered places (n, 2): the distance to the third neighbour."""
    neighbours_m = np.sort(distances_m(places_m, places_m), axis=1)[:, min(3, len(places_m) - 1)]
    return max(float(np.median(neighbours_m)), _FINEST_M)


def floor_cells(
    site: Site, places_m: Floats, floor: Ints | int = 0, *, walked: bool = False, coarse: bool = False
) -> Cells:
    """Cells near the surveyed places (n, 2), within their floors' outlines. Devices are expected where people went.

    Args:
        walked: the places lie along a way, and the ground that it goes round is floor too.
        coarse: only a grid, and fewer cells: enough to judge labels by.
    """
    floor = np.broadcast_to(floor, len(places_m))
    spacing = spacing_m(unfolded(places_m, floor))
    grounds = [_ground(site, each, places_m[floor == each], spacing, walked) for each in np.unique(floor).tolist()]
    if (surveyed_m2 := sum((each.region & each.surveyed).area for each in grounds)) > 1.1 * MAX_AREA_M2:
        cause = f"the survey covers {surveyed_m2:.0f} m², past the limit of {MAX_AREA_M2} m²"
        raise UserError("the rounds", cause, "Split the building into several sites.")
    return _cells(site, grounds, spacing, coarse)


def outline_cells(site: Site) -> Cells:
    """A coarse grid all over the floors' outlines, for where no survey says more."""
    regions = [shapely.Polygon(outline_m) for outline_m in site.outlines_m]
    grounds = [_Ground(number, region, region.buffer(-WALL_GAP_M)) for number, region in enumerate(regions)]
    return _cells(site, grounds, WALL_GAP_M, coarse=True)


class _Ground(NamedTuple):
    """One floor: the region that gets cells, and the part of it that was surveyed."""

    floor: int
    region: shapely.Geometry
    surveyed: shapely.Geometry


def _ground(site: Site, floor: int, places_m: Floats, spacing: float, walked: bool) -> _Ground:
    # The triangles between neighbouring points leave no gap, and leave the inner corner of an L open.
    points, longest_m = shapely.MultiPoint(places_m), max(_LONGEST_GAP * spacing, 2.0)
    if walked and site.outlines_m[floor]:
        longest_m = max(longest_m, _WIDEST_LAP_M)
    edges, triangles = (
        shapely.get_parts(shapely.delaunay_triangles(points, only_edges=only)) for only in (True, False)
    )
    parts = points, *edges[shapely.length(edges) <= longest_m], *triangles[shapely.length(triangles) <= 2 * longest_m]
    surveyed = shapely.union_all(parts).buffer(0.01, quad_segs=1)
    region = surveyed.buffer(np.clip(spacing, 0.5, 1.5), quad_segs=4)
    if outline_m := site.outlines_m[floor]:
        region &= shapely.Polygon(outline_m)
        if region.area < 0.25:
            raise UserError("site.toml", "no surveyed point lies within outline_m", "Give both from the same origin.")
    return _Ground(floor, region, surveyed)


def _cells(site: Site, grounds: list[_Ground], spacing: float, coarse: bool) -> Cells:
    area_m2 = sum(each.region.area for each in grounds)
    usual_m = np.clip(np.sqrt(area_m2 / len(grounds) / _USUAL_CELLS), _FINEST_M, _COARSEST_USUAL_M)
    least_m = np.sqrt(area_m2 * len(site.receivers) / _MOST_CELLS_TIMES_RECEIVERS)
    size_m = round(float(max(coarse_cell_m(area_m2) if coarse else usual_m, least_m)), 2)
    origin_m = shapely.total_bounds([each.region for each in grounds])[:2]
    grids_m, rings_m, priors = [], [], []
    for floor, region, surveyed in grounds:
        ring = region.buffer(_RING_M) - region.buffer(0.3)
        grids_m.append(_grid(region, size_m, origin_m))
        rings_m.append(_grid(ring, np.sqrt(ring.area / _RING_CELLS), ring.bounds[:2]))
        beyond_m = np.nan_to_num(shapely.distance(surveyed.simplify(0.05), shapely.points(grids_m[-1])))
        # An outline says that the strip along the walls is floor too, though no survey reaches it.
        least = _LEAST_PRIOR * (10 if site.outlines_m[floor] else 1)
        priors.append(np.exp(-((beyond_m / (_REACH * spacing)) ** 2) / 2).clip(least))
    prior, around = np.hstack(priors), sum(map(len, rings_m))
    log_prior = np.log(np.hstack([prior / prior.sum(), np.full(around, _OUTSIDE_PRIOR / around)]))
    floors = np.repeat([each.floor for each in grounds] * 2, [len(each) for each in grids_m + rings_m])
    cells = Cells(np.vstack(grids_m + rings_m), log_prior, len(prior), size_m, floors)
    return cells.at(np.arange(cells.inside)) if coarse else cells


def _grid(region: shapely.Geometry, step_m: float, origin_m: Floats) -> Floats:
    (left, bottom), (right, top) = origin_m, region.bounds[2:]
    axes = np.arange(left + step_m / 2, right, step_m), np.arange(bottom + step_m / 2, top, step_m)
    xy_m = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    kept: Floats = xy_m[shapely.contains_xy(region, *xy_m.T)]
    return kept
