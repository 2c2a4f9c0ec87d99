"""Adds floors to a box's site and removes them. The surveys that it has stay valid."""

from collections.abc import Mapping

from edge.errors import UserError
from edge.model.state import State
from edge.site import Site, edit_site, load_site, read_notes, write_notes
from edge.site.names import match_key
from edge.survey.enrol import subtable, written_key
from edge.survey.places import floor_named
from edge.survey.planning import all_surveys, form_of
from edge.survey.stroller import saved_legs
from edge.survey.surveyor import saved_points
from edge.toml_edit import Table


def name_the_only_floor(state: State, name: str, others: Mapping[str, float]) -> Site:
    """For a site without floors. All that it has goes onto `name`, and `others` are elevations [m] above that."""

    def change(document: Table) -> None:
        outline_m = document.pop(written_key(document, "outline_m"), None)
        subtable(document, "floors")[name] = {"elevation_m": 0.0} | ({"outline_m": outline_m} if outline_m else {})
        for other, elevation_m in others.items():
            _add(document, other, elevation_m)
        for kind in ("receivers", "zones"):
            for entry in document.get(written_key(document, kind), {}).values():
                if kind == "zones" or written_key(entry, "position_m") in entry:
                    entry["floor"] = name

    with state.lock():
        # First, since a site without floors passes over it, and one with floors needs it.
        for folder in all_surveys(state):
            write_notes(folder, read_notes(folder).model_copy(update={"floor": name}))
        return edit_site(state.site_file, change)


def add_floor(state: State, name: str, elevation_m: float) -> Site:
    with state.lock():
        return edit_site(state.site_file, lambda document: _add(document, name, elevation_m))


def _add(document: Table, name: str, elevation_m: float) -> None:
    floors = subtable(document, "floors")
    for other, floor in floors.items():
        if match_key(other) == match_key(name):
            raise UserError("the floor", f"there is a floor {other!r} already", "Choose another name.")
        if floor[written_key(floor, "elevation_m")] == elevation_m:
            raise UserError("the floor", f"{other} lies at that height already", "Give the new floor's own.")
    floors[name] = {"elevation_m": elevation_m}


def remove_floor(state: State, name: str) -> Site:
    """Only one that holds nothing but its outline, and is not the last."""
    with state.lock():
        site = load_site(state.site_file)
        floor = floor_named(site, name)
        if len(site.floors) < 2:
            raise UserError("the floor", "this is the only floor", "Add another first.")
        held = [key for table in (site.receivers, site.zones) for key, each in table.items() if each.floor == floor]
        if held := held + _surveys_on(state, site, floor):
            raise UserError("the floor", f"{floor} still has {', '.join(held)}", "Move or delete them first.")
        return edit_site(
            state.site_file, lambda document: (floors := subtable(document, "floors")).pop(written_key(floors, name))
        )


def _surveys_on(state: State, site: Site, floor: str | None) -> list[str]:
    found = []
    for folder in all_surveys(state):
        places = saved_points(folder).values() if form_of(folder) == "points" else saved_legs(folder, site)
        if any(floor_named(site, place.floor or read_notes(folder).floor) == floor for place in places):
            found.append(folder.name)
    return found
