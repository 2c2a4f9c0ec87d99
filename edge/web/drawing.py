"""Changes to what the map shows of the site: its floors and their outlines, the zones, and the receivers' places."""

from collections.abc import Callable
from typing import Annotated

from aiohttp import web
from pydantic import Field

from edge.errors import UserError
from edge.model.state import State
from edge.site import Site, SurveyNotes, edit_site
from edge.site.names import spelling_key
from edge.site.settings import Corners, Label, Name
from edge.survey.enrol import subtable, written_key
from edge.survey.floors import add_floor, name_the_only_floor, remove_floor
from edge.survey.places import doubt_about, floor_named
from edge.survey.planning import all_surveys
from edge.toml_edit import Table
from edge.web.editor import Editor
from edge.web.messages import Change, version_of
from edge.web.plan import FloorPlans

Drawn = Annotated[Corners, Field(max_length=200)]


class _OnFloor(Change):
    floor: str | None = None


class _Outline(_OnFloor):
    """Without corners, it is removed."""

    polygon_m: Drawn | None


class _ZoneName(Change):
    name: Label


class _Zone(_ZoneName, _OnFloor):
    """`was` is the name so far of a zone that is edited."""

    polygon_m: Drawn
    was: Label | None = None


class _ReceiverPlace(_OnFloor):
    name: str
    position_m: Annotated[tuple[float, ...], Field(min_length=2, max_length=3)]


class _FloorName(Change):
    """Its version is that of all the floors."""

    name: Name


class _NewFloor(_FloorName):
    """`first` names the floor that there is, in a site that has had no floors."""

    elevation_m: float
    first: Name | None = None


class DrawingRoutes:
    def __init__(self, state: State, editor: Editor, plans: FloorPlans) -> None:
        self._state, self._editor, self._plans = state, editor, plans

    def routes(self) -> list[web.RouteDef]:
        return [
            self._editor.route("PUT", "outline", _Outline, self._put_outline),
            self._editor.route("PUT", "zones", _Zone, self._put_zone),
            self._editor.route("DELETE", "zones", _ZoneName, self._delete_zone),
            self._editor.route("PUT", "receivers", _ReceiverPlace, self._place_receiver),
            self._editor.route("POST", "floors", _NewFloor, self._add_floor),
            self._editor.route("DELETE", "floors", _FloorName, self._remove_floor),
        ]

    def _put_outline(self, asked: _Outline, site: Site) -> None:
        floor = floor_named(site, asked.floor)
        asked.check("the outline", version_of(site.outlines_m[site.floor_number(floor)]))

        def change(document: Table) -> None:
            table = subtable(subtable(document, "floors"), floor) if floor else document
            _set(table, "outline_m", asked.polygon_m and _rounded(asked.polygon_m))

        self._edit(change)

    def _put_zone(self, asked: _Zone, site: Site) -> None:
        asked.check(f"the zone {asked.was}", version_of(site.zones.get(asked.was or "")))
        if any(spelling_key(name) == spelling_key(asked.name) for name in site.zones if name != asked.was):
            raise UserError("the zone", f"there is a zone {asked.name!r} already", "Choose another name.")
        was, floor = asked.was if asked.was in site.zones else None, floor_named(site, asked.floor)

        def redraw(document: Table) -> None:
            zone = subtable(subtable(document, "zones"), was or asked.name)
            _set(zone, "floor", floor)
            _set(zone, "polygon_m", _rounded(asked.polygon_m))

        def rename(document: Table) -> None:
            zones = subtable(document, "zones")
            zones[asked.name] = zones.pop(written_key(zones, was or ""))

        # A table keeps its place and its comments under a new name only while its content stays.
        self._edit(redraw, *([rename] if was not in (None, asked.name) else []))

    def _delete_zone(self, asked: _ZoneName, site: Site) -> None:
        asked.check(f"the zone {asked.name}", version_of(site.zones.get(asked.name)))
        self._edit(lambda document: _set(subtable(document, "zones"), asked.name, None))

    def _place_receiver(self, asked: _ReceiverPlace, site: Site) -> None:
        asked.check(asked.name, version_of(site.receivers.get(asked.name)) or "gone")
        floor, position_m = floor_named(site, asked.floor), tuple(round(each, 3) for each in asked.position_m)
        placed = site.receivers[asked.name].model_copy(update={"floor": floor, "position_m": position_m})
        moved = SurveyNotes.today(site).changes_since(site.model_copy(update={"receivers": {asked.name: placed}}))
        outdated = f"training will leave out the surveys that were made with {asked.name} at its old place"
        doubts = (
            doubt_about(site, (position_m[0], position_m[1]), floor),
            outdated if moved and all_surveys(self._state) else None,
        )
        asked.ask(", and ".join(filter(None, doubts)), "Put it there all the same?")

        def change(document: Table) -> None:
            receiver = subtable(subtable(document, "receivers"), asked.name)
            _set(receiver, "floor", floor)
            _set(receiver, "position_m", list(position_m))

        self._edit(change)

    def _add_floor(self, asked: _NewFloor, site: Site) -> None:
        asked.check("the list of floors", version_of(site.floor_names))
        if site.floors:
            add_floor(self._state, asked.name, asked.elevation_m)
        elif asked.first:
            name_the_only_floor(self._state, asked.first, {asked.name: asked.elevation_m})
            self._plans.hand_to(asked.first)
        else:
            raise UserError("the floor", "the floor that there is has no name yet", "Name it too.")

    def _remove_floor(self, asked: _FloorName, site: Site) -> None:
        asked.check("the list of floors", version_of(site.floor_names))
        remove_floor(self._state, asked.name)
        self._plans.store(floor_named(site, asked.name), {})

    def _edit(self, *changes: Callable[[Table], None]) -> None:
        with self._state.lock():
            for change in changes:
                edit_site(self._state.site_file, change)


def _set(table: Table, key: str, value: object) -> None:
    """None removes the key."""
    if value is None:
        table.pop(written_key(table, key), None)
    else:
        table[written_key(table, key)] = value


def _rounded(corners: Corners) -> list[list[float]]:
    return [[round(x, 3), round(y, 3)] for x, y in corners]
