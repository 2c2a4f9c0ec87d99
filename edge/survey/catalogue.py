"""The surveys that a box has, and how a wrong one is left out, mended or deleted. Writers must take turns."""

import datetime
from dataclasses import dataclass, replace
from pathlib import Path

from edge.errors import UserError
from edge.files import file_version, write_atomically
from edge.site import PointRow, Site, points_csv, read_notes
from edge.site.folders import LEFT_OUT_FILE, is_left_out, subfolders
from edge.site.names import match_key
from edge.site.points import POINTS_FILE, check_places
from edge.site.route import ROUTE_FILE
from edge.site.survey import NOTES_FILE
from edge.survey.bookmark import BOOKMARK_FILE, read_bookmark, write_bookmark
from edge.survey.day import DAY_S
from edge.survey.folder import remove_folder
from edge.survey.places import Place
from edge.survey.planning import Form, device_to_resume_with, form_of, left_of
from edge.survey.stroller import saved_legs
from edge.survey.surveyor import PLAN_FILE, planned_points, saved_points

_LEFT_OUT = b"Training and adapting leave this survey out. Delete this file to use it again.\n"
_TELLING_FILES = POINTS_FILE, ROUTE_FILE, NOTES_FILE, BOOKMARK_FILE, LEFT_OUT_FILE


@dataclass(frozen=True)
class Summary:
    """
    Attributes:
        saved, left: its points or legs, and those still to come.
        heard_s: how long a stroll or a day is, if the box recorded it.
        turn: the highest is that of the survey of its kind that was last added to.
        unfinished: it has more to come, or no plan that would say.
        outdated: why it no longer fits the site, which has training leave it out.
        fault: why it cannot be read.
    """

    name: str
    form: Form
    left_out: bool
    date: datetime.date | None = None
    device: str | None = None
    saved: int = 0
    left: int = 0
    heard_s: float = 0.0
    turn: int = 0
    unfinished: bool = False
    resumable: bool = False
    outdated: str = ""
    fault: str = ""


def survey_version(folder: Path) -> object:
    """Something that changes whenever the survey does."""
    return file_version(folder), *(file_version(folder / name) for name in _TELLING_FILES)


def summarise(folder: Path, site: Site) -> Summary:
    summary = Summary(folder.name, form := form_of(folder), is_left_out(folder))
    try:
        notes, bookmark, left = read_notes(folder), read_bookmark(folder), left_of(folder)
        open_ended = {"points": not planned_points(folder), "stroll": False, "day": bookmark.heard_s < DAY_S}[form]
        resumable = device_to_resume_with(folder, site, None) is not None
        return replace(
            summary,
            date=notes.date,
            device=next(iter(notes.devices or ()), None),
            saved=len(saved_points(folder) if form == "points" else saved_legs(folder, site)),
            left=left,
            heard_s=bookmark.heard_s,
            turn=bookmark.turn,
            unfinished=resumable and (left > 0 or open_ended),
            resumable=resumable,
            outdated="; ".join(notes.changes_since(site)),
        )
    except UserError as error:
        return replace(summary, fault=error.cause)
    except OSError as error:
        return replace(summary, fault=f"{Path(error.filename or folder).name}: {error.strerror}")


def leave_out(folder: Path, left_out: bool = True) -> None:
    if left_out:
        write_atomically(folder / LEFT_OUT_FILE, _LEFT_OUT)
    else:
        (folder / LEFT_OUT_FILE).unlink(missing_ok=True)


def move_point(folder: Path, name: str, xy_m: Place) -> None:
    """Say that a saved point was recorded elsewhere."""
    points = saved_points(folder)
    points[name] = replace(_saved(folder, points, name), xy_m=xy_m)
    check_places("the place", [point.xy_m for point in points.values() if point.xy_m])
    write_atomically(folder / POINTS_FILE, points_csv(points.values()).encode())


def delete_point(folder: Path, name: str) -> None:
    """One of the plan counts as skipped from then on. With its last point the survey goes too."""
    points = saved_points(folder)
    del points[_saved(folder, points, name).name]
    if not points:
        remove_folder(folder)
        return
    write_atomically(folder / POINTS_FILE, points_csv(points.values()).encode())
    for captures in subfolders(folder / "captures"):
        if match_key(captures.name) == match_key(name):
            remove_folder(captures)
    if (folder / PLAN_FILE).exists():
        write_bookmark(folder, skipped=sorted({*read_bookmark(folder).skipped, name}))


def _saved(folder: Path, points: dict[str, PointRow], name: str) -> PointRow:
    if name not in points:
        raise UserError(folder, f"it has no saved point {name!r}", "Choose one of its points.")
    return points[name]
