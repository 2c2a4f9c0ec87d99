"""The survey that the page has open. It lives on the box, so a page that is loaded again goes on where it was."""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Callable
from typing import Self, get_args

from aiohttp import WSMsgType, web
from pydantic import model_validator

from edge.errors import UserError
from edge.model.state import State
from edge.settings import Settings
from edge.site import PointRow
from edge.survey import Kind, Progress, Surveyor, latest_survey, open_survey
from edge.survey.attempt import FRAMES
from edge.survey.planning import Unfinished, grid_plan, unfinished_survey
from edge.survey.training import has_trainer
from edge.view.handle import Live
from edge.web.messages import answer, mistake, read, read_query

# A page that records sends all the time. After this long without, its screen is locked, and the phone may be anywhere.
_PAGE_SILENT_S = 2.0
_TELL_EVERY_S = 0.1
_MAX_MESSAGE_BYTES = 4096


class _OpenRequest(Settings):
    """With `spacing_m`, a round takes a grid on the outline instead of its usual points. `name` is one to resume."""

    kind: Kind
    device: str | None = None
    name: str | None = None
    new: bool = False
    frames: int = FRAMES
    spacing_m: float | None = None


class _Point(Settings):
    point: str


class _Target(Settings):
    """A point of the plan, or any other place."""

    point: str | None = None
    x_m: float = 0.0
    y_m: float = 0.0

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if self.model_fields_set not in ({"point"}, {"x_m", "y_m"}):
            raise ValueError("give `point`, or both `x_m` and `y_m`")
        return self


class SurveyRoutes:
    def __init__(self, live: Live) -> None:
        self._live, self._busy = live, asyncio.Lock()
        self._surveyor: Surveyor | None = None
        self._kind: Kind = "round"

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/survey", self._get),
            web.post("/api/survey", self._open),
            web.delete("/api/survey", self._close),
            web.post("/api/survey/skip", self._skip),
            web.post("/api/survey/keep", self._keep),
            web.get("/api/survey/record", self._record),
            web.get("/api/chatter", _chatter),
        ]

    async def _get(self, _: web.Request) -> web.Response:
        return answer(await asyncio.to_thread(self._view))

    async def _open(self, request: web.Request) -> web.Response:
        if self._live.replaying:
            raise UserError("the survey", "a replay hears no device", "Survey with a live `edge run`.")
        wish = await read(request, _OpenRequest)
        async with self._turn():
            self._surveyor, self._kind = await asyncio.to_thread(self._opened, wish), wish.kind
        return await self._get(request)

    async def _close(self, request: web.Request) -> web.Response:
        async with self._turn():
            self._surveyor = None
        return await self._get(request)

    async def _skip(self, request: web.Request) -> web.Response:
        name = (await read(request, _Point)).point
        async with self._turn():
            await asyncio.to_thread(self._current().skip, name)
        return await self._get(request)

    async def _keep(self, request: web.Request) -> web.Response:
        name = (await read(request, _Point)).point
        async with self._turn():
            if (attempt := self._current().attempt) is None or attempt.point.name != name:
                raise UserError("the survey", f"{name} is not the point that was last recorded", "Record it again.")
            await asyncio.to_thread(self._current().keep)
        return await self._get(request)

    async def _record(self, request: web.Request) -> web.WebSocketResponse:
        """Records for as long as the page keeps sending on this socket, which is also what the receivers measure."""
        socket = await _accepted(request)
        with contextlib.suppress(ConnectionError):
            try:
                target = read_query(request, _Target)
                async with self._turn():
                    surveyor = self._current()
                    point = surveyor.point(target.point) if target.point else surveyor.add_point(target.x_m, target.y_m)
                    last = await self._follow(socket, surveyor, point)
            except (UserError, OSError) as error:
                last = {"mistake": mistake(error)}
            await socket.send_json(last)
        return socket

    async def _follow(self, socket: web.WebSocketResponse, surveyor: Surveyor, point: PointRow) -> dict[str, object]:
        """Tells the progress, and returns the last of it. That is still `recording` if the page went away."""
        given_up, told_s = threading.Event(), 0.0
        progress = [Progress("recording", {}, surveyor.frames)]
        work = asyncio.create_task(asyncio.to_thread(self._record_point, surveyor, point, progress.append, given_up))
        try:
            while not work.done() and await _is_sending(socket):
                if time.monotonic() - told_s >= _TELL_EVERY_S and progress[-1].state == "recording":
                    told_s = time.monotonic()
                    await socket.send_json(_told(point, progress[-1]))
        finally:
            given_up.set()
            await work
        return _told(point, progress[-1])

    def _record_point(
        self, surveyor: Surveyor, point: PointRow, note: Callable[[Progress], None], given_up: threading.Event
    ) -> None:
        with self._live.tap() as tap:
            for progress in surveyor.record(point, tap.poll):
                note(progress)
                if given_up.is_set():
                    return

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        if self._busy.locked():
            raise UserError("the survey", "a point is being recorded", "Wait a moment, and try again.")
        async with self._busy:
            yield

    def _current(self) -> Surveyor:
        if self._surveyor is None:
            raise UserError("the survey", "no survey is open, as after a restart", "Open it again: it is resumed.")
        return self._surveyor

    def _opened(self, wish: _OpenRequest) -> Surveyor:
        state, setup, points = self._live.state, self._live.setup, None
        if wish.name:
            return open_survey(state, wish.kind, name=wish.name, frames=wish.frames)
        if wish.kind == "support" and setup.model:
            points = setup.model.spec.suggested_points  # or else a second copy of the model would be loaded
        elif wish.kind == "round" and wish.spacing_m is not None:
            points = grid_plan(state, setup.site, wish.spacing_m)
        return open_survey(state, wish.kind, device=wish.device, points=points, new=wish.new, frames=wish.frames)

    def _view(self) -> dict[str, object]:
        state, surveyor = self._live.state, self._surveyor
        support = latest_survey(state, "support")
        return {
            "open": surveyor and {"kind": self._kind} | _survey(surveyor),
            "earlier": {} if surveyor else {kind: _of_another_day(state, kind) for kind in get_args(Kind)},
            "latest_support": support and support.name,
            "has_rounds": latest_survey(state, "round") is not None,
            "has_trainer": has_trainer(),
            "can_roll_back": _models_kept(self._live) > 1,
        }


