"""Where a box keeps its surveys, which points each should have, and when one is resumed."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from edge.errors import UserError
from edge.files import write_atomically
from edge.model.state import State
from edge.site import PointRow, Site, is_recording, load_site, points_csv, read_notes, read_points
from edge.site.addresses import as_address
from edge.site.folders import is_left_out, named_file, subfolders
from edge.site.names import folder_name, match_key
from edge.site.route import ROUTE_FILE
from edge.survey.attempt import FRAMES, MAX_FRAMES
from edge.survey.bookmark import read_bookmark
from edge.survey.folder import still_true
from edge.survey.places import floor_named
from edge.survey.surveyor import Surveyor, planned_points, saved_points

GRID_FILE = "grid.csv"
SPACING_M = 0.6

# A round covers the floor, for the trainer. Support points are a few, for `edge adapt`.
Kind = Literal["round", "support"]
# With its rounds here, the state folder is also a site folder.
FOLDERS: dict[Kind, str] = {"round": "rounds", "support": "support"}
# Either kind is taken standing at points, on a stroll, or as a day: by going about, with no word on where.
Form = Literal["points", "stroll", "day"]


@dataclass(frozen=True)
class Unfinished:
    """A survey with `left` points or legs that are neither saved nor skipped. One without a plan has none."""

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
    frames: int | None = None,
    floor: str | None = None,
) -> Surveyor:
    """Resume the survey of this `name`, or else the latest of its kind if it is unfinished. Otherwise start one.

    One is resumed unasked only on its own day, since furniture moves. `unfinished_survey` finds an older one.

    Args:
        device: the one that is carried; by default the survey's own, or the site's first.
        points: by default the survey's own plan; the model's suggested points; grid.csv; a grid on the outline; none.
        frames: for each point and receiver; by default the survey's own, or 100.
        floor: the only one whose usual points are wanted.
    """
    if frames is not None and not 1 <= frames <= MAX_FRAMES:
        cause = f"a point takes from 1 to the limit of {MAX_FRAMES} frames, not {frames}"
        raise UserError("frames", cause, f"Try {FRAMES}.")
    site = load_site(state.site_file)
    if floor and not (name and survey_folder(state, kind, name).exists()):
        points = _on_floor(_usual_plan(state, kind, site) if points is None else points, site, floor)
    folder, device = choose_folder(state, site, kind, "points", device=device, points=points, name=name, new=new)
    if points is None and folder.exists():
        points = planned_points(folder)
    elif points is None:
        points = _usual_plan(state, kind, site)
    return Surveyor(state, folder, site, device, points, frames or read_bookmark(folder).frames or FRAMES)


def choose_folder(
    state: State,
    site: Site,
    kind: Kind,
    form: Form,
    *,
    device: str | None,
    name: str | None,
    new: bool,
    points: Sequence[PointRow] | None = None,
) -> tuple[Path, str]:
    """The folder to resume or to start, as `open_survey` says, and the device that is carried."""
    if name:
        folder = survey_folder(state, kind, name)
    else:
        begun = None if new else unfinished_survey(state, kind, device, points, form)
        folder = survey_folder(state, kind, begun.name) if begun and begun.is_of_today else _unused(state, kind)
    if not folder.exists():
        return folder, _device(state, site, device)
    if new or form_of(folder) != form:
        cause = "this survey exists" + ("" if new else f", and was not recorded as {'a ' * (form != 'points')}{form}")
    elif not (device := device_to_resume_with(folder, site, device)):
        cause = "this survey exists, with another device, anchor, channel or receiver's place"
    else:
        return folder, device
    raise UserError(folder, cause, "Start one under another name.")


def form_of(folder: Path) -> Form:
    return "points" if not is_recording(folder) else "stroll" if named_file(folder, ROUTE_FILE).exists() else "day"


def latest_survey(state: State, kind: Kind) -> Path | None:
    """The survey of this kind that was last added to."""
    return max(reversed(surveys_of(state, kind)), key=lambda folder: read_bookmark(folder).turn, default=None)


def all_surveys(state: State) -> list[Path]:
    return [folder for kind in FOLDERS for folder in surveys_of(state, kind)]


def surveys_of(state: State, kind: Kind) -> list[Path]:
    parent = state.folder / FOLDERS[kind]
    return subfolders(parent) if parent.is_dir() else []


def write_grid(state: State, spacing_m: float = SPACING_M) -> list[PointRow]:
    """Put a grid on the site's outline, as the points of the rounds to come."""
    points = grid_plan(state, load_site(state.site_file), spacing_m)
    with state.lock():
        write_atomically(state.folder / GRID_FILE, points_csv(points).encode())
    return points


