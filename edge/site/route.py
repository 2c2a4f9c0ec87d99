"""route.csv: the corners of a stroll, as they were tapped."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.arrays import Bools, Floats, Ints
from edge.errors import UserError
from edge.radio.rows import Rows
from edge.site.limits import MAX_CORNERS
from edge.site.points import check_places, floor_of, time_of
from edge.site.settings import Site
from edge.site.tables import Row, as_text, read_table

ROUTE_FILE = "route.csv"


class Tap(NamedTuple):
    """One row. Without a place it is a break, such as a pause: no leg starts or ends there."""

    time_s: float
    xy_m: tuple[float, float] | None
    floor: str | None = None


@dataclass(frozen=True, eq=False)
class Route(Rows):
    """The rows in order of time. `xy_m` (n, 2) is NaN at a break, and `line` is the row's in the file."""

    time_s: Floats
    xy_m: Floats
    floor: Ints
    line: Ints

    @property
    def is_leg(self) -> Bools:
        """(n - 1,) whether the surveyor went straight from each row to the next, and not by a break or the stairs."""
        placed = np.isfinite(self.xy_m[:, 0])
        is_leg: Bools = placed[:-1] & placed[1:] & (np.diff(self.floor) == 0)
        return is_leg


def read_route(path: Path, site: Site, usual_floor: str | None = None) -> Route:
    rows = list(islice(read_table(path, ("time", "x", "y"), ["floor"]), MAX_CORNERS + 1))
    if len(rows) > MAX_CORNERS:
        raise UserError(path, f"the table is past the limit of {MAX_CORNERS} corners", "Split the stroll.")

    def place(row: Row) -> tuple[float, float, int]:
        if not (row.text("x") or row.text("y")):
            return np.nan, np.nan, 0
        return row.number("x"), row.number("y"), floor_of(row, site, usual_floor)

    table = np.array([(time_of(row), *place(row), row.line) for row in rows]).reshape(-1, 5)
    table = table[table[:, 0].argsort(kind="stable")]
    route = Route(table[:, 0], table[:, 1:3], table[:, 3].astype(int), table[:, 4].astype(int))
    check_places(path, [*route.xy_m[np.isfinite(route.xy_m[:, 0])].tolist(), *site.landmarks_m])
    if not route.is_leg.any():
        raise UserError(path, "the route has no leg", "Give at least two corners in a row, on one floor.")
    if 2 * len(np.unique(route.time_s)) <= len(route):
        fix = "If a spreadsheet rounded the times, format that column as numbers with decimals and save it again."
        raise UserError(path, "most corners share their time with another", fix)
    return route


def route_csv(taps: Iterable[Tap]) -> str:
    """The text of a route.csv. It has the column `floor` if a tap names one."""
    taps, text = list(taps), io.StringIO()
    columns = 4 if any(tap.floor for tap in taps) else 3
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("time", "x", "y", "floor")[:columns])
    for time_s, xy_m, floor in taps:
        x, y = (f"{value:.3f}" for value in xy_m) if xy_m else ("", "")
        writer.writerow((f"{time_s:.3f}", x, y, as_text(floor or ""))[:columns])
    return text.getvalue()
