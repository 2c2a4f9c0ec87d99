"""The one state that every view of the page draws from, in three parts.

`live` is asked for all the time, and names the versions of `site` and `work`, which are asked for when they change. A
browser that stalls costs nothing, and nothing queues up.
"""

import asyncio
from dataclasses import asdict
from typing import Any

import numpy as np
from aiohttp import web

from edge.arrays import Ints
from edge.errors import UserError
from edge.files import file_version
from edge.learning.log import LESSON_FILE, last_lesson
from edge.model.model import Model
from edge.radio import format_mac
from edge.site import Site
from edge.survey.places import floor_named
from edge.survey.routes import suggested_route, walking_s
from edge.survey.training import has_trainer
from edge.tracking.events import Position
from edge.view.handle import HeatMap, Live, Setup
from edge.view.mismatches import cells_on
from edge.web.desk import Desk
from edge.web.guard import ONLY_LOOKS
from edge.web.jobs import Jobs
from edge.web.messages import answer, version_of
from edge.web.notices import notices
from edge.web.past import Past
from edge.web.plan import FloorPlans
from edge.web.recording import Recordings
from edge.web.shelf import Shelf

_HEAT_FLOOR = 0.01  # of the peak
_HEAT_CELLS = 1500


class Views:
    def __init__(
        self, live: Live, plans: FloorPlans, desk: Desk, shelf: Shelf, jobs: Jobs, recordings: Recordings, past: Past
    ) -> None:
        self._live, self._plans, self._desk, self._shelf = live, plans, desk, shelf
        self._jobs, self._recordings, self._past = jobs, recordings, past
        self._made_from: tuple[Setup | None, object] = None, None
        self._site: dict[str, object] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/live", self._get_live),
            web.get("/api/site", self._get_site),
            web.get("/api/work", self._get_work),
            web.get("/api/heat", self._get_heat),
        ]

    async def _get_live(self, request: web.Request) -> web.Response:
        live, status = self._live, self._live.status
        receivers = status.health.receivers if status.health else {}
        seen = {
            "site_version": self._site_now()["version"],
            "positions": [_position(each, live.age_s(name)) for name, each in live.positions().items()],
            "receivers": [{"name": name} | asdict(each) for name, each in receivers.items()],
            "problems": notices(status),
        }
        if request.get(ONLY_LOOKS):
            return answer(seen)
        await self._desk.catch_up()
        return answer(
            seen
            | {
                "work_version": self._work_version(),
                "enrolment_left_s": status.reception.enrolment_left_s,
                "heard": [each.model_dump() | {"mac": format_mac(each.mac)} for each in status.reception.heard],
                "job": self._jobs.latest,
                "history": await self._past.view(),
                "recording": self._recordings.view(),
            }
        )

    async def _get_site(self, request: web.Request) -> web.Response:
        return answer(_for_viewers(self._site_now()) if request.get(ONLY_LOOKS) else self._site_now())

    async def _get_work(self, _: web.Request) -> web.Response:
        """Its version is taken first, so that a change meanwhile has the page ask again."""
        await self._desk.catch_up()
        versions = {"version": self._work_version(), "rounds_version": self._shelf.rounds_version()}
        return answer(versions | await asyncio.to_thread(self._work))

    async def _get_heat(self, request: web.Request) -> web.Response:
        if (device := request.query.get("device")) not in self._live.setup.site.devices:
            raise UserError("the request", "no such device is enrolled", "Name one as `device`.")
        floor = floor_named(self._live.setup.site, request.query.get("floor"))
        heat_map = await asyncio.wrap_future(self._live.heat_map(device))
        return answer(heat_map and _warm_cells(heat_map, cells_on(heat_map.model, self._live.setup.site, floor)))

    def _work_version(self) -> str | None:
        state = self._live.state
        files = (
            list(self._shelf.versions().items()),
            file_version(state.models_file),
            file_version(state.folder / LESSON_FILE),
        )
        return version_of([id(self._desk), self._desk.changes, self._desk.version, self._site_now()["version"], files])

    def _work(self) -> dict[str, object]:
        """The surveys, the models that are kept, and what the box last learned by itself."""
        try:
            models = [entry.name for entry in self._live.state.history()]
        except UserError:  # it is among the status's problems
            models = []
        return {
            "open": self._desk.view(),
            "surveys": self._shelf.view(),
            "models": models,
            "lesson": last_lesson(self._live.state.folder),
            "has_trainer": has_trainer(),
        }

    def _site_now(self) -> dict[str, object]:
        setup = self._live.setup
        plan_versions = [self._plans.version(floor) for floor in setup.site.floor_names]
        if setup is not self._made_from[0] or plan_versions != self._made_from[1]:
            site = _site(setup) | {
                "replaying": self._live.replaying,
                "learns": setup.box.locator.learn,
                "floors": self._floors(setup),
            }
            self._site, self._made_from = site | {"version": version_of(site)}, (setup, plan_versions)
        return self._site

    def _floors(self, setup: Setup) -> list[dict[str, object]]:
        """A site without floors has one, with no name."""
        site = setup.site
        return [
            {
                "name": name,
                "elevation_m": site.floors[name].elevation_m if name else 0.0,
                "outline_m": outline_m,
                "outline_version": version_of(outline_m),
                "plan": self._plans.placement(name),
                "plan_version": self._plans.version(name),
                "surveyed_m": _surveyed_m(setup.model, site, name) if setup.model else [],
                "stroll_s": walking_s(suggested_route(site, name)),
            }
            for name, outline_m in zip(site.floor_names, site.outlines_m, strict=True)
        ]


