"""How people move: an installer's stroll, and a resident's day. Paths have rows of time, x, y and elevation."""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import shapely

from edge.arrays import Floats
from trainer.simulate.scene import Scene
from trainer.simulate.ways import FreeFloor, Ways

DayKind = Literal["even", "desk", "closed-room", "still"]

PACE_M_PER_S = 0.9
STAIRS_PACE_M_PER_S = 0.7
TAP_ERROR_S = 0.35
_PACE_SPREAD = 0.15  # of the logarithm: from leg to leg, and again from stride to stride
_STRIDE_M = 1.2
_SWAY_M = 0.04
_CORNER_PAUSE_S = (0.3, 0.9)
_LEAD_S = 1.5  # standing before the first corner and after the last
_SHORTEST_LANE_M = 0.8


class Stroll(NamedTuple):
    """`taps` has rows like the path's: when each corner was tapped, and the corner. A break has no x and y."""

    path: Floats
    taps: Floats


def lanes(scene: Scene, lane_m: float = 1.0) -> Floats:
    """The corners (n, 3) of a route over every zone, lengthwise and then crosswise, and around the furniture."""
    ways = Ways(scene)
    places: list[Floats] = []
    for elevation_m, zones in scene.zones_by_elevation.items():
        free = ways.floors[elevation_m].area
        for part in [free.intersection(shapely.Polygon(zone)) for zone in zones.values()] or [free]:
            for axis in (0, 1):
                todo = _lanes_along(axis, part, lane_m)
                while todo:
                    here = places[-1][:2] if places else todo[0][0]
                    lane, end = divmod(int(np.linalg.norm(np.array(todo) - here, axis=2).argmin()), 2)
                    places += [np.append(xy_m, elevation_m) for xy_m in todo.pop(lane)[:: -1 if end else 1]]
    return ways.through(places).round(2)


def stroll(corners_m: Floats, rng: np.random.Generator, *, tap_error_s: float = TAP_ERROR_S, breaks: int = 0) -> Stroll:
    """Walk along corners (n, 2 or 3), and tap at each.

    Args:
        breaks: how often the surveyor stops at a corner, strays back along the route, returns, and taps it again.
    """
    corners_m = np.pad(np.asarray(corners_m, float), ((0, 0), (0, 3 - np.shape(corners_m)[1])))
    interrupted = np.linspace(0, len(corners_m) - 1, breaks + 2)[1:-1].round()
    walker, taps = _Walker(corners_m[0], rng), []

    def tap(corner_m: Floats) -> None:
        pause_s = rng.uniform(*_CORNER_PAUSE_S)
        taps.append((walker.time_s + pause_s / 2 + rng.normal(0, tap_error_s), *corner_m))
        walker.stay(pause_s)

    walker.stay(_LEAD_S)
    for number, corner_m in enumerate(corners_m):
        walker.go(corner_m)
        tap(corner_m)
        if number in interrupted:
            taps.append((taps[-1][0], np.nan, np.nan, corner_m[2]))
            walker.go(corners_m[max(number - 1, 0)])
            walker.stay(5.0)
            walker.go(corner_m)
            tap(corner_m)
    walker.stay(_LEAD_S)
    table = np.array(taps)
    # However near two corners are, a thumb needs a moment.
    gaps_s = 0.15 * np.arange(len(table))
    table[:, 0] = np.maximum.accumulate(np.maximum(table[:, 0], 0) - gaps_s) + gaps_s
    return Stroll(np.array(walker.path), table)


