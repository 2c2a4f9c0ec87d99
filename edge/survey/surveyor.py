"""A survey in the making: which point comes next, and a folder that is valid after a kill at any moment."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from edge.errors import UserError
from edge.files import replace_folder, write_atomically
from edge.model.state import State
from edge.nexmon import Packets
from edge.site import PointRow, Site, points_csv, read_notes, read_points
from edge.site.limits import MAX_POINTS
from edge.site.names import match_key
from edge.site.points import POINTS_FILE, check_places
from edge.survey.attempt import FRAMES, Attempt, Progress
from edge.survey.bookmark import read_bookmark, write_bookmark
from edge.survey.folder import adding_to, still_true
from edge.survey.places import Place, doubt_about, floor_named

PLAN_FILE = "plan.csv"
_POLL_S = 0.1

# From a timeout to the packets that have come, by receiver and stamped with `time.monotonic`.
Poll = Callable[[float], Mapping[str, Packets]]


class Surveyor:
    """Made by `open_survey`. Use it from one thread at a time. The folder appears with its first point.

    Attributes:
        plan: the points to visit, in order, and then those added on the way.
        done: the points that are saved, by name.
        skipped: the names of those passed over.
        attempt: the latest attempt.
        last_saved: the name of the point that this surveyor saved last.
    """

    def __init__(
        self, state: State, folder: Path, site: Site, device: str, plan: Sequence[PointRow], frames: int = FRAMES
    ) -> None:
        self.folder, self.device, self.frames = folder, device, frames
        self._state, self._site = state, site
        self._usual_floor = read_notes(folder).floor
        self.done = saved_points(folder)
        self._planned = [self._as_saved(point) for point in plan]
        points = (*self._planned, *map(self._as_saved, self.done.values()))
        self.plan = list({match_key(point.name): point for point in points}.values())
        self.skipped = set(read_bookmark(folder).skipped) - self.done.keys()
        self.attempt: Attempt | None = None
        self.last_saved: str | None = None

    def next_point(self) -> PointRow | None:
        """The first that is neither done nor skipped."""
        return next((each for each in self.plan if each.name not in self.done and each.name not in self.skipped), None)

    def point(self, name: str) -> PointRow:
        """A point of the plan. To redo one, record it again."""
        if found := next((point for point in self.plan if match_key(point.name) == match_key(name)), None):
            return found
        raise UserError(self.folder, f"there is no point {name!r}", "Name one of the survey's points.")

    def skip(self, name: str) -> None:
        self.skipped.add(self.point(name).name)
        if self.done:
            with self._state.lock():
                write_bookmark(self.folder, skipped=sorted(self.skipped))

    def doubt_about(self, xy_m: Place, floor: str | None = None) -> str | None:
        """Why this place may be a slip, in words."""
        return doubt_about(self._site, xy_m, floor, [point.xy_m for point in self.done.values() if point.xy_m])

    def add_point(self, x_m: float, y_m: float, floor: str | None = None) -> PointRow:
        """Any other place, under a new name. It replaces the one before, if that was never saved."""
        known = {*self.done, *(point.name for point in self._planned)}
        self.plan = [point for point in self.plan if point.name in known]
        if not math.isfinite(x_m + y_m):
            raise UserError("the place", "x and y must be numbers", "Give them in metres.")
        if len(self.plan) >= MAX_POINTS:
            raise UserError(self.folder, f"it has reached the limit of {MAX_POINTS} points", "Start another survey.")
        places = [point.xy_m for point in self.plan if point.xy_m]
        check_places("the place", [(x_m, y_m), *places, *self._site.landmarks_m])
        taken = {match_key(name) for name in (*(point.name for point in self.plan), *saved_points(self.folder))}
        name = next(name for number in itertools.count(1) if (name := f"extra{number}") not in taken)
        self.skipped.discard(name)
        self.plan.append(self._as_saved(PointRow(name, (x_m, y_m), floor=floor)))
        return self.plan[-1]

    def record(self, point: PointRow, poll: Poll) -> Iterator[Progress]:
        """Record a point, with its progress ten times a second or more. Stop iterating to give it up.

        A point that ends as `done` is saved before that is told. One that ends as `missing` is saved by `keep`.
        """
        attempt = self.begin(point)
        while attempt.progress.state == "recording":
            if attempt.hear(poll(_POLL_S), time.monotonic()).state == "done":
                self.save(attempt)
            yield attempt.progress

    def begin(self, point: PointRow) -> Attempt:
        """An attempt from now on, for a caller that gives it the packets and saves it."""
        site, now_s = self._site, time.monotonic()
        self.attempt = Attempt(
            point,
            site.channel,
            site.receivers,
            site.devices[self.device].mac,
            [anchor.mac for anchor in site.anchors.values()],
            needed=self.frames,
            started_s=now_s,
            unix_offset_s=time.time() - now_s,
        )
        return self.attempt

    def keep(self) -> None:
        """Save the latest attempt although receivers are missing: a wall may be in their way."""
        if self.attempt is None:
            raise UserError(self.folder, "no point has been recorded", "Record one first.")
        self.save(self.attempt)

    def save(self, attempt: Attempt) -> None:
        """Add a whole point, or replace it. Its row comes last."""
        if attempt.progress.state not in ("done", "missing"):
            raise UserError(self.folder, f"point {attempt.point.name} is not whole", "Record it again.")
        point = self._as_saved(attempt.point)
        with adding_to(self._state, self.folder, self._site, self.device) as folder:
            done = saved_points(self.folder)
            moved = done.get(point.name, point).xy_m != point.xy_m
            if moved or not still_true(read_notes(folder), self._site, self.device):
                cause = f"this survey was begun meanwhile with another device, or another place for {point.name}"
                raise UserError(self.folder, cause, "Let one person survey at a time, and open the survey again.")
            if not done and self._planned:
                write_atomically(folder / PLAN_FILE, points_csv(self._planned).encode())
            files = {f"{receiver}.pcap": content for receiver, content in attempt.captures().items()}
            (folder / "captures").mkdir(exist_ok=True)
            replace_folder(folder / "captures" / point.name, files)
            done[point.name] = point
            write_atomically(folder / POINTS_FILE, points_csv(map(self._as_saved, done.values())).encode())
            write_bookmark(folder, skipped=sorted(self.skipped - {point.name}), frames=self.frames)
        self.done, self.last_saved = done, point.name
        self.skipped.discard(point.name)

    def _as_saved(self, point: PointRow) -> PointRow:
        """To the millimetre, on a floor of the site, and with the survey's own device."""
        xy_m = (round(point.xy_m[0], 3), round(point.xy_m[1], 3)) if point.xy_m else None
        floor = floor_named(self._site, point.floor or self._usual_floor) if self._site.floors else None
        return replace(point, xy_m=xy_m, device=None, floor=floor)


def saved_points(folder: Path) -> dict[str, PointRow]:
    return {point.name: point for point in read_points(folder / POINTS_FILE)} if folder.exists() else {}


def planned_points(folder: Path) -> list[PointRow]:
    """A survey of only the places that its surveyor chose has none."""
    return read_points(folder / PLAN_FILE) if (folder / PLAN_FILE).exists() else []