def _position(position: Position, age_s: float) -> dict[str, object]:
    """Not by `asdict`, whose deep copies of 200 positions would take the locator's time."""
    return {key: getattr(position, key) for key in position.__slots__} | {"age_s": age_s}


def _site(setup: Setup) -> dict[str, object]:
    site, model = setup.site, setup.model
    # As lists, since JavaScript reorders keys that look like numbers.
    tables = {
        kind: [
            {"name": name, "version": version_of(entry)} | entry.model_dump(mode="json")
            for name, entry in getattr(site, kind).items()
        ]
        for kind in ("receivers", "devices", "anchors", "zones")
    }
    return (
        site.model_dump(mode="json", include={"name", "channel", "simulated"})
        | tables
        | {"floors_version": version_of(site.floor_names), "model": model and _model(model)}
    )


def _model(model: Model) -> dict[str, object]:
    return {"name": model.name, "held_out_error_m": model.spec.held_out_error_m, "unsurveyed": model.spec.unsurveyed}


def _surveyed_m(model: Model, site: Site, floor: str | None) -> list[list[float]]:
    """Two corners around the model's cells on that floor, if it has any."""
    cells_m = model.floor.cells_m[cells_on(model, site, floor)]
    return [cells_m.min(axis=0).tolist(), cells_m.max(axis=0).tolist()] if len(cells_m) else []


def _for_viewers(site: dict[str, Any]) -> dict[str, object]:
    """What the map draws, without any address or anything made from one."""
    tables = {
        kind: [{key: entry[key] for key in entry.keys() & {"name", "floor", "position_m"}} for entry in site[kind]]
        for kind in ("receivers", "devices", "anchors")
    }
    return site | tables | {"only_looks": True}


def _warm_cells(heat_map: HeatMap, shown: Ints) -> dict[str, object]:
    """Rows of x, y and the share of the peak on any floor, for the likeliest of the cells that are shown."""
    floor = heat_map.model.floor
    share = heat_map.heat[: floor.inside] / heat_map.heat[: floor.inside].max()
    warm = shown[share[shown] >= _HEAT_FLOOR]
    warm = warm[np.argsort(-share[warm])[:_HEAT_CELLS]]
    cells = np.column_stack([floor.cells_m[warm], share[warm]]).astype(float).round(3)
    return {"cell_m": floor.cell_m, "cells": cells.tolist()}
