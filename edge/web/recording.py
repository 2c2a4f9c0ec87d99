"""Records for as long as a page keeps sending on a socket, which is also what the receivers measure.

Bytes from the page only show that it is there. A text marks a corner, or answers that a point is still wanted.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping
from typing import Literal

from aiohttp import WSMsgType, web

from edge.errors import UserError
from edge.nexmon import Packets
from edge.survey import Attempt, Progress, Surveyor
from edge.survey.day import DAY_S, DayRecorder
from edge.survey.stroller import Stroller, Unheard
from edge.view.handle import Live, Tap
from edge.web.desk import Desk, Outcome
from edge.web.jobs import Jobs
from edge.web.messages import Change, Stale, mistake, read_query
from edge.web.notices import deafness, receiver_faults, sentence

# A page that records sends all the time. After this long without, its screen is locked, and the phone may be anywhere.
_PAGE_SILENT_S = 2.0
_MAX_MESSAGE_BYTES = 4096
_STAY = "Keep the screen on, and stay on this view."


class _Start(Change):
    """`point` is the one that the page shows."""

    point: str | None = None


class Recordings:
    def __init__(self, live: Live, desk: Desk, jobs: Jobs) -> None:
        self._live, self._desk, self._jobs = live, desk, jobs
        self._running = False
        self._attempt: Attempt | None = None

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/survey/record", self._record), web.get("/api/chatter", _chatter)]

    def view(self) -> dict[str, object] | None:
        """None unless something is being recorded. A point has its frames so far, by receiver."""
        frames = self._attempt.progress.frames if self._attempt else {}
        return {"frames": list(frames.items())} if self._running else None

    async def _record(self, request: web.Request) -> web.WebSocketResponse:
        """It sends a word when the desk has news, and closes once the desk has the outcome."""
        socket = await _accepted(request)
        with contextlib.suppress(ConnectionError):
            try:
                async with self._desk.turn(start := read_query(request, _Start)):
                    await self._run(socket, start)
            except (UserError, OSError) as error:
                await socket.send_json({"mistake": mistake(error, self._live.state)})
        return socket

    async def _run(self, socket: web.WebSocketResponse, start: _Start) -> None:
        desk, recorder = self._desk, self._desk.recorder
        desk.tell(None)
        self._running = True
        try:
            with self._live.tap() as tap:
                if isinstance(recorder, Stroller):
                    await self._stroll(socket, tap, recorder)
                elif isinstance(recorder, DayRecorder):
                    await self._day(socket, tap, recorder)
                else:
                    await self._point(socket, tap, desk.holding(Surveyor), start.point)
        finally:
            self._running, self._attempt = False, None
            if isinstance(recorder, Stroller | DayRecorder):
                recorder.pause()

    async def _point(self, socket: web.WebSocketResponse, tap: Tap, surveyor: Surveyor, shown: str | None) -> None:
        if (point := self._desk.target()) is None or point.name != shown:
            raise Stale("the point to record")
        self._attempt = attempt = surveyor.begin(point)
        self._desk.chosen = point.name
        while attempt.progress.state == "recording" and await _next(socket):
            _pass_on(tap, attempt.hear)
        progress = attempt.progress
        if progress.state == "recording" or not await _still_there(socket):
            self._desk.outcome = Outcome("failed", f"Interrupted, so nothing was saved. {_STAY}", point.name)
        elif progress.state == "done":
            await asyncio.to_thread(surveyor.save, attempt)
            self._desk.chosen = None
            self._desk.outcome = Outcome("saved", f"Saved {point.name}.", point.name, progress.remark)
        else:
            self._desk.outcome = self._shortfall(point.name, progress)

    def _shortfall(self, point: str, progress: Progress) -> Outcome:
        if progress.state != "missing":
            return Outcome("failed", self._unless_deaf(progress.in_words()), point)
        causes = [f"{sentence(fault.cause)}." for fault in receiver_faults(self._live.status)]
        return Outcome(
            "missing", " ".join([*causes, progress.in_words()]), point, frames=tuple(progress.frames.items())
        )

    def _unless_deaf(self, blaming_the_device: str) -> str:
        deaf = deafness(self._live.status)
        return f"Nothing was saved, because {deaf.cause}." if deaf else blaming_the_device

    async def _stroll(self, socket: web.WebSocketResponse, tap: Tap, stroller: Stroller) -> None:
        stroller.start(time.monotonic())
        try:
            while stroller.take and (message := await _next(socket)):
                now_s = _pass_on(tap, stroller.hear)
                if message == "text" and await asyncio.to_thread(stroller.reach_corner, now_s):
                    self._desk.tell(None)
                    await socket.send_json({"news": "corner"})
                elif message == "text":
                    words = "That tap came too soon to be at the corner, and was not counted."
                    self._desk.tell(Outcome("told", words))
        except UserError as error:
            words = f"{sentence(error.cause)}. {error.fix}"
            self._desk.outcome = Outcome("failed", self._unless_deaf(words) if isinstance(error, Unheard) else words)
        if stroller.take:
            self._desk.outcome = Outcome("told", "Paused.")

    async def _day(self, socket: web.WebSocketResponse, tap: Tap, day: DayRecorder) -> None:
        """It ends with training, unless the day was long enough before."""
        wanted_s = DAY_S if day.heard_s < DAY_S else float("inf")
        day.start(time.monotonic())
        while day.heard_s < wanted_s and await _next(socket):
            if day.is_due(now_s := _pass_on(tap, day.hear)):
                unheard = self._unless_deaf(f"No receiver hears {day.device}, so the time does not count.")
                self._desk.tell(None if await asyncio.to_thread(day.save, now_s) else Outcome("failed", unheard))
        if day.heard_s >= wanted_s:
            self._desk.close()
            await self._jobs.train_if_able()


def _pass_on(tap: Tap, hear: Callable[[Mapping[str, Packets], float], object]) -> float:
    """All that the receivers have heard by now, which is returned."""
    now_s = time.monotonic()
    while batch := tap.poll(0):
        hear(batch, now_s)
    hear({}, now_s)
    return now_s


async def _still_there(socket: web.WebSocketResponse) -> bool:
    """What a page sent before it was left may still be on its way, so only an answer proves that it stayed."""
    with contextlib.suppress(ConnectionError):
        await socket.send_json({"news": "whole"})
        while message := await _next(socket):
            if message == "text":
                return True
    return False


async def _chatter(request: web.Request) -> web.WebSocketResponse:
    """Takes what a page sends only so that its phone is heard."""
    socket = await _accepted(request)
    while await _next(socket):
        pass
    return socket


async def _accepted(request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(timeout=1.0, compress=False, max_msg_size=_MAX_MESSAGE_BYTES)
    await socket.prepare(request)
    return socket


async def _next(socket: web.WebSocketResponse) -> Literal["bytes", "text"] | None:
    """What the page sends next. None if it has gone, or fallen silent."""
    try:
        kind = (await socket.receive(_PAGE_SILENT_S)).type
    except TimeoutError:
        return None
    return "bytes" if kind is WSMsgType.BINARY else "text" if kind is WSMsgType.TEXT else None
