"""The history for the page: its switch, a device's day, and where the time went."""

import asyncio
from collections import defaultdict
from dataclasses import asdict

from aiohttp import web

from edge.errors import UserError
from edge.history.store import History
from edge.history.visits import SQUARE_M, Visit
from edge.model.state import State
from edge.settings import Settings
from edge.web.messages import Change, answer, read, read_query, version_of

_LISTED_VISITS = 200
_LOOK_S = 2.0


class _Switch(Change):
    """Without days, it is switched off."""

    keep_days: float | None


class _Span(Settings):
    device: str
    from_s: float
    to_s: float


class Past:
    def __init__(self, state: State) -> None:
        self._history = History(state.folder)
        self._keep_days: float | None = None
        self._look_at_s = 0.0

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/history", self._get), web.put("/api/history", self._switch)]

    async def view(self) -> dict[str, object]:
        """`edge history` can switch it too, so the database is asked now and then."""
        if (now_s := asyncio.get_running_loop().time()) >= self._look_at_s:
            self._look_at_s = now_s + _LOOK_S
            self._keep_days = await asyncio.to_thread(self._kept_days)
        return {"keep_days": self._keep_days, "version": version_of(self._keep_days)}

    def _kept_days(self) -> float | None:
        try:
            return self._history.keep_days
        except UserError, OSError:  # it is among the status's problems
            return self._keep_days

    async def _switch(self, request: web.Request) -> web.Response:
        def switch(asked: _Switch) -> None:
            asked.check("the history", version_of(self._history.keep_days))
            if asked.keep_days is None:
                self._history.switch_off()
            else:
                self._history.switch_on(asked.keep_days)

        try:
            await asyncio.to_thread(switch, await read(request, _Switch))
        finally:
            self._look_at_s = 0.0
        return answer()

    async def _get(self, request: web.Request) -> web.Response:
        return answer(await asyncio.to_thread(self._within, read_query(request, _Span)))

    def _within(self, span: _Span) -> dict[str, object]:
        visits = self._history.visits(span.device, span.from_s, span.to_s)
        return {
            "totals": _totals(visits),
            "visits": [asdict(visit) for visit in reversed(visits[-_LISTED_VISITS:])],
            "more_visits": max(len(visits) - _LISTED_VISITS, 0),
            "squares": [each._asdict() for each in self._history.time_spent(span.device, span.from_s, span.to_s)],
            "square_m": SQUARE_M,
        }


def _totals(visits: list[Visit]) -> list[dict[str, object]]:
    """By zone and floor, the longest first."""
    dwells_s = defaultdict(list)
    for visit in visits:
        dwells_s[visit.zone, visit.floor].append(visit.dwell_s)
    return [
        {"zone": zone, "floor": floor, "seconds": sum(own_s), "visits": len(own_s)}
        for (zone, floor), own_s in sorted(dwells_s.items(), key=lambda item: -sum(item[1]))
    ]
