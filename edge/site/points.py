"""The three tables of coordinates: points.csv, markers.csv and truth.csv."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from edge.errors import UserError
from edge.site.limits import MAX_AREA_M2, MAX_POINTS, check_height, check_metres
from edge.site.names import folder_name, match_key
from edge.site.settings import Site
from edge.site.tables import Row, as_text, read_table

POINTS_FILE = "points.csv"
FLOOR_FIX = "Name each place's floor, as in site.toml, in the column `floor`. Or name one for all in survey.toml."
_ENOUGH_FOR_A_SPACING = 6
_MAX_SPACING_M = 30
_MOST_HEIGHT_SPAN_M = 2.3  # from the floor to overhead, and less than any storey
_MAX_TRUTH_BYTES = 200 << 20  # a day at 50 rows a second
_MAX_CAPTURE_TIME_S = 2**32  # pcap stamps have 32 bits of seconds


@dataclass(frozen=True)
class PointRow:
    """One row of points.csv. Without a `device`, the survey's first is meant."""

    name: str
    xy_m: tuple[float, float] | None
    z_m: float | None = None
    device: str | None = None
    floor: str | None = None


def read_points(path: Path, *, need_coordinates: bool = True, per_device: bool = False) -> list[PointRow]:
    """The points of a table, in its order. Unless coordinates are needed, a row or the file may leave them out.

    With `per_device`, each device may use the same names. If they do, the points are named <device>-<point>.
    """
    required = ("point", "x", "y") if need_coordinates else ("point",)
    optional = [name for name in ("x", "y", "z", "device", "floor") if name not in required]
    rows = list(islice(read_table(path, required, optional), MAX_POINTS + 1))
    if not rows:
        raise UserError(path, "the table has no points", "Add a row for each point.")
    if len(rows) > MAX_POINTS:
        raise UserError(path, f"the table is past the limit of {MAX_POINTS} points a round", "Use a wider grid.")
    if per_device and len({row.text("point") for row in rows}) < len(rows) and all(row.text("device") for row in rows):
        rows = [replace(row, cells=row.cells | {"point": f"{row.text('device')}-{row.text('point')}"}) for row in rows]
    _check_unique(rows, "point")
    points = [_point(row, need_coordinates) for row in rows]
    places = [point.xy_m for point in points if point.xy_m]
    check_places(path, places)
    check_one_storey(path, points)
    _check_spacing(path, np.array(places))
    return points


def points_csv(points: Iterable[PointRow]) -> str:
    """The text of a points.csv, to the millimetre. It has floor, z and device only if a point has them."""
    rows = [
        {
            "point": as_text(point.name),
            "x": f"{point.xy_m[0]:.3f}" if point.xy_m else "",
            "y": f"{point.xy_m[1]:.3f}" if point.xy_m else "",
            "z": "" if point.z_m is None else f"{point.z_m:.3f}",
            "device": as_text(point.device or ""),
            "floor": as_text(point.floor or ""),
        }
        for point in points
    ]
    columns = ["point", "x", "y", *(name for name in ("floor", "z", "device") if any(row[name] for row in rows))]
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def read_markers(path: Path) -> tuple[Floats, Floats]:
    """The markers' places in the site's frame [m] and in the scan's, each (markers, 3)."""
    columns = ("x", "y", "z", "scan_x", "scan_y", "scan_z")
    rows = list(islice(read_table(path, columns, ["marker"]), MAX_POINTS + 1))
    if len(rows) > MAX_POINTS:
        raise UserError(path, f"the table is past the limit of {MAX_POINTS} markers", "Four good ones are enough.")
    if len(rows) < 3:
        raise UserError(path, f"there are {len(rows)} markers", "Give at least three that are not on one line.")
    _check_unique(rows, "marker")
    places = np.array([[row.number(column) for column in columns] for row in rows])
    check_places(path, places[:, :2].tolist())
    return places[:, :3], places[:, 3:]


def read_truth(path: Path) -> Floats:
    """(rows, 3): time [s], x and y [m], in order of time. Of several devices, the first one's."""
    return next(iter(read_truths(path).values()))


