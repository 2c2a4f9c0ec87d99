"""Opening and closing a survey, and choosing what it records next."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Self

from aiohttp import web
from pydantic import Field, model_validator

from edge.errors import UserError
from edge.survey import Surveyor
from edge.survey.bookmark import Stretch
from edge.survey.places import Place, doubt_about, floor_named
from edge.survey.routes import suggested_route
from edge.survey.stroller import Stroller
from edge.view.handle import Live
from edge.web.desk import Desk, Outcome, Wish
from edge.web.messages import Change, answer, read


class _Opening(Change):
    wish: Wish


class _Point(Change):
    point: str


class _Target(Change):
    """A point of the plan, or any other place."""

    point: str | None = None
    xy_m: Place | None = None
    floor: str | None = None

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.point is None) == (self.xy_m is None):
            raise ValueError("give a point, or a place")
        return self


class _Route(Change):
    """The user's own corners or, without any, lanes over what is still thin."""

    corners_m: Annotated[tuple[Place, ...], Field(min_length=2, max_length=500)] | None = None
    floor: str | None = None


class SurveyRoutes:
    def __init__(self, live: Live, desk: Desk) -> None:
        self._live, self._desk = live, desk

    def routes(self) -> list[web.RouteDef]:
        return [
            self._route("open", _Opening, lambda asked: self._desk.open(asked.wish)),
            self._route("take-over", Change, self._take_over),
            self._route("close", Change, lambda _: self._desk.close()),
            self._route("target", _Target, self._aim),
            self._route("skip", _Point, self._skip),
            self._route("keep", _Point, self._keep),
            self._route("route", _Route, self._follow),
            self._route("undo-leg", Change, self._undo_leg),
            self._route("skip-leg", Change, lambda _: self._stroller().skip()),
        ]

    def _route[Asked: Change](self, name: str, model: type[Asked], action: Callable[[Asked], object]) -> web.RouteDef:
        """Each is answered with the version that the next change must name."""

        async def handle(request: web.Request) -> web.Response:
            async with self._desk.turn(asked := await read(request, model)):
                await asyncio.to_thread(action, asked)
                return answer({"version": self._desk.version})

        return web.post(f"/api/survey/{name}", handle)

    def _take_over(self, _: Change) -> None:
        if self._desk.recorder:
            self._desk.hand_over()

    def _aim(self, asked: _Target) -> None:
        surveyor = self._desk.holding(Surveyor)
        if asked.xy_m:
            asked.ask(surveyor.doubt_about(asked.xy_m, asked.floor), "Record there all the same?")
        point = surveyor.add_point(*asked.xy_m, asked.floor) if asked.xy_m else surveyor.point(asked.point or "")
        self._desk.chosen, self._desk.outcome = point.name, None

    def _skip(self, asked: _Point) -> None:
        self._desk.holding(Surveyor).skip(asked.point)
        self._desk.chosen = self._desk.outcome = None

    def _keep(self, asked: _Point) -> None:
        surveyor, outcome = self._desk.holding(Surveyor), self._desk.outcome
        if outcome is None or (outcome.state, outcome.point) != ("missing", asked.point):
            raise UserError("the survey", f"{asked.point} is not the point that was last recorded", "Record it again.")
        surveyor.keep()
        self._desk.chosen, self._desk.outcome = None, Outcome("saved", f"Saved {asked.point}.", asked.point)

    def _follow(self, asked: _Route) -> None:
        stroller, site = self._stroller(), self._live.setup.site
        floor = floor_named(site, asked.floor)
        if asked.corners_m:
            doubts = (doubt_about(site, xy_m, floor, asked.corners_m) for xy_m in asked.corners_m)
            asked.ask(next(filter(None, doubts), None), "Walk there all the same?")
            route = [Stretch(corners_m=asked.corners_m, floor=floor)]
        elif not (route := suggested_route(site, floor, stroller.legs)):
            raise UserError("the route", "no thin place is left to walk to", "Tap a route of your own, or finish.")
        stroller.reroute(floor, route)

    def _undo_leg(self, _: Change) -> None:
        self._stroller().undo()
        self._desk.outcome = Outcome("told", "The last leg is undone.")

    def _stroller(self) -> Stroller:
        """For a change, after which the last outcome no longer applies."""
        stroller, self._desk.outcome = self._desk.holding(Stroller), None
        return stroller
