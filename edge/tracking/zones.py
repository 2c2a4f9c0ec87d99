"""Which zone a position is in."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from edge.arrays import Floats
from edge.site import Zone

# A device keeps its zone until it is this far out of it, or this share of its radius if that is more.
_MARGIN_M = 0.25
_MARGIN_OF_RADIUS = 0.3


class Zones:
    """Where zones overlap the smallest wins, so that a desk can be drawn inside its room."""

    def __init__(self, zones: Mapping[str, Zone]) -> None:
        self._polygons = {}
        if zones:
            import shapely  # slow to import, and many sites draw nothing

            polygons = {name: shapely.Polygon(zone.polygon_m) for name, zone in zones.items()}
            shapely.prepare(list(polygons.values()))
            self._polygons = dict(sorted(polygons.items(), key=lambda item: item[1].area))
        self._floors = {name: zones[name].floor for name in self._polygons}
        self._names, self._column = list(self._polygons), np.array(list(self._polygons.values()), object)[:, None]

    def at(self, xy_m: Floats, floors: Sequence[str | None] | None = None) -> list[str | None]:
        """The zone of each position (n, 2), on these floors in a site that has them."""
        if not self._names:
            return [None] * len(xy_m)
        import shapely

        inside = shapely.intersects_xy(self._column, xy_m[:, 0], xy_m[:, 1]).T.tolist()
        return [
            next((name for name in compress(self._names, row) if self._floors[name] in (floor, None)), None)
            for row, floor in zip(inside, floors or [None] * len(inside), strict=True)
        ]

    def successor(self, old: Zones, zone: str, xy_m: tuple[float, float], floor: str | None) -> str | None:
        """What has become of a device's zone among `old`: the same shape under any name, or else the one at `xy_m`."""
        same = [name for name, polygon in self._polygons.items() if polygon.equals(old._polygons[zone])]
        same = [name for name in same if self._floors[name] in (floor, None)]
        return zone if zone in same else same[0] if same else self.at(np.array([xy_m]), [floor])[0]

    def after(self, last: str | None, found: str | None, x: float, y: float, radius_m: float) -> str | None:
        """The zone of a device that was in `last` and is `found` elsewhere: it must be clearly over the border."""
        if found == last or last not in self._polygons:
            return found
        import shapely

        point, margin_m = shapely.Point(x, y), max(_MARGIN_M, _MARGIN_OF_RADIUS * radius_m)
        # A smaller zone inside the last one is entered at once, and the margin then holds on the way out.
        return last if 0 < self._polygons[last].distance(point) < margin_m else found
