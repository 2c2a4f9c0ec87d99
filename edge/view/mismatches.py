"""What site.toml says that the model cannot follow. Each would cost positions or zones without any other sign."""

from collections.abc import Iterator

from edge.model.model import Model
from edge.problems import Problem
from edge.site import Site

_LEAST_COVERED = 0.5  # of the surveyed floor, by the outline
_CHECK_AXES = "Check that it is in metres, from the survey's origin and along its axes."


def mismatches(site: Site, model: Model) -> Iterator[Problem]:
    """`site` is the box's own, as its file has it."""
    yield from _receivers(site, model)
    if site.outline_m or site.zones:
        yield from _shapes(site, model)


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


def _shapes(site: Site, model: Model) -> Iterator[Problem]:
    import shapely  # slow to import, and many sites draw nothing

    cells_m = model.floor.cells_m[: model.floor.inside]
    (left, bottom), (right, top) = cells_m.min(axis=0), cells_m.max(axis=0)
    floor = f"the surveyed floor (x from {left:.1f} to {right:.1f}, y from {bottom:.1f} to {top:.1f})"
    if site.outline_m:
        within = shapely.contains_xy(shapely.Polygon(site.outline_m), *cells_m.T)
        if within.mean() < _LEAST_COVERED:
            cause = f"the outline holds only {within.mean():.0%} of {floor}"
            yield Problem(name="outline_off_floor", cause=cause, fix=_CHECK_AXES)
        cells_m = cells_m[within] if within.any() else cells_m
    cells = shapely.multipoints(cells_m)
    apart_m = {name: cells.distance(shapely.Polygon(zone.polygon_m)) for name, zone in site.zones.items()}
    if missed := [name for name in site.zones if apart_m[name] > model.floor.cell_m]:
        cause = f"no position can be in {', '.join(missed)}: that lies off {floor}, or beyond the outline"
        yield Problem(name="zone_off_floor", cause=cause, fix=f"{_CHECK_AXES} Or survey there too.")
