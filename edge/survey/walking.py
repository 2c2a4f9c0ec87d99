"""Opens the surveys that are recorded on the move: strolls and days."""

from collections.abc import Sequence
from itertools import groupby

from edge.errors import UserError
from edge.model.state import State
from edge.site import PointRow, Site, load_site
from edge.survey.bookmark import Stretch, read_bookmark
from edge.survey.day import DayRecorder
from edge.survey.places import chosen_floors, floor_named
from edge.survey.planning import Kind, choose_folder
from edge.survey.routes import suggested_route
from edge.survey.stroller import Stroller


def open_stroll(
    state: State,
    kind: Kind = "round",
    *,
    device: str | None = None,
    route: Sequence[Stretch] | None = None,
    name: str | None = None,
    new: bool = False,
    floor: str | None = None,
) -> Stroller:
    """As `open_survey`. The usual route is the stroll's own, or lanes over the outline of that `floor` or of each."""
    site = load_site(state.site_file)
    new = new or (not name and bool(route or floor))
    folder, device = choose_folder(state, site, kind, "stroll", device=device, name=name, new=new)
    if route is None and folder.exists():
        route = read_bookmark(folder).ahead
    elif route is None:
        route = [stretch for each in chosen_floors(site, floor) for stretch in suggested_route(site, each)]
    return Stroller(state, folder, site, device, route)


def route_through(points: Sequence[PointRow], site: Site, floor: str | None) -> list[Stretch]:
    """With a table's points as its corners. Those that name no floor are on `floor`."""
    by_floor = groupby(points, lambda point: floor_named(site, point.floor or floor) if site.floors else None)
    stretches = [(own, tuple(point.xy_m for point in group if point.xy_m)) for own, group in by_floor]
    if not (route := [Stretch(corners_m=corners_m, floor=own) for own, corners_m in stretches if corners_m[1:]]):
        raise UserError("the route", "it has no leg", "Give at least two corners in a row, on one floor.")
    return route


def open_day(state: State, *, device: str | None = None, name: str | None = None) -> DayRecorder:
    """Resume the day of this `name`, or start one among the rounds."""
    site = load_site(state.site_file)
    if not all(site.outlines_m):
        cause = "without a survey the box needs the outline of each floor"
        raise UserError(state.site_file, cause, "Draw it first.")
    if unplaced := [receiver for receiver, entry in site.receivers.items() if not entry.position_m]:
        cause = f"without a survey the box needs the place of {', '.join(unplaced)}"
        raise UserError(state.site_file, cause, "Place every receiver first.")
    folder, device = choose_folder(state, site, "round", "day", device=device, name=name, new=not name)
    return DayRecorder(state, folder, site, device)
