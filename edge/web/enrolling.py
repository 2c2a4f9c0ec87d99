"""Enrols devices and anchors from the page, and removes them."""

from typing import Annotated

from aiohttp import web
from pydantic import Field

from edge.capture import pinger
from edge.capture.status import ENROLMENT_S
from edge.radio import format_mac
from edge.settings import Settings
from edge.site import Anchor, Device, Site
from edge.site.addresses import parse_address
from edge.site.names import spelling_key
from edge.site.settings import Name
from edge.survey import enrol, unenrol
from edge.survey.traces import surveys_with
from edge.view.handle import Live
from edge.web.editor import Editor
from edge.web.messages import Change, answer, read, version_of

_WITHOUT_AN_ANCHOR = (
    "this is the only anchor. Without one, a receiver that restarts tells no direction until a device has been "
    "carried about, and the box cannot tell an empty house from deaf receivers"
)


class _Transmitter(Change):
    name: Name
    anchor: bool = False

    def entry(self, site: Site) -> Device | Anchor | None:
        """The one of this name, which must be as the page saw it."""
        enrolled = site.anchors if self.anchor else site.devices
        found = next((enrolled[name] for name in enrolled if spelling_key(name) == spelling_key(self.name)), None)
        self.check(self.name, version_of(found))
        return found


class _Enrolment(_Transmitter):
    mac: str


class _Window(Settings):
    seconds: Annotated[float, Field(ge=0, le=ENROLMENT_S)]


class EnrolmentRoutes:
    def __init__(self, live: Live, editor: Editor) -> None:
        self._live, self._state, self._editor = live, live.state, editor

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/enrolment", self._listen),
            web.get("/api/visitor", _get_visitor),
            self._editor.route("PUT", "devices", _Enrolment, self._enrol),
            self._editor.route("DELETE", "devices", _Transmitter, self._unenrol),
        ]

    async def _listen(self, request: web.Request) -> web.Response:
        self._live.open_enrolment((await read(request, _Window)).seconds)
        return answer()

    def _enrol(self, asked: _Enrolment, site: Site) -> None:
        mac, old = parse_address("the address", asked.mac), asked.entry(site)
        if old and old.mac != mac:
            asked.ask(f"{asked.name} has the address {format_mac(old.mac)}", "Give it this one instead?")
        enrol(self._state, asked.name, mac, anchor=asked.anchor)

    def _unenrol(self, asked: _Transmitter, site: Site) -> dict[str, list[str]]:
        """Answers with the surveys that still hold a device's frames."""
        if (entry := asked.entry(site)) and asked.anchor:
            asked.ask(_WITHOUT_AN_ANCHOR if len(site.anchors) == 1 else f"{asked.name} is an anchor", "Remove it?")
        elif entry:
            asked.ask(f"{asked.name} will no longer be located, and any history of it is deleted", "Remove it?")
        unenrol(self._state, asked.name, anchor=asked.anchor)
        surveys = surveys_with(self._state, asked.name, entry.mac) if entry and not asked.anchor else []
        return {"surveys": [folder.name for folder in surveys]}


async def _get_visitor(request: web.Request) -> web.Response:
    """A browser cannot tell its own address, but the kernel knows that of a neighbour."""
    macs = {ip: mac for mac, ip in pinger.neighbours(pinger.NEIGHBOUR_TABLE).items()}
    mac = macs.get(request.remote or "")
    return answer({"mac": None if mac is None else format_mac(mac)})