def grid_plan(state: State, site: Site, spacing_m: float) -> list[PointRow]:
    from edge.site.grid import grid_points  # needs shapely

    if not any(site.outlines_m):
        raise UserError(state.site_file, "the floor has no outline", "Run `edge init --size WIDTHxDEPTH`.")
    return [
        replace(point, name=f"{floor}-{point.name}" if floor else point.name, floor=floor)
        for floor, outline_m in zip(site.floor_names, site.outlines_m, strict=True)
        for point in (grid_points(outline_m, spacing_m) if outline_m else ())
    ]


def _on_floor(points: Sequence[PointRow], site: Site, floor: str) -> list[PointRow]:
    wanted = floor_named(site, floor)
    return [point for point in points if floor_named(site, point.floor) == wanted]


def _usual_plan(state: State, kind: Kind, site: Site) -> list[PointRow]:
    if kind == "support":
        return state.base_model(state.active()).spec.suggested_points
    own = read_points(state.folder / GRID_FILE) if (state.folder / GRID_FILE).exists() else []
    listed = {floor_named(site, point.floor if site.floors else None) for point in own}
    unlisted = any(
        outline and floor not in listed for floor, outline in zip(site.floor_names, site.outlines_m, strict=True)
    )
    return own + [
        point for point in (grid_plan(state, site, SPACING_M) if unlisted else ()) if point.floor not in listed
    ]


def unfinished_survey(
    state: State,
    kind: Kind,
    device: str | None = None,
    points: Sequence[PointRow] | None = None,
    form: Form = "points",
) -> Unfinished | None:
    """The latest of its kind, if it has this form and something left, and can go on with this device and points."""
    folder = latest_survey(state, kind)
    if folder is None or is_left_out(folder) or form_of(folder) != form:
        return None
    if not device_to_resume_with(folder, load_site(state.site_file), device):
        return None
    plan, left = planned_points(folder), left_of(folder)
    other_points = points is not None and _places(points) != _places(plan[: len(points)])
    open_ended = form == "points" and not plan
    return Unfinished(folder.name, read_notes(folder).date, left) if (left or open_ended) and not other_points else None


def left_of(folder: Path) -> int:
    """How many of its points or legs are still to come."""
    bookmark = read_bookmark(folder)
    if is_recording(folder):
        return sum(len(stretch.corners_m) - 1 for stretch in bookmark.ahead)
    settled = {*saved_points(folder), *bookmark.skipped}
    return sum(point.name not in settled for point in planned_points(folder))


def _places(points: Sequence[PointRow]) -> str:
    return points_csv(PointRow(point.name, point.xy_m) for point in points)


def device_to_resume_with(folder: Path, site: Site, device: str | None) -> str | None:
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
        return state.folder / FOLDERS[kind] / folder_name(name)
    except ValueError as error:
        raise UserError("the survey's name", str(error), "Choose a plain one, such as round2.") from None


def _unused(state: State, kind: Kind) -> Path:
    """The number after the highest, as the trainer takes rounds in the order of their names."""
    endings = (path.name.removeprefix(kind) for path in surveys_of(state, kind))
    return survey_folder(state, kind, f"{kind}{max(map(int, filter(str.isdecimal, endings)), default=0) + 1}")
