"""Which zone a position is in."""

from collections.abc import Mapping

from edge.site import Zone

# A device keeps its zone until it is this far out of it, or this share of its radius if that is more.
_MARGIN_M = 0.25
_MARGIN_OF_RADIUS = 0.3


class Zones:
    """Where zones overlap the smallest wins, so that a desk can be drawn inside its room."""

    def __init__(self, zones: Mapping[str, Zone]) -> None:
        self._polygons = {}
        if zones:
            import shapely

            polygons = {name: shapely.Polygon(zone.polygon_m) for name, zone in zones.items()}
            shapely.prepare(list(polygons.values()))
            self._polygons = dict(sorted(polygons.items(), key=lambda item: item[1].area))

    def at(self, x: float, y: float) -> str | None:
        if not self._polygons:
            return None
        import shapely

        inside = shapely.intersects_xy(list(self._polygons.values()), x, y)
        return list(self._polygons)[inside.argmax()] if inside.any() else None

    def after(self, last: str | None, x: float, y: float, radius_m: float) -> str | None:
        """The zone of a device that was in `last`. It must be clearly over a border to cross it."""
        found = self.at(x, y)
        if found == last or last not in self._polygons:
            return found
        import shapely

        point, margin_m = shapely.Point(x, y), max(_MARGIN_M, _MARGIN_OF_RADIUS * radius_m)
        # A smaller zone inside the last one is entered at once, and the margin then holds on the way out.
        return last if 0 < self._polygons[last].distance(point) < margin_m else found
