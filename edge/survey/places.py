"""Whether a place that somebody typed or tapped can be meant."""

import math
from collections.abc import Sequence

from edge.errors import UserError
from edge.site import Site

Place = tuple[float, float]

_BEYOND_A_WALL_M = 0.25
_FAR_FROM_ALL_M = 4.0


def floor_named(site: Site, name: str | None) -> str | None:
    """As the site spells it. Without a name, the site's first."""
    try:
        return site.floor_names[site.floor_number(name) if name else 0]
    except ValueError as error:
        raise UserError("the floor", str(error), "Name one of the site's floors.") from None


def chosen_floors(site: Site, name: str | None) -> tuple[str | None, ...]:
    """That floor or, without a name, all."""
    return (floor_named(site, name),) if name else site.floor_names


def doubt_about(site: Site, xy_m: Place, floor: str | None, known_m: Sequence[Place] = ()) -> str | None:
    """In words, if the place lies beyond the outline or, without one, far from the site and the places `known_m`."""
    import shapely  # slow to import

    place = f"x {xy_m[0]:g}, y {xy_m[1]:g}"
    if outline_m := site.outlines_m[site.floor_number(floor_named(site, floor))]:
        beyond_m = shapely.Polygon(outline_m).distance(shapely.Point(xy_m))
        return f"the place {place} lies {beyond_m:.1f} m off the floor" if beyond_m > _BEYOND_A_WALL_M else None
    others_m = [*known_m, *(landmark[:2] for landmark in site.landmarks_m)]
    apart_m = shapely.MultiPoint(others_m).convex_hull.distance(shapely.Point(xy_m)) if others_m else math.nan
    return f"the place {place} lies {apart_m:.1f} m from all others" if apart_m > _FAR_FROM_ALL_M else None
