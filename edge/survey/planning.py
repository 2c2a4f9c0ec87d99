"""Where a box keeps its surveys, which points each should have, and when one is resumed."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edge.errors import UserError
from edge.files import write_atomically
from edge.model.state import State
from edge.site import PointRow, Site, load_site, points_csv, read_notes, read_points
from edge.site.addresses import as_address
from edge.site.folders import subfolders
from edge.site.names import folder_name, match_key
from edge.survey.attempt import FRAMES, MAX_FRAMES
from edge.survey.bookmark import read_bookmark
from edge.survey.surveyor import PLAN_FILE, Surveyor, saved_points, still_true

GRID_FILE = "grid.csv"
SPACING_M = 0.6

# A round covers the floor, for the trainer. Support points are a few, for `edge adapt`.
Kind = Literal["round", "support"]
# With its rounds here, the state folder is also a site folder.
_FOLDERS: dict[Kind, str] = {"round": "rounds", "support": "support"}


@dataclass(frozen=True)
class Unfinished:
    """A survey with `left` points that are neither saved nor skipped."""

    name: str
    date: datetime.date | None
    left: int

    @property
    def is_of_today(self) -> bool:
        return self.date == datetime.date.today()


def open_survey(
    state: State,
    kind: Kind,
    *,
    device: str | None = None,
    points: Sequence[PointRow] | None = None,
    name: str | None = None,
    new: bool = False,
    frames: int = FRAMES,
) -> Surveyor:
    """Resume the survey of this `name`, or else the latest of its kind if it is unfinished. Otherwise start one.

    One is resumed unasked only on its own day, since furniture moves. `unfinished_survey` finds an older one.

    Args:
        device: the one that is carried; by default the survey's own, or the site's first.
        points: by default the survey's own plan; the model's suggested points; grid.csv; a grid on the outline; none.
    """
    if not 1 <= frames <= MAX_FRAMES:
        raise UserError("frames", f"{frames} is not between 1 and the limit of {MAX_FRAMES}", f"Try {FRAMES}.")
    site = load_site(state.site_file)
    if name:
        folder = survey_folder(state, kind, name)
    else:
        begun = None if new else unfinished_survey(state, kind, device, points)
        folder = survey_folder(state, kind, begun.name) if begun and begun.is_of_today else _unused(state, kind)
    if not folder.exists():
        plan = _usual_plan(state, kind, site) if points is None else points
        return Surveyor(state, folder, site, _device(state, site, device), plan, frames)
    if new or not (device := _device_to_resume_with(folder, site, device)):
        cause = "this survey exists" + ("" if new else ", with another device, anchor, channel or receiver's place")
        raise UserError(folder, cause, "Start one under another name.")
    return Surveyor(state, folder, site, device, _plan_of(folder) if points is None else points, frames)


def latest_survey(state: State, kind: Kind) -> Path | None:
    """The survey of this kind that was last added to."""
    return max(reversed(_surveys(state, kind)), key=lambda folder: read_bookmark(folder).turn, default=None)


def all_surveys(state: State) -> list[Path]:
    return [folder for kind in _FOLDERS for folder in _surveys(state, kind)]


def _surveys(state: State, kind: Kind) -> list[Path]:
    parent = state.folder / _FOLDERS[kind]
    return subfolders(parent) if parent.is_dir() else []


def write_grid(state: State, spacing_m: float = SPACING_M) -> list[PointRow]:
    """Put a grid on the site's outline, as the points of the rounds to come."""
    points = grid_plan(state, load_site(state.site_file), spacing_m)
    with state.lock():
        write_atomically(state.folder / GRID_FILE, points_csv(points).encode())
    return points


def grid_plan(state: State, site: Site, spacing_m: float) -> list[PointRow]:
    from edge.site.grid import grid_points  # needs shapely

    if site.outline_m is None:
        raise UserError(state.site_file, "the floor has no outline", "Run `edge init --size WIDTHxDEPTH`.")
    return grid_points(site.outline_m, spacing_m)


def _usual_plan(state: State, kind: Kind, site: Site) -> list[PointRow]:
    if kind == "support":
        return state.base_model(state.active()).spec.suggested_points
    if (state.folder / GRID_FILE).exists():
        return read_points(state.folder / GRID_FILE)
    return grid_plan(state, site, SPACING_M) if site.outline_m else []


def _plan_of(folder: Path) -> list[PointRow]:
    return read_points(folder / PLAN_FILE) if (folder / PLAN_FILE).exists() else []


def unfinished_survey(
    state: State, kind: Kind, device: str | None = None, points: Sequence[PointRow] | None = None
) -> Unfinished | None:
    """The latest of its kind, if it has points left and can go on with this device and these points."""
    folder = latest_survey(state, kind)
    if folder is None or not _device_to_resume_with(folder, load_site(state.site_file), device):
        return None
    plan, settled = _plan_of(folder), {*saved_points(folder), *read_bookmark(folder).skipped}
    other_points = points is not None and _places(points) != _places(plan[: len(points)])
    left = sum(point.name not in settled for point in plan)
    return Unfinished(folder.name, read_notes(folder).date, left) if left and not other_points else None


def _places(points: Sequence[PointRow]) -> str:
    return points_csv(PointRow(point.name, point.xy_m) for point in points)


def _device_to_resume_with(folder: Path, site: Site, device: str | None) -> str | None:
    """None if the survey's notes would not be true of new points."""
    notes = read_notes(folder)
    own = next(iter(notes.devices or ()), "")
    return own if own and still_true(notes, site, own) and match_key(device or own) == match_key(own) else None


def device_named_in(points: Sequence[PointRow], site: Site) -> str | None:
    """The one that a table's `device` column means. Its frames, and no other's, belong to those places."""
    by_address = {device.mac: name for name, device in site.devices.items()}
    named = {by_address.get(as_address(point.device) or 0, point.device) for point in points if point.device}
    if len(set(map(match_key, named))) > 1:
        cause = f"they are for the devices {', '.join(sorted(named))}, but a survey is made with one"
        raise UserError("the points", cause, "Name the one that you carry with --device.")
    return min(named, default=None)


def _device(state: State, site: Site, wanted: str | None) -> str:
    if not site.devices:
        raise UserError(state.site_file, "no device is enrolled", "Run `edge enrol NAME` for the one that you carry.")
    for name in site.devices:
        if match_key(wanted or name) == match_key(name):
            return name
    raise UserError(state.site_file, f"there is no device {wanted!r}", f"Name one of: {', '.join(site.devices)}.")


def survey_folder(state: State, kind: Kind, name: str) -> Path:
    try:
        return state.folder / _FOLDERS[kind] / folder_name(name)
    except ValueError as error:
        raise UserError("the survey's name", str(error), "Choose a plain one, such as round2.") from None


def _unused(state: State, kind: Kind) -> Path:
    """The number after the highest, as the trainer takes rounds in the order of their names."""
    endings = (path.name.removeprefix(kind) for path in _surveys(state, kind))
    return survey_folder(state, kind, f"{kind}{max(map(int, filter(str.isdecimal, endings)), default=0) + 1}")