def day(scene: Scene, duration_s: float, rng: np.random.Generator, kind: DayKind = "even") -> Floats:
    """A path of at least `duration_s`.

    Args:
        kind: `even` goes from one place to any other. `desk` sits for most of the time, and nearly always leaves along
            the same aisle. `closed-room` is `even` without the scene's last zone. `still` stays where it is.
    """
    ways = Ways(scene, list(scene.zones)[-1] if kind == "closed-room" else None)
    floors = list(ways.floors.values())
    floor = floors[0]
    desk_m = floor.anywhere(rng)
    aisle_end_m = max((floor.anywhere(rng) for _ in range(20)), key=lambda end: np.linalg.norm(end - desk_m))
    if kind == "still":
        return np.array([(0.0, *desk_m)])
    walker = _Walker(desk_m, rng)
    while walker.time_s < duration_s:
        if kind == "desk":
            walker.stay(rng.uniform(20, 60))
            walker.follow(ways, aisle_end_m if rng.random() < 0.8 else floor.anywhere(rng))
            walker.stay(rng.exponential(2))
            walker.follow(ways, desk_m)
        else:
            floor = floors[rng.integers(len(floors))] if rng.random() < 0.3 else floor
            walker.follow(ways, floor.anywhere(rng))
            walker.stay(rng.exponential(2))
    return np.array(walker.path)


def tour(scene: Scene, rng: np.random.Generator) -> Floats:
    """A path through each zone of each storey in turn."""
    ways = Ways(scene)
    places = [
        _middle(ways.floors[elevation_m], shapely.Polygon(zone))
        for elevation_m, zones in scene.zones_by_elevation.items()
        for zone in zones.values()
    ]
    walker = _Walker(places[0], rng)
    for place in places:
        walker.follow(ways, place)
        walker.stay(1.0)
    return np.array(walker.path)


class _Walker:
    def __init__(self, start_m: Floats, rng: np.random.Generator) -> None:
        self._rng, self._place_m, self._ahead = rng, start_m, np.array([1.0, 0, 0])
        self.time_s, self.path = 0.0, [(0.0, *start_m)]

    def follow(self, ways: Ways, end_m: Floats) -> None:
        for corner_m in ways.through([self._place_m, end_m]):
            self.go(corner_m)

    def go(self, end_m: Floats) -> None:
        leg_m = end_m - self._place_m
        if not (length_m := float(np.hypot(*leg_m[:2]))):
            return
        self._ahead = leg_m * (1, 1, 0) / length_m
        pace = (STAIRS_PACE_M_PER_S if leg_m[2] else PACE_M_PER_S) * self._rng.lognormal(0, _PACE_SPREAD)
        strides = np.linspace(self._place_m, end_m, 1 + max(1, round(length_m / _STRIDE_M)))
        strides[1:-1, :2] += self._rng.normal(0, _SWAY_M, (len(strides) - 2, 2))
        for start, end in pairwise(strides):
            self.time_s += float(np.linalg.norm(end[:2] - start[:2])) / pace / self._rng.lognormal(0, _PACE_SPREAD)
            self.path.append((self.time_s, *end))
        self._place_m = end_m

    def stay(self, duration_s: float) -> None:
        """Leans a centimetre ahead meanwhile, which keeps the body behind the phone."""
        self.time_s += duration_s
        self.path.append((self.time_s, *(self.path[-1][1:] + 0.01 * self._ahead)))


def _lanes_along(axis: int, part: shapely.Geometry, lane_m: float) -> list[Floats]:
    """The ends (2, 2) of each straight piece."""
    low, high = np.reshape(part.bounds, (2, 2))
    across = 1 - axis
    count = max(1, round((high[across] - low[across]) / lane_m + 0.5))
    lines = np.tile([low, high], (count, 1, 1))
    lines[:, :, across] = (low[across] + (np.arange(count) + 0.5) / count * (high[across] - low[across]))[:, None]
    pieces = shapely.get_parts(shapely.intersection(shapely.linestrings(lines), part))
    return [shapely.get_coordinates(piece)[[0, -1]] for piece in pieces if piece.length >= _SHORTEST_LANE_M]


def _middle(floor: FreeFloor, zone: shapely.Polygon) -> Floats:
    return np.append(floor.area.intersection(zone).representative_point().coords[0], floor.elevation_m)
