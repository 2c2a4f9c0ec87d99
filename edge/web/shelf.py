"""The surveys that the box has: their list, a look at one, and leaving it out, mending or deleting it."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import get_args

from aiohttp import web

from edge.errors import UserError
from edge.settings import Settings
from edge.site import Site, read_notes
from edge.survey import Kind
from edge.survey.catalogue import Summary, delete_point, leave_out, move_point, summarise, survey_version
from edge.survey.folder import remove_folder
from edge.survey.places import Place, doubt_about
from edge.survey.planning import FOLDERS, form_of, survey_folder, surveys_of
from edge.survey.routes import coverage
from edge.survey.stroller import saved_legs
from edge.survey.surveyor import saved_points
from edge.view.handle import Live
from edge.web.desk import Desk, point_view
from edge.web.messages import Change, answer, read, read_query, version_of


class _Survey(Settings):
    kind: Kind
    name: str


class SurveyChange(_Survey, Change):
    pass


class _LeftOut(SurveyChange):
    left_out: bool


class _Point(SurveyChange):
    point: str


class _Move(_Point):
    xy_m: Place


class Shelf:
    def __init__(self, live: Live, desk: Desk) -> None:
        self._live, self._state, self._desk = live, live.state, desk
        self._summaries: dict[Path, tuple[str | None, Site, Summary]] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/surveys/one", self._get),
            web.delete("/api/surveys/one", self._delete),
            web.put("/api/surveys/left-out", self._put_left_out),
            web.put("/api/surveys/point", self._move_point),
            web.delete("/api/surveys/point", self._delete_point),
        ]

    def versions(self, *kinds: Kind) -> dict[tuple[Kind, str], str | None]:
        """Of each survey. This reads no file, so it can be asked all the time."""
        try:
            folders = [(kind, each) for kind in kinds or get_args(Kind) for each in surveys_of(self._state, kind)]
        except OSError:
            return {}
        return {(kind, folder.name): version_of(survey_version(folder)) for kind, folder in folders}

    def rounds_version(self) -> str | None:
        """Of all that training would take."""
        return version_of(list(self.versions("round").values()))

    def view(self) -> list[dict[str, object]]:
        site, known, self._summaries = self._live.setup.site, self._summaries, {}
        listed = []
        for (kind, name), version in self.versions().items():
            folder = self._state.folder / FOLDERS[kind] / name
            entry = known.get(folder)
            if entry is None or entry[0] != version or entry[1] is not site:
                entry = version, site, summarise(folder, site)
            self._summaries[folder] = entry
            listed.append(asdict(entry[2]) | {"kind": kind, "version": version})
        return listed

    def folder(self, change: SurveyChange) -> Path:
        """Of a survey that is still as the page saw it."""
        folder = survey_folder(self._state, change.kind, change.name)
        change.check(change.name, version_of(survey_version(folder)) if folder.is_dir() else "gone")
        return folder

    async def _get(self, request: web.Request) -> web.Response:
        asked = read_query(request, _Survey)
        return answer(await asyncio.to_thread(self._contents, survey_folder(self._state, asked.kind, asked.name)))

    def _contents(self, folder: Path) -> dict[str, object]:
        site, usual_floor = self._live.setup.site, read_notes(folder).floor
        points, legs = saved_points(folder).values() if form_of(folder) == "points" else [], saved_legs(folder, site)
        floors = {point.name: (point.floor or usual_floor) if site.floors else None for point in points}
        return {
            "points": [point_view(point, "done") | {"floor": floors[point.name]} for point in points],
            "legs": legs,
            "coverages": [each for floor in {leg.floor for leg in legs} if (each := coverage(site, floor, legs))],
        }

    async def _delete(self, request: web.Request) -> web.Response:
        return await self._change(await read(request, SurveyChange), remove_folder)

    async def _put_left_out(self, request: web.Request) -> web.Response:
        asked = await read(request, _LeftOut)
        return await self._change(asked, lambda folder: leave_out(folder, asked.left_out))

    async def _move_point(self, request: web.Request) -> web.Response:
        asked, site = await read(request, _Move), self._live.setup.site

        def move(folder: Path) -> None:
            points = saved_points(folder)
            floor = points[asked.point].floor if asked.point in points and site.floors else None
            others_m = [point.xy_m for point in points.values() if point.xy_m and point.name != asked.point]
            asked.ask(doubt_about(site, asked.xy_m, floor, others_m), "Move the point there all the same?")
            move_point(folder, asked.point, asked.xy_m)

        return await self._change(asked, move)

    async def _delete_point(self, request: web.Request) -> web.Response:
        asked = await read(request, _Point)
        return await self._change(asked, lambda folder: delete_point(folder, asked.point))

    async def _change(self, asked: SurveyChange, action: Callable[[Path], None]) -> web.Response:
        def change() -> None:
            with self._state.lock():
                folder = self.folder(asked)
                if self._desk.recorder and self._desk.recorder.folder == folder:
                    raise UserError(folder, f"{asked.name} is open for recording", "Finish it first.")
                action(folder)

        async with self._desk.turn():
            await asyncio.to_thread(change)
        return answer()
