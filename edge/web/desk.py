"""The one survey that the box has open. Every page shows it, and only the page that opened it last may change it."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal

from edge.errors import UserError
from edge.files import write_atomically
from edge.settings import Settings
from edge.site import PointRow, Site
from edge.survey import Kind, Surveyor, open_survey
from edge.survey.bookmark import Stretch
from edge.survey.day import DAY_S, DayRecorder
from edge.survey.planning import Form, grid_plan, survey_folder
from edge.survey.routes import walking_s
from edge.survey.stroller import Stroller
from edge.survey.walking import open_day, open_stroll
from edge.view.handle import Live
from edge.web.messages import Change

Recorder = Surveyor | Stroller | DayRecorder

_OPEN_FILE = "open-survey.json"
_WAIT_S = 2.0  # for a recording that has just been given up


class Wish(Settings):
    """`name` is a survey to resume. With `spacing_m`, a round takes a new grid instead of its usual points."""

    kind: Kind = "round"
    form: Form = "points"
    name: str | None = None
    device: str | None = None
    floor: str | None = None
    frames: int | None = None
    spacing_m: float | None = None


class _Open(Settings):
    """What outlives a restart. A survey that has saved nothing yet has no folder to hold its skips or its route."""

    wish: Wish
    version: str
    skipped: tuple[str, ...] = ()
    ahead: tuple[Stretch, ...] | None = None


@dataclass(frozen=True)
class Outcome:
    """How the latest recording ended. A point that is `missing` receivers may still be kept.

    `told` is for what lost nothing that the user wanted. `frames` are by receiver.
    """

    state: Literal["saved", "missing", "failed", "told"]
    words: str
    point: str | None = None
    remark: str = ""
    frames: tuple[tuple[str, int], ...] = ()


class Desk:
    """
    Attributes:
        recorder: of the open survey, if there is one.
        version: new with each opening, so that it also tells which page holds the survey.
        chosen: the name of the point that the user prefers to the next.
        changes: rises with whatever `view` shows.
    """

    def __init__(self, live: Live) -> None:
        self._live, self._file, self._busy = live, live.state.folder / _OPEN_FILE, asyncio.Lock()
        self._wish = Wish()
        self._site: Site | None = None
        self.recorder: Recorder | None = None
        self.version: str | None = None
        self.chosen: str | None = None
        self.outcome: Outcome | None = None
        self.changes = 0

    @property
    def kind(self) -> Kind:
        return self._wish.kind

    @contextlib.asynccontextmanager
    async def turn(self, change: Change | None = None) -> AsyncIterator[None]:
        """One at a time. A `change` must have been made against this very opening."""
        try:
            await asyncio.wait_for(self._busy.acquire(), _WAIT_S)
        except TimeoutError:
            raise UserError("the survey", "it is being recorded", "Wait for that to end, and try again.") from None
        try:
            await self._follow_site()
            if change:
                change.check("the open survey", self.version)
            try:
                yield
            finally:
                await asyncio.to_thread(self._store)
        finally:
            self.changes += 1
            self._busy.release()

    async def catch_up(self) -> None:
        """Open the survey again after a restart, or with the site as it now is."""
        if not self._busy.locked():
            async with self._busy:
                await self._follow_site()

    def open(self, wish: Wish) -> None:
        """A new survey, unless the wish names one."""
        if self._live.replaying:
            raise UserError("the survey", "a replay hears no device", "Survey with a live `edge run`.")
        self.recorder = recorder = self._opened(wish)
        self._wish = wish.model_copy(update={"name": recorder.folder.name, "device": recorder.device})
        self.chosen = self.outcome = None
        self.hand_over()

    def hand_over(self) -> None:
        """Whatever the page that held the survey sends from now on is stale."""
        self.version = secrets.token_hex(4)

    def close(self) -> None:
        self.recorder = self.version = self.chosen = self.outcome = None

    def tell(self, outcome: Outcome | None) -> None:
        """Have every page look again, in the middle of a turn."""
        self.outcome, self.changes = outcome, self.changes + 1

    def holding[Wanted: Recorder](self, form: type[Wanted]) -> Wanted:
        if not isinstance(self.recorder, form):
            raise UserError("the survey", "no such survey is open", "Open one, or resume it from the list.")
        return self.recorder

    def target(self) -> PointRow | None:
        surveyor = self.holding(Surveyor)
        return next((point for point in surveyor.plan if point.name == self.chosen), surveyor.next_point())

    def view(self) -> dict[str, object] | None:
        if (recorder := self.recorder) is None:
            return None
        known = {"name": recorder.folder.name, "device": recorder.device, "version": self.version}
        return known | {"kind": self.kind, "form": self._wish.form, "outcome": self.outcome} | self._standing(recorder)

    def _standing(self, recorder: Recorder) -> dict[str, object]:
        if isinstance(recorder, DayRecorder):
            return {"heard_s": recorder.heard_s, "needed_s": DAY_S}
        if isinstance(recorder, Stroller):
            ahead = {"ahead": recorder.ahead, "ahead_s": walking_s(recorder.ahead)}
            return ahead | {"legs": recorder.legs, "coverages": recorder.coverages()}
        states = dict.fromkeys(recorder.skipped, "skipped") | dict.fromkeys(recorder.done, "done")
        target = next((point for point in recorder.plan if point.name == self.chosen), recorder.next_point())
        return {
            "needed": recorder.frames,
            "points": [point_view(point, states.get(point.name, "waiting")) for point in recorder.plan],
            "target": target and target.name,
            "last_saved": recorder.last_saved,
        }

    def _opened(self, wish: Wish, ahead: tuple[Stretch, ...] | None = None) -> Recorder:
        state, setup, new = self._live.state, self._live.setup, not wish.name
        if wish.form == "day":
            return open_day(state, device=wish.device, name=wish.name)
        begun = bool(wish.name and survey_folder(state, wish.kind, wish.name).exists())
        if wish.form == "stroll":
            route = None if begun else ahead
            return open_stroll(
                state, wish.kind, device=wish.device, route=route, name=wish.name, new=new, floor=wish.floor
            )
        points = None
        if wish.kind == "support" and setup.model and not begun:
            points = setup.model.spec.suggested_points  # or else a second copy of the model would be loaded
        elif wish.kind == "round" and wish.spacing_m is not None and not begun:
            points = grid_plan(state, setup.site, wish.spacing_m)
        options = {"device": wish.device, "name": wish.name, "floor": wish.floor}
        return open_survey(state, wish.kind, points=points, new=new, frames=wish.frames, **options)

    async def _follow_site(self) -> None:
        if (site := self._live.setup.site) is not self._site and not self._live.replaying:
            await asyncio.to_thread(self._restore)
            self._site, self.changes = site, self.changes + 1

    def _restore(self) -> None:
        """A survey that no longer fits the site is closed. The list says why."""
        try:
            stored = _Open.model_validate_json(self._file.read_bytes())
            recorder = self._opened(stored.wish, stored.ahead)
        except UserError, OSError, ValueError:
            self.close()
            return
        if isinstance(recorder, Surveyor):
            recorder.skipped |= {point.name for point in recorder.plan if point.name in stored.skipped} - {
                *recorder.done
            }
            self.chosen = self.outcome = None
        self.recorder, self._wish, self.version = recorder, stored.wish, stored.version

    def _store(self) -> None:
        if self._live.replaying:
            return
        if self.recorder is None or self.version is None:
            self._file.unlink(missing_ok=True)
            return
        skipped = sorted(self.recorder.skipped) if isinstance(self.recorder, Surveyor) else []
        ahead = tuple(self.recorder.ahead) if isinstance(self.recorder, Stroller) else None
        content = _Open(wish=self._wish, version=self.version, skipped=tuple(skipped), ahead=ahead).model_dump_json()
        if not self._file.exists() or self._file.read_bytes() != content.encode():
            write_atomically(self._file, content.encode())


def point_view(point: PointRow, state: str) -> dict[str, object]:
    return {"name": point.name, "xy_m": point.xy_m, "floor": point.floor, "state": state}