def read_truths(path: Path, name_of: Callable[[str], str] = str, site: Site | None = None) -> dict[str, Floats]:
    """`read_truth` for each device, under `name_of` its cell in the `device` column, or "" where there is none.

    Where the site has floors and the table names them, a fourth column holds their numbers.
    """
    by_device: dict[str, dict[float, tuple[float, ...]]] = {}
    for row in read_table(path, ("time", "x", "y"), ["device", "floor"], max_bytes=_MAX_TRUTH_BYTES):
        device = row.text("device") and name_of(row.text("device"))
        floor = [floor_of(row, site)] if site and site.floors and "floor" in row.cells else []
        place, places = (row.number("x"), row.number("y"), *floor), by_device.setdefault(device, {})
        if "" in by_device and len(by_device) > 1:
            raise row.error("some rows name a device, and others none", "Name the device in every row.")
        if places.setdefault(time_of(row), place) != place:
            raise row.error(
                f"time {row.text('time')} is given twice, with different places",
                "If a spreadsheet rounded the times, format that column as numbers with decimals and save it again.",
            )
    if not by_device:
        raise UserError(path, "the table has no rows", "Add the times and places, or delete the file.")
    check_places(path, [place for places in by_device.values() for place in places.values()])
    return {
        device: np.array([(time_s, *places[time_s]) for time_s in sorted(places)])
        for device, places in by_device.items()
    }


def time_of(row: Row) -> float:
    """The row's time [s] on the captures' clock."""
    if (time_s := row.number("time")) > _MAX_CAPTURE_TIME_S:
        raise row.error(f"time {row.text('time')} looks like milliseconds or finer", "Give times in seconds.")
    return time_s


def floor_of(row: Row, site: Site, usual: str | None = None) -> int:
    """The number of the row's floor, or of the `usual` one where it names none."""
    try:
        return site.floor_number(row.text("floor") or usual)
    except ValueError as error:
        raise row.error(str(error), FLOOR_FIX) from None


def check_one_storey(where: object, points: Iterable[PointRow]) -> None:
    """Refuse points whose heights no hand spans. They would be taken for one floor, and contradict each other."""
    heights_m = [point.z_m for point in points if point.z_m is not None and point.floor is None]
    if heights_m and max(heights_m) - min(heights_m) > _MOST_HEIGHT_SPAN_M:
        cause = f"z runs from {min(heights_m):g} to {max(heights_m):g} m, so the points lie on several floors"
        raise UserError(where, cause, "Give each a [floors.NAME] in site.toml, and name it in a column `floor`.")


def check_places(where: object, places: Sequence[Sequence[float]]) -> None:
    """Refuse (x, y, ...) places that cannot be metres on one floor."""
    try:
        check_metres(places)
    except ValueError as error:
        raise UserError(where, str(error), "Give all coordinates in metres, from one origin.") from None


def _check_spacing(path: Path, xy_m: Floats) -> None:
    """A small survey in centimetres fits the largest floor, but its points are too far apart to be one."""
    if len(xy_m) < _ENOUGH_FOR_A_SPACING or np.ptp(xy_m, axis=0).prod() < 2 * MAX_AREA_M2:
        return
    spacing_m = np.median([np.partition(np.hypot(*(xy_m - xy).T), 1)[1] for xy in xy_m])
    if spacing_m >= _MAX_SPACING_M:
        cause = f"neighbouring points are {spacing_m:.0f} m apart: these look like centimetres, not metres"
        raise UserError(path, cause, "Give all coordinates in metres.")


def _point(row: Row, need_coordinates: bool) -> PointRow:
    placed = need_coordinates or row.text("x") or row.text("y")
    try:
        return PointRow(
            name=folder_name(row.text("point")),
            xy_m=(row.number("x"), row.number("y")) if placed else None,
            z_m=check_height(row.number("z")) if row.text("z") else None,
            device=row.text("device") or None,
            floor=row.text("floor") or None,
        )
    except ValueError as error:
        raise row.error(str(error), "Correct the row. A point's name is also that of its folder.") from None


def _check_unique(rows: list[Row], column: str) -> None:
    first_lines: dict[str, int] = {}
    for row in rows:
        name = row.text(column)
        if name and (first := first_lines.setdefault(match_key(name), row.line)) != row.line:
            raise row.error(f"{column} {name!r} is a duplicate of line {first}", "Rename or delete one of the two.")
