"""Changes to site.toml from the page: devices, anchors, the outline and the zones. The daemon follows the file."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from aiohttp import web
from pydantic import Field

from edge.capture import pinger
from edge.capture.status import ENROLMENT_S
from edge.errors import UserError
from edge.radio import format_mac
from edge.settings import Settings
from edge.site import edit_site
from edge.site.addresses import parse_address
from edge.site.settings import Corners, Label, Name
from edge.survey import enrol
from edge.survey.enrol import subtable, unenrol_in_words, written_key
from edge.toml_edit import Table
from edge.view.handle import Live
from edge.web.messages import answer, read

Drawn = Annotated[Corners, Field(max_length=200)]


class _Transmitter(Settings):
    name: Name
    anchor: bool = False


class _Enrolment(_Transmitter):
    mac: str


class _Window(Settings):
    seconds: Annotated[float, Field(ge=0, le=ENROLMENT_S)]


class _Outline(Settings):
    polygon_m: Drawn


class _ZoneName(Settings):
    name: Label


class _Zone(_ZoneName):
    """`was` is the name so far of a zone that is edited."""

    polygon_m: Drawn
    was: Label | None = None


class Editor:
    def __init__(self, live: Live) -> None:
        self._live, self._state = live, live.state

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/enrolment", self._listen),
            web.get("/api/visitor", self._get_visitor),
            web.put("/api/devices", self._enrol),
            web.delete("/api/devices", self._unenrol),
            web.put("/api/outline", self._put_outline),
            web.put("/api/zones", self._put_zone),
            web.delete("/api/zones", self._delete_zone),
        ]

    async def _listen(self, request: web.Request) -> web.Response:
        self._live.open_enrolment((await read(request, _Window)).seconds)
        return answer()

    async def _get_visitor(self, request: web.Request) -> web.Response:
        """A browser cannot tell its own address, but the kernel knows that of a neighbour."""
        macs = {ip: mac for mac, ip in pinger.neighbours(pinger.NEIGHBOUR_TABLE).items()}
        mac = macs.get(request.remote or "")
        return answer({"mac": None if mac is None else format_mac(mac)})

    async def _enrol(self, request: web.Request) -> web.Response:
        wish = await read(request, _Enrolment)
        mac = parse_address("the address", wish.mac)
        await asyncio.to_thread(enrol, self._state, wish.name, mac, anchor=wish.anchor)
        return answer()

    async def _unenrol(self, request: web.Request) -> web.Response:
        wish = await read(request, _Transmitter)
        return answer(await asyncio.to_thread(unenrol_in_words, self._state, wish.name, anchor=wish.anchor))

    async def _put_outline(self, request: web.Request) -> web.Response:
        corners = (await read(request, _Outline)).polygon_m
        return await self._edit(lambda document: _set_polygon(document, "outline_m", corners))

    async def _put_zone(self, request: web.Request) -> web.Response:
        zone = await read(request, _Zone)

        def change(document: Table) -> None:
            zones = subtable(document, "zones")
            if zone.was not in (None, zone.name):
                zones.pop(written_key(zones, zone.was), None)
            if zone.was != zone.name and written_key(zones, zone.name) in zones:
                raise UserError("the zone", f"there is a zone {zone.name!r} already", "Choose another name.")
            _set_polygon(subtable(zones, zone.name), "polygon_m", zone.polygon_m)

        return await self._edit(change)

    async def _delete_zone(self, request: web.Request) -> web.Response:
        name = (await read(request, _ZoneName)).name

        def change(document: Table) -> None:
            zones = subtable(document, "zones")
            zones.pop(written_key(zones, name), None)

        return await self._edit(change)

    async def _edit(self, change: Callable[[Table], None]) -> web.Response:
        def edit() -> None:
            with self._state.lock():
                edit_site(self._state.site_file, change)

        await asyncio.to_thread(edit)
        return answer()


def _set_polygon(table: Table, key: str, corners: Corners) -> None:
    table[written_key(table, key)] = [[round(x, 3), round(y, 3)] for x, y in corners]
