"""The floor-plan picture under the map. The page turns any picture into a JPEG, which holds no script."""

import asyncio
import shutil
from collections.abc import Mapping
from typing import Annotated

from aiohttp import web
from pydantic import Field

from edge.errors import UserError
from edge.files import file_version, replace_folder
from edge.model.state import State
from edge.settings import Settings
from edge.site.limits import MAX_COORDINATE_M, MAX_SPAN_M
from edge.web.messages import answer, read_query

_PICTURE_FILE, _PLACEMENT_FILE = "picture.jpg", "placement.json"
_MAX_BYTES = 4 * 2**20
_JPEG_START = b"\xff\xd8\xff"

Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Length = Annotated[float, Field(gt=0, le=5 * MAX_SPAN_M)]  # a plan shows more than the floor


class Placement(Settings):
    """The picture's lower left corner on the floor, its size, and its anticlockwise turn about that corner."""

    x_m: Coordinate
    y_m: Coordinate
    width_m: Length
    height_m: Length
    turn_deg: float = 0.0


class FloorPlan:
    def __init__(self, state: State) -> None:
        self._state, self._folder = state, state.folder / "floor-plan"

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/plan", self._get), web.put("/api/plan", self._put), web.delete("/api/plan", self._delete)]

    def version(self) -> object:
        return file_version(self._folder / _PLACEMENT_FILE)

    def placement(self) -> Placement | None:
        """None without a plan. The map does without a damaged one too."""
        try:
            return Placement.model_validate_json((self._folder / _PLACEMENT_FILE).read_bytes())
        except (OSError, ValueError):
            return None

    async def _get(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(self._folder / _PICTURE_FILE)

    async def _put(self, request: web.Request) -> web.Response:
        placement = read_query(request, Placement)
        picture = await request.clone(client_max_size=_MAX_BYTES).read()
        if not picture.startswith(_JPEG_START):
            raise UserError("the floor plan", "this is not a JPEG picture", "Add it through the page.")
        files = {_PICTURE_FILE: picture, _PLACEMENT_FILE: placement.model_dump_json().encode()}
        await asyncio.to_thread(self._store, files)
        return answer()

    async def _delete(self, _: web.Request) -> web.Response:
        await asyncio.to_thread(self._store, {})
        return answer()

    def _store(self, files: Mapping[str, bytes]) -> None:
        with self._state.lock():
            if files:
                replace_folder(self._folder, files)
            elif self._folder.exists():
                shutil.rmtree(self._folder)