def _of_another_day(state: State, kind: Kind) -> Unfinished | None:
    try:
        begun = unfinished_survey(state, kind)
    except UserError:  # opening a survey will tell it
        return None
    return begun if begun and not begun.is_of_today else None


def _models_kept(live: Live) -> int:
    try:
        return len(live.state.history())
    except UserError:  # it is among the status's problems
        return 0


def _survey(surveyor: Surveyor) -> dict[str, object]:
    states = dict.fromkeys(surveyor.skipped, "skipped") | dict.fromkeys(surveyor.done, "done")
    following = surveyor.next_point()
    return {
        "name": surveyor.folder.name,
        "device": surveyor.device,
        "needed": surveyor.frames,
        "points": [{"name": p.name, "xy_m": p.xy_m, "state": states.get(p.name, "waiting")} for p in surveyor.plan],
        "next": following and following.name,
    }


def _told(point: PointRow, progress: Progress) -> dict[str, object]:
    told = {"point": point.name, "state": progress.state, "words": progress.in_words(), "remark": progress.remark}
    return told | {"frames": list(progress.frames.items()), "needed": progress.needed}


async def _chatter(request: web.Request) -> web.WebSocketResponse:
    """Takes what a page sends only so that its phone is heard."""
    socket = await _accepted(request)
    while await _is_sending(socket):
        pass
    return socket


async def _accepted(request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(timeout=1.0, compress=False, max_msg_size=_MAX_MESSAGE_BYTES)
    await socket.prepare(request)
    return socket


async def _is_sending(socket: web.WebSocketResponse) -> bool:
    try:
        return (await socket.receive(_PAGE_SILENT_S)).type is WSMsgType.BINARY
    except TimeoutError:
        return False
