"""A survey in the making: which point comes next, and a folder that is valid after a kill at any moment."""

import itertools
import math
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from edge.errors import UserError
from edge.files import replace_folder, sync_folder, write_atomically
from edge.model.state import State
from edge.nexmon import Packets
from edge.site import PointRow, Site, SurveyNotes, points_csv, read_notes, read_points, write_notes
from edge.site.limits import MAX_POINTS
from edge.site.names import match_key
from edge.site.points import POINTS_FILE, check_places
from edge.survey.attempt import FRAMES, Attempt, Progress
from edge.survey.bookmark import read_bookmark, write_bookmark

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
    """

    def __init__(
        self, state: State, folder: Path, site: Site, device: str, plan: Sequence[PointRow], frames: int = FRAMES
    ) -> None:
        self.folder, self.device, self.frames = folder, device, frames
        self._state, self._site = state, site
        self.done = saved_points(folder)
        self.plan = list({match_key(each.name): _as_saved(each) for each in (*plan, *self.done.values())}.values())
        self.skipped = set(read_bookmark(folder).skipped) - self.done.keys()
        self.attempt: Attempt | None = None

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
                write_bookmark(self.folder, self.skipped)

    def add_point(self, x_m: float, y_m: float) -> PointRow:
        """Any other place, under a new name."""
        if not math.isfinite(x_m + y_m):
            raise UserError("the place", "x and y must be numbers", "Give them in metres.")
        if len(self.plan) >= MAX_POINTS:
            raise UserError(self.folder, f"it has reached the limit of {MAX_POINTS} points", "Start another survey.")
        places = [point.xy_m for point in self.plan if point.xy_m]
        check_places("the place", [(x_m, y_m), *places, *self._site.landmarks_m])
        taken = {match_key(name) for name in (*(point.name for point in self.plan), *saved_points(self.folder))}
        name = next(name for number in itertools.count(1) if (name := f"extra{number}") not in taken)
        self.plan.append(_as_saved(PointRow(name, (x_m, y_m))))
        return self.plan[-1]

    def record(self, point: PointRow, poll: Poll) -> Iterator[Progress]:
        """Record a point, with its progress ten times a second or more. Stop iterating to give it up.

        A point that ends as `done` is saved before that is told. One that ends as `missing` is saved by `keep`.
        """
        site, now_s = self._site, time.monotonic()
        self.attempt = attempt = Attempt(
            point,
            site.channel,
            site.receivers,
            site.devices[self.device].mac,
            [anchor.mac for anchor in site.anchors.values()],
            needed=self.frames,
            started_s=now_s,
            unix_offset_s=time.time() - now_s,
        )
        while attempt.progress.state == "recording":
            if attempt.hear(poll(_POLL_S), time.monotonic()).state == "done":
                self.save(attempt)
            yield attempt.progress

    def keep(self) -> None:
        """Save the latest attempt although receivers are missing: a wall may be in their way."""
        if self.attempt is None:
            raise UserError(self.folder, "no point has been recorded", "Record one first.")
        self.save(self.attempt)

    def save(self, attempt: Attempt) -> None:
        """Add a whole point, or replace it. Its row comes last, and a new folder is made under a hidden name."""
        if attempt.progress.state not in ("done", "missing"):
            raise UserError(self.folder, f"point {attempt.point.name} is not whole", "Record it again.")
        point = _as_saved(attempt.point)
        with self._state.lock():
            done = saved_points(self.folder)
            folder = self.folder if done else self._started_aside()
            moved = done.get(point.name, point).xy_m != point.xy_m
            if moved or not still_true(read_notes(folder), self._site, self.device):
                cause = f"this survey was begun meanwhile with another device, or another place for {point.name}"
                raise UserError(self.folder, cause, "Let one person survey at a time, and open the survey again.")
            files = {f"{receiver}.pcap": content for receiver, content in attempt.captures().items()}
            replace_folder(folder / "captures" / point.name, files)
            done[point.name] = point
            write_atomically(folder / POINTS_FILE, points_csv(done.values()).encode())
            write_bookmark(folder, self.skipped - {point.name})
            if folder != self.folder:
                folder.rename(self.folder)
                sync_folder(self.folder.parent)
        self.done = done
        self.skipped.discard(point.name)

    def _started_aside(self) -> Path:
        folder = self.folder.with_name(f".{self.folder.name}.partial")
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "captures").mkdir(parents=True)
        write_notes(folder, SurveyNotes.today(self._site, self.device))
        write_atomically(folder / PLAN_FILE, points_csv(self.plan).encode())
        return folder


def _as_saved(point: PointRow) -> PointRow:
    """To the millimetre, and with the survey's own device."""
    xy_m = (round(point.xy_m[0], 3), round(point.xy_m[1], 3)) if point.xy_m else None
    return replace(point, xy_m=xy_m, device=None)


def saved_points(folder: Path) -> dict[str, PointRow]:
    return {point.name: point for point in read_points(folder / POINTS_FILE)} if folder.exists() else {}


def still_true(notes: SurveyNotes, site: Site, device: str) -> bool:
    """Whether a survey's notes would hold for points that are recorded now, on whatever day."""
    today = SurveyNotes.today(site, device).model_copy(update={"date": notes.date, "receivers": notes.receivers})
    return notes == today and not notes.changes_since(site)
