"""The route that a stroll should take over a floor, and what its legs have covered."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely
from shapely import affinity

from edge.site import Site
from edge.survey.bookmark import Stretch
from edge.survey.places import Place

_PACE_M_PER_S, _TURN_S = 0.8, 0.5
_LANE_M = 1.0
_MOST_LANES_M = 2200.0  # on a larger site the lanes lie further apart, so that it takes under an hour
_WALL_GAPS_M = 0.5, 0.3  # the second is for what the first leaves thin, such as a corridor
_SHORTEST_LANE_M, _LONGEST_LEG_M = 0.8, 25.0
_SMALLEST_ROOM_M2 = 4.0  # a smaller zone is a desk or a sofa, with no wall around it
_REACH_LANES = 0.9  # how far a leg covers to either side
_THIN_WIDTH_M = 0.5


@dataclass(frozen=True)
class Leg:
    """A straight walk. Its times are on the clock of the stroll's captures."""

    start_m: Place
    end_m: Place
    floor: str | None
    start_s: float = 0.0
    end_s: float = 0.0


@dataclass(frozen=True)
class Coverage:
    """`thin_m` are the rings, outer and inner, of the places that no leg came near. `share` is that of the others."""

    floor: str | None
    share: float
    thin_m: list[list[Place]]


def suggested_route(site: Site, floor: str | None, walked: Sequence[Leg] = ()) -> list[Stretch]:
    """Lanes both ways over each room, or over what is still thin. A floor without an outline has none."""
    if (whole := _outline(site, floor)) is None:
        return []
    route: list[Stretch] = []
    for gap_m in _WALL_GAPS_M:
        wanted = _thin(site, floor, [*walked, *legs_of(route)]).buffer(gap_m, join_style="mitre")
        parts = [part for room in _rooms(site, floor, whole) for part in _polygons(room & wanted)]
        paths = [path for part in parts for path in _lanes_over(part, _lane_m(site), gap_m)]
        route += [Stretch(corners_m=_corners(path), floor=floor) for path in paths]
    return route


def legs_of(route: Iterable[Stretch]) -> list[Leg]:
    return [Leg(start_m, end_m, stretch.floor) for stretch in route for start_m, end_m in pairwise(stretch.corners_m)]


def coverage(site: Site, floor: str | None, walked: Sequence[Leg]) -> Coverage | None:
    """None for a floor without an outline."""
    if (whole := _outline(site, floor)) is None:
        return None
    thin = _thin(site, floor, walked)
    rings = [ring.simplify(0.03) for part in _polygons(thin) for ring in (part.exterior, *part.interiors)]
    return Coverage(floor, 1 - thin.area / whole.area, [np.round(ring.coords, 2).tolist() for ring in rings])


def walking_s(route: Iterable[Stretch]) -> float:
    return sum(_TURN_S + math.dist(leg.start_m, leg.end_m) / _PACE_M_PER_S for leg in legs_of(route))


def _outline(site: Site, floor: str | None) -> shapely.Polygon | None:
    return shapely.Polygon(corners_m) if (corners_m := site.outlines_m[site.floor_number(floor)]) else None


def _lane_m(site: Site) -> float:
    area_m2 = sum(shapely.Polygon(corners_m).area for corners_m in site.outlines_m if corners_m)
    return float(max(_LANE_M, 2 * area_m2 / _MOST_LANES_M))


def _thin(site: Site, floor: str | None, walked: Sequence[Leg]) -> shapely.Geometry:
    legs = [shapely.LineString([leg.start_m, leg.end_m]) for leg in walked if leg.floor == floor]
    covered = shapely.union_all(shapely.buffer(legs, _REACH_LANES * _lane_m(site), quad_segs=4))
    rest = shapely.difference(_outline(site, floor), covered)
    return rest.buffer(-_THIN_WIDTH_M / 2, join_style="mitre").buffer(_THIN_WIDTH_M / 2, join_style="mitre") & rest


def _rooms(site: Site, floor: str | None, whole: shapely.Polygon) -> Iterator[shapely.Geometry]:
    """A zone's border may be a wall, so no lane crosses it. What lies in no zone comes last."""
    for zone in site.zones.values():
        if zone.floor == floor and (room := whole & shapely.Polygon(zone.polygon_m)).area >= _SMALLEST_ROOM_M2:
            whole = whole - room
            yield room
    yield whole


def _polygons(shape: shapely.Geometry) -> list[shapely.Polygon]:
    return [part for part in shapely.get_parts(shape) if isinstance(part, shapely.Polygon) and not part.is_empty]


def _lanes_over(room: shapely.Polygon, lane_m: float, gap_m: float) -> list[list[Place]]:
    """Along its longest wall and then across, each joined to the nearest if the way there stays in the room."""
    if (inside := room.buffer(-gap_m, join_style="mitre")).is_empty:
        return []
    (x0, y0), (x1, y1) = max(pairwise(room.exterior.coords), key=lambda wall: math.dist(*wall))
    along_deg, free = math.degrees(math.atan2(y1 - y0, x1 - x0)), room.buffer(-_WALL_GAPS_M[-1] / 2)
    paths: list[list[Place]] = []
    for turn_deg in (along_deg, along_deg + 90):
        lanes = list(_lanes(inside, turn_deg, lane_m))
        while lanes:
            here = paths[-1][-1] if paths else inside.bounds[:2]
            lane = min(lanes, key=lambda ends: min(math.dist(here, end) for end in ends))
            lanes.remove(lane)
            near, far = sorted(lane, key=lambda end: math.dist(here, end))
            if paths and math.dist(here, near) < _SHORTEST_LANE_M / 4:
                paths[-1].append(far)
            elif paths and free.contains(shapely.LineString([here, near])):
                paths[-1] += near, far
            else:
                paths.append([near, far])
    return paths


def _lanes(inside: shapely.Geometry, turn_deg: float, lane_m: float) -> Iterator[tuple[Place, Place]]:
    level = affinity.rotate(inside, -turn_deg, origin=(0, 0))
    left, bottom, right, top = level.bounds
    gaps = round((top - bottom) / lane_m)
    for y in np.linspace(bottom + 1e-3, top - 1e-3, gaps + 1) if gaps else [(bottom + top) / 2]:
        for lane in shapely.get_parts(level & shapely.LineString([(left, y), (right, y)])):
            if lane.length >= _SHORTEST_LANE_M:
                ends = affinity.rotate(lane, turn_deg, origin=(0, 0)).coords
                yield ends[0], ends[-1]


def _corners(path: list[Place]) -> tuple[Place, ...]:
    """To the decimetre, which is as well as anybody can pace it out."""
    corners = shapely.LineString(path).segmentize(_LONGEST_LEG_M).coords
    return tuple((round(x, 1) + 0.0, round(y, 1) + 0.0) for x, y in corners)
