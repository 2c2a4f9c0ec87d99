"""The picture under each floor's map. The page turns any picture into a JPEG, which holds no script."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from aiohttp import web
from pydantic import Field

from edge.errors import UserError
from edge.files import file_version, replace_folder
from edge.model.state import State
from edge.settings import Settings
from edge.site.limits import MAX_COORDINATE_M, MAX_SPAN_M
from edge.survey.folder import remove_folder
from edge.survey.places import floor_named
from edge.view.handle import Live
from edge.web.messages import Change, answer, read, read_query, version_of

_PICTURE_FILE, _PLACEMENT_FILE = "picture.jpg", "placement.json"
_MAX_BYTES = 4 * 2**20
_JPEG_START = b"\xff\xd8\xff"
_USUAL_SIZES = 0.5, 6.0  # of a plan, in lengths of the outline
_USUAL_SIZE_M = 2.0, 80.0  # where there is none

Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Length = Annotated[float, Field(gt=0)]


class Placement(Settings):
    """The picture's lower left corner on the floor, its size, and its anticlockwise turn about that corner.

    `marks` are the two places by which it was scaled: x and y of each, in shares of the picture's size.
    """

    x_m: Coordinate
    y_m: Coordinate
    width_m: Length
    height_m: Length
    turn_deg: float = 0.0
    marks: Annotated[str, Field(max_length=100)] = ""


class _Floor(Change):
    floor: str | None = None


class _Placing(Placement, _Floor):
    pass


def plan_folder(state: State, floor: str | None) -> Path:
    return state.folder / "floor-plans" / floor if floor else state.folder / "floor-plan"


def read_placement(folder: Path) -> Placement | None:
    """None without a plan. The map and the reports do without a damaged one too."""
    try:
        return Placement.model_validate_json((folder / _PLACEMENT_FILE).read_bytes())
    except OSError, ValueError:
        return None


def read_plan(folder: Path) -> tuple[bytes, Placement] | None:
    placement = read_placement(folder)
    return (
        ((folder / _PICTURE_FILE).read_bytes(), placement) if placement and (folder / _PICTURE_FILE).exists() else None
    )


class FloorPlans:
    def __init__(self, live: Live) -> None:
        self._live, self._state = live, live.state

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/plan", self._get), web.put("/api/plan", self._put), web.delete("/api/plan", self._delete)]

    def version(self, floor: str | None) -> str | None:
        return version_of(file_version(self._folder(floor) / _PLACEMENT_FILE))

    def placement(self, floor: str | None) -> Placement | None:
        return read_placement(self._folder(floor))

    def store(self, floor: str | None, files: Mapping[str, bytes]) -> None:
        """Without files, the plan is removed."""
        with self._state.lock():
            if files:
                self._folder(floor).parent.mkdir(exist_ok=True)
                replace_folder(self._folder(floor), files)
            elif self._folder(floor).exists():
                remove_folder(self._folder(floor))

    def hand_to(self, floor: str) -> None:
        """The only floor has got a name."""
        if self._folder(None).is_dir():
            self.store(floor, {path.name: path.read_bytes() for path in self._folder(None).iterdir()})
            self.store(None, {})

    def _folder(self, floor: str | None) -> Path:
        return plan_folder(self._state, floor)

    def _checked_floor(self, asked: _Floor) -> str | None:
        floor = floor_named(self._live.setup.site, asked.floor)
        asked.check("the floor plan", self.version(floor))
        return floor

    async def _get(self, request: web.Request) -> web.FileResponse:
        floor = floor_named(self._live.setup.site, request.query.get("floor"))
        return web.FileResponse(self._folder(floor) / _PICTURE_FILE)

    async def _put(self, request: web.Request) -> web.Response:
        asked = read_query(request, _Placing)
        picture = await request.clone(client_max_size=_MAX_BYTES).read()
        if not picture.startswith(_JPEG_START):
            raise UserError("the floor plan", "this is not a JPEG picture", "Add it through the page.")
        self._check_size(asked, floor := self._checked_floor(asked))
        placement = asked.model_dump_json(include=set(Placement.model_fields)).encode()
        await asyncio.to_thread(self.store, floor, {_PICTURE_FILE: picture, _PLACEMENT_FILE: placement})
        return answer()

    def _check_size(self, asked: _Placing, floor: str | None) -> None:
        site, size_m = self._live.setup.site, max(asked.width_m, asked.height_m)
        cause = (
            f"that makes the picture {size_m:.3g} m long" if size_m < 1000 else "that makes the picture kilometres long"
        )
        if size_m > 2 * MAX_SPAN_M:
            raise UserError("the floor plan", cause, "Give the distance in metres, not in centimetres.")
        least_m, most_m = _USUAL_SIZE_M
        if outline_m := site.outlines_m[site.floor_number(floor)]:
            length_m = max(max(axis) - min(axis) for axis in zip(*outline_m, strict=True))
            least_m, most_m = (length_m * factor for factor in _USUAL_SIZES)
            cause += f", and the outline is {length_m:.3g} m long"
        asked.ask(None if least_m <= size_m <= most_m else cause, "Is the distance right, and in metres?")

    async def _delete(self, request: web.Request) -> web.Response:
        await asyncio.to_thread(self.store, self._checked_floor(await read(request, _Floor)), {})
        return answer()
