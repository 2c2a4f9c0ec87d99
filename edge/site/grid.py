"""A grid of points to survey on a floor."""

import math

import numpy as np
import shapely

from edge.errors import UserError
from edge.site.limits import MAX_POINTS
from edge.site.points import PointRow, check_places
from edge.site.settings import Corners

# Closer to a wall there is no room to stand.
WALL_GAP_M = 0.3
_MAX_CANDIDATES = 1_000_000


def rectangle(width_m: float, depth_m: float) -> Corners:
    """The outline of a floor with a corner at the origin."""
    return (0.0, 0.0), (width_m, 0.0), (width_m, depth_m), (0.0, depth_m)


def grid_points(outline_m: Corners, spacing_m: float) -> list[PointRow]:
    """Points clear of the walls, named p001 onwards in walking order: along one row, and back along the next."""
    if not 0 < spacing_m < math.inf or not np.isfinite(outline_m).all():
        raise UserError("the grid", "its spacing and the floor's size must be lengths", "Give them in metres, as 0.6.")
    check_places("the floor", outline_m)
    floor = shapely.Polygon(outline_m).buffer(-WALL_GAP_M + 1e-6, join_style="mitre")
    if floor.is_empty:
        raise UserError("the floor", "it is too small to stand in", "Give its size in metres.")
    too_many = f"a spacing of {spacing_m:g} m is past the limit of {MAX_POINTS} points a round"
    left, bottom, right, top = floor.bounds
    if ((right - left) / spacing_m + 1) * ((top - bottom) / spacing_m + 1) > _MAX_CANDIDATES:
        raise UserError("the grid", too_many, "Space the points wider.")
    columns, rows = _centred(left, right, spacing_m), _centred(bottom, top, spacing_m)
    lines = [
        [(x, y) for x, inside in zip(columns, shapely.intersects_xy(floor, columns, y), strict=True) if inside]
        for y in rows
    ]
    places = [xy for index, line in enumerate(filter(None, lines)) for xy in (line[::-1] if index % 2 else line)]
    if len(places) > MAX_POINTS:
        raise UserError("the grid", too_many, "Space the points wider.")
    if not places:
        raise UserError("the grid", f"no point fits the floor at a spacing of {spacing_m:g} m", "Space them closer.")
    digits = max(3, len(str(len(places))))
    return [PointRow(f"p{number:0{digits}}", xy) for number, xy in enumerate(places, 1)]


def _centred(low: float, high: float, step: float) -> list[float]:
    """As many steps as fit, to the centimetre that a tape can show."""
    steps = math.floor((high - low) / step)
    first = round((low + high - steps * step) / 2, 2)
    return [round(first + index * step, 3) for index in range(steps + 1)]
