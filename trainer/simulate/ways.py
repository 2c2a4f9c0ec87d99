"""Where a person can go in a scene, and the shortest way there. A place is (x, y, its floor's elevation)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import shapely

from edge.arrays import Floats
from trainer.simulate.scene import Scene, Xy

_CLEARANCE_M = 0.2  # from walls and furniture
_STAIRS_HALF_WIDTH_M = 0.45


class FreeFloor:
    """The part of one storey that is free in every layout, so that one route serves them all."""

    def __init__(self, scene: Scene, elevation_m: float, closed_m: Sequence[Xy] = ()) -> None:
        self.elevation_m = elevation_m
        blocked = [
            shapely.box(*box.low_m[:2], *box.high_m[:2])
            for box in dict.fromkeys(box for layout in range(len(scene.layouts)) for box in scene.boxes(layout))
            if box.low_m[2] == elevation_m
        ]
        if scene.stairs_m:
            flight = shapely.LineString(scene.stairs_m).buffer(_STAIRS_HALF_WIDTH_M)
            blocked.append(flight.difference(shapely.MultiPoint(scene.stairs_m).buffer(0.8)).envelope)
        taken = shapely.union_all([*blocked, shapely.Polygon(closed_m)]).buffer(_CLEARANCE_M, join_style="mitre")
        free = shapely.Polygon(scene.outline_m).buffer(-_CLEARANCE_M, join_style="mitre").difference(taken)
        self.area = max(shapely.get_parts(free), key=lambda part: part.area)
        self._slack = self.area.buffer(0.01, join_style="mitre")  # a way may run along the edge
        shapely.prepare(self._slack)
        self._corners = np.unique(shapely.get_coordinates(self.area.simplify(0.005)), axis=0)
        self._between_m = np.array([self._straight_m(corner, self._corners) for corner in self._corners])

    def way(self, start_m: Floats, end_m: Floats) -> list[Floats]:
        """The corners (x, y) after the start, the last of which is the end."""
        if np.isfinite(self._straight_m(start_m, end_m[None])[0]):
            return [end_m]
        # Bellman-Ford over the corners that see each other.
        distance_m, before = self._straight_m(start_m, self._corners), np.full(len(self._corners), -1)
        while (shorter := (by_way_of := distance_m[:, None] + self._between_m).min(axis=0) < distance_m - 1e-9).any():
            before[shorter], distance_m[shorter] = by_way_of.argmin(axis=0)[shorter], by_way_of.min(axis=0)[shorter]
        way, corner = [end_m], int((distance_m + self._straight_m(end_m, self._corners)).argmin())
        while corner >= 0:
            way.insert(0, self._corners[corner])
            corner = before[corner]
        return way

    def anywhere(self, rng: np.random.Generator) -> Floats:
        left, front, right, back = self.area.bounds
        while not shapely.contains_xy(self.area, *(xy_m := rng.uniform((left, front), (right, back)))):
            pass
        return np.append(xy_m, self.elevation_m)

    def _straight_m(self, start_m: Floats, ends_m: Floats) -> Floats:
        """The distance (n,) to each end, which is infinite where something is in the way."""
        lines = shapely.linestrings(np.stack(np.broadcast_arrays(start_m, ends_m), axis=1))
        lengths_m: Floats = np.where(shapely.covers(self._slack, lines), shapely.length(lines), np.inf)
        return lengths_m


class Ways:
    """All storeys, and the stairs between them. Nobody enters the `closed` zone."""

    def __init__(self, scene: Scene, closed: str | None = None) -> None:
        self._stairs_m = np.array(scene.stairs_m)
        self.floors = {
            elevation_m: FreeFloor(scene, elevation_m, zones.get(closed or "", ()))
            for elevation_m, zones in scene.zones_by_elevation.items()
        }

    def through(self, places_m: Sequence[Floats]) -> Floats:
        """The corners (n, 3) of the shortest way through these places."""
        corners = [places_m[0]]
        for start, end in pairwise(places_m):
            if start[2] != end[2]:
                on, off = self._stairs_m if start[2] < end[2] else self._stairs_m[::-1]
                corners += self._on_one_floor(start, on)
                corners.append(start := np.append(off, end[2]))
            corners += self._on_one_floor(start, end[:2])
        return np.array([corners[0], *(end for start, end in pairwise(corners) if np.linalg.norm(end - start) > 0.01)])

    def _on_one_floor(self, start_m: Floats, end_xy_m: Floats) -> list[Floats]:
        return [np.append(xy_m, start_m[2]) for xy_m in self.floors[start_m[2]].way(start_m[:2], end_xy_m)]
