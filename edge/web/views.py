"""What the map shows. The page asks for it, so a browser that stalls costs nothing, and nothing queues up."""

import asyncio
import time
import zlib
from dataclasses import asdict
from typing import Any

import numpy as np
from aiohttp import web
from pydantic_core import to_json

from edge.errors import UserError
from edge.radio import format_mac
from edge.view.handle import HeatMap, Live, Setup
from edge.web.guard import ONLY_LOOKS
from edge.web.jobs import Jobs
from edge.web.messages import answer
from edge.web.plan import FloorPlan

_HEAT_FLOOR = 0.01  # of the peak
_HEAT_CELLS = 1500


class Views:
    def __init__(self, live: Live, jobs: Jobs, plan: FloorPlan) -> None:
        self._live, self._jobs, self._plan = live, jobs, plan
        self._made_from: tuple[Setup | None, object] = None, None
        self._site: dict[str, object] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/site", self._get_site),
            web.get("/api/live", self._get_live),
            web.get("/api/heat", self._get_heat),
        ]

    async def _get_site(self, request: web.Request) -> web.Response:
        return answer(_for_viewers(self._site_now()) if request.get(ONLY_LOOKS) else self._site_now())

    async def _get_live(self, request: web.Request) -> web.Response:
        live, status = self._live, self._live.status
        heard, job = ((), None) if request.get(ONLY_LOOKS) else (status.reception.heard, self._jobs.latest)
        receivers = status.health.receivers if status.health else {}
        return answer(
            {
                "site_version": self._site_now()["version"],
                "time": None if live.replaying else time.time(),
                "model": status.model,
                "positions": list(live.positions().values()),
                "receivers": [{"name": name} | asdict(each) for name, each in receivers.items()],
                "problems": status.problems,
                "enrolment_left_s": status.reception.enrolment_left_s,
                "heard": [each.model_dump() | {"mac": format_mac(each.mac)} for each in heard],
                "job": job,
            }
        )

    async def _get_heat(self, request: web.Request) -> web.Response:
        if (device := request.query.get("device")) not in self._live.setup.site.devices:
            raise UserError("the request", "no such device is enrolled", "Name one as `device`.")
        heat_map = await asyncio.wrap_future(self._live.heat_map(device))
        return answer(heat_map and _warm_cells(heat_map))

    def _site_now(self) -> dict[str, object]:
        """All that seldom changes, with a `version` by which the page knows when to ask again."""
        setup, plan_version = self._live.setup, self._plan.version()
        if setup is not self._made_from[0] or plan_version != self._made_from[1]:
            site = _site(setup) | {"replaying": self._live.replaying, "plan": self._plan.placement()}
            self._site = site | {"version": zlib.crc32(to_json([site, plan_version]))}
            self._made_from = setup, plan_version
        return self._site


def _site(setup: Setup) -> dict[str, object]:
    site = setup.site.model_dump(mode="json")
    # As lists, since JavaScript reorders keys that look like numbers.
    tables = {
        kind: [{"name": name} | entry for name, entry in site[kind].items()]
        for kind in ("receivers", "devices", "anchors", "zones")
    }
    cells_m = setup.model.floor.cells_m[: setup.model.floor.inside] if setup.model else None
    surveyed_m = [] if cells_m is None else [cells_m.min(axis=0).tolist(), cells_m.max(axis=0).tolist()]
    return (
        {key: site[key] for key in ("name", "channel", "simulated", "outline_m")} | tables | {"surveyed_m": surveyed_m}
    )


def _for_viewers(site: dict[str, Any]) -> dict[str, object]:
    """What the map draws, without any address."""
    tables = {
        kind: [{key: entry[key] for key in entry.keys() & {"name", "position_m"}} for entry in site[kind]]
        for kind in ("receivers", "devices", "anchors")
    }
    return site | tables | {"only_looks": True}


def _warm_cells(heat_map: HeatMap) -> dict[str, object]:
    """Rows of x, y and the share of the peak, for the likeliest cells of the floor."""
    floor = heat_map.floor
    share = heat_map.heat[: floor.inside] / heat_map.heat[: floor.inside].max()
    warm = np.flatnonzero(share >= _HEAT_FLOOR)
    warm = warm[np.argsort(-share[warm])[:_HEAT_CELLS]]
    cells = np.column_stack([floor.cells_m[warm], share[warm]]).astype(float).round(3)
    return {"cell_m": floor.cell_m, "cells": cells.tolist()}
