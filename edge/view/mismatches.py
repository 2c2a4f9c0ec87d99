"""What site.toml says that the model cannot follow. Each would cost positions or zones without any other sign."""

from collections.abc import Iterator

import numpy as np

from edge.arrays import Ints
from edge.model.model import Model
from edge.problems import Problem
from edge.site import Site

_LEAST_COVERED = 0.5  # of the surveyed floor, by the outline
_CHECK_AXES = "Check that it is in metres, from the survey's origin and along its axes."


def mismatches(site: Site, model: Model) -> Iterator[Problem]:
    """`site` is the box's own, as its file has it."""
    yield from _receivers(site, model)
    for floor in site.floor_names:
        yield from _shapes(site, model, floor)


def cells_on(model: Model, site: Site, floor: str | None) -> Ints:
    """The numbers of the model's surveyed cells on one of the site's floors. It may have none there."""
    numbers = [number for number, name in enumerate(model.floor_names(site)) if name == floor or not site.floors]
    return np.flatnonzero(np.isin(model.floor.cell_floor[: model.floor.inside], numbers))


def _receivers(site: Site, model: Model) -> Iterator[Problem]:
    old = ", ".join(name for name in model.receivers if name not in site.receivers)
    new = ", ".join(name for name in site.receivers if name not in model.receivers)
    if old and new:
        cause = f"the model knows the receivers {old}, but site.toml has {new} instead, whose frames it cannot use"
        fix = "Give them their old names again. If they are other receivers, survey and train anew."
        yield Problem(name="receivers_renamed", cause=cause, fix=fix)
    elif old:
        cause = f"the model uses the receivers {old}, which site.toml no longer has"
        yield Problem(name="receivers_removed", cause=cause, fix="Add them again, or train without them.")
    elif new:
        cause = f"the model does not know the receivers {new}, so their frames are not used"
        yield Problem(name="receivers_unused", cause=cause, fix="Record a round with them, and train anew.")


def _shapes(site: Site, model: Model, floor: str | None) -> Iterator[Problem]:
    cells_m, outline_m = model.floor.cells_m[cells_on(model, site, floor)], site.outlines_m[site.floor_number(floor)]
    zones = {name: zone.polygon_m for name, zone in site.zones.items() if zone.floor == floor}
    if not len(cells_m):
        cause = f"the model has no survey of {floor}, so no device is found on that floor"
        yield Problem(name="floor_unsurveyed", cause=cause, fix="Survey that floor, and train anew.")
    if not len(cells_m) or not (outline_m or zones):
        return
    import shapely  # slow to import, and many sites draw nothing

    (left, bottom), (right, top) = cells_m.min(axis=0), cells_m.max(axis=0)
    extent = f"(x from {left:.1f} to {right:.1f}, y from {bottom:.1f} to {top:.1f})"
    surveyed = f"the surveyed floor {floor} {extent}" if floor else f"the surveyed floor {extent}"
    if outline_m:
        within = shapely.contains_xy(shapely.Polygon(outline_m), *cells_m.T)
        if within.mean() < _LEAST_COVERED:
            cause = f"the outline holds only {within.mean():.0%} of {surveyed}"
            yield Problem(name="outline_off_floor", cause=cause, fix=_CHECK_AXES)
        cells_m = cells_m[within] if within.any() else cells_m
    cells = shapely.multipoints(cells_m)
    if missed := [name for name in zones if cells.distance(shapely.Polygon(zones[name])) > model.floor.cell_m]:
        cause = f"no position can be in {', '.join(missed)}: that lies off {surveyed}, or beyond the outline"
        yield Problem(name="zone_off_floor", cause=cause, fix=f"{_CHECK_AXES} Or survey there too.")
