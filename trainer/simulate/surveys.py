"""Surveys a simulation as an installer would, and writes the site's folder."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely

from edge.arrays import Floats
from edge.errors import UserError
from edge.site import PointRow, points_csv, site_toml
from edge.site.limits import MAX_POINTS
from edge.site.points import POINTS_FILE
from edge.site.settings import SITE_FILE
from trainer.simulate.floors import spread
from trainer.simulate.scanner import write_scan
from trainer.simulate.scene import Scene
from trainer.simulate.simulation import Simulation
from trainer.simulate.traffic import Transmitter, still, walking
from trainer.simulate.walks import TAP_ERROR_S, DayKind, Stroll, day, lanes, stroll, tour
from trainer.simulate.ways import Ways

log = logging.getLogger(__name__)

SUPPORT_POINTS = 10
CHECK_POINTS = 40
WALK_S = 25.0
SURVEY_RATE_HZ = 30.0
PLACEMENT_ERROR_M = 0.02
WALL_CLEARANCE_M = 0.3
FURNITURE_CLEARANCE_M = 0.1
DAY_S = 86_400.0
DAY_RATE_HZ, DAY_NARROW_SHARE = 10.0, 0.3
# How other people's phones are met, in eight points: two send from two antennas, one lies on a sofa, one alternates.
_OTHER_PHONE = {"antennas": "shifted", "power_dbm": 9}
EVERYDAY_HABITS: Sequence[dict[str, Any]] = (
    {},
    _OTHER_PHONE,
    {},
    {"alternating": True},
    {},
    _OTHER_PHONE,
    {},
    {"height_m": 0.5},
)


def grid_points(scene: Scene, spacing_m: float) -> Floats:
    """The points (n, 2) of a square grid that are free in every layout. With floors, (n, 3) with the elevation."""
    low, high = np.min(scene.outline_m, axis=0), np.max(scene.outline_m, axis=0)
    steps = (high - low - 2 * WALL_CLEARANCE_M - 0.01) // spacing_m
    axes = [(np.arange(count + 1) - count / 2) * spacing_m for count in steps]
    return _free(scene, np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2) + (low + high) / 2)


def random_points(scene: Scene, count: int, rng: np.random.Generator) -> Floats:
    """Points anywhere on the free floor, shaped like those of the grid."""
    low, high = np.min(scene.outline_m, axis=0), np.max(scene.outline_m, axis=0)
    free = _free(scene, rng.uniform(low, high, (20 * count, 2)))
    return (rng.permutation(free) if scene.floors else free)[:count]


def outside_points(scene: Scene, count: int, rng: np.random.Generator) -> Floats:
    """Points (count, 2) on the ground, from 1 to 7 m beyond the walls."""
    low, high = np.min(scene.outline_m, axis=0), np.max(scene.outline_m, axis=0)
    xy_m = rng.uniform(low - 7, high + 7, (20 * count, 2))
    beyond_m = shapely.distance(shapely.Polygon(scene.outline_m), shapely.points(xy_m))
    kept: Floats = xy_m[(beyond_m >= 1) & (beyond_m <= 7)][:count].round(3)
    return kept


def write_survey(
    folder: Path,
    simulation: Simulation,
    xy_m: Floats,
    frames: int,
    rng: np.random.Generator,
    habits: Sequence[dict[str, Any]] = ({},),
) -> None:
    """Stand at each point (n, 2 or 3) for `frames` frames: never exactly on the mark, and facing any way.

    Args:
        habits: changes to the `Transmitter`, for one point after another.
    """
    points = []
    elevations_m = xy_m[:, 2] if xy_m.shape[1] > 2 else np.zeros(len(xy_m))
    stood_m = np.column_stack([rng.normal(xy_m[:, :2], PLACEMENT_ERROR_M), elevations_m])
    for number, (mark, (x, y, elevation_m), habit) in enumerate(zip(xy_m.tolist(), stood_m, cycle(habits)), 1):
        point = PointRow(f"p{number:03}", (mark[0], mark[1]), floor=simulation.scene.floor_at(elevation_m))
        points.append(point)
        device = Transmitter(
            still((x, y, elevation_m)), rate_hz=SURVEY_RATE_HZ, facing_rad=rng.uniform(0, 2 * np.pi), **habit
        )
        simulation.record(folder / "captures" / point.name, [device], frames / SURVEY_RATE_HZ, truth=False)
        simulation.elapsed_s += 10
    (folder / POINTS_FILE).write_text(points_csv(points))


def write_stroll(
    folder: Path,
    simulation: Simulation,
    rng: np.random.Generator,
    corners_m: Floats | None = None,
    *,
    tap_error_s: float = TAP_ERROR_S,
    breaks: int = 0,
    **habit: Any,
) -> Stroll:
    """Record a stroll along the corners, or else the scene's `lanes`. `habit` changes the `Transmitter`."""
    corners_m = lanes(simulation.scene) if corners_m is None else corners_m
    walked, start_s = stroll(corners_m, rng, tap_error_s=tap_error_s, breaks=breaks), simulation.elapsed_s
    phone = replace(Transmitter(walked.path, rate_hz=SURVEY_RATE_HZ), **habit)
    simulation.record(folder, [phone], walked.path[-1, 0])
    simulation.write_places(folder / "route.csv", walked.taps + np.array([start_s, 0, 0, 0]))
    return walked


def write_day(
    folder: Path,
    simulation: Simulation,
    rng: np.random.Generator,
    duration_s: float = 600.0,
    kind: DayKind = "even",
    **habit: Any,
) -> None:
    """Record a phone that is carried about, or lies on a table. `habit` changes the `Transmitter`."""
    phone = Transmitter(
        day(simulation.scene, duration_s, rng, kind), rate_hz=DAY_RATE_HZ, narrow_share=DAY_NARROW_SHARE
    )
    if kind == "still":
        phone = replace(phone, held=False, height_m=0.75)
    simulation.record(folder, [replace(phone, **habit)], duration_s)


def write_site(
    out: Path,
    simulation: Simulation,
    *,
    seed: int = 0,
    frames: int = 30,
    spacing_m: float = 0.6,
    power_cycle: bool = False,
    replace_router: bool = False,
    scan: bool = True,
    rssi: Literal["all", "some", "none"] = "some",
    surveyed_by: Literal["points", "stroll", "day"] = "points",
    lane_m: float = 1.0,
    day_kind: DayKind | None = None,
    day_s: float = 600.0,
) -> None:
    """Write site.toml, two rounds, and from a third layout `support`, `check` and `walk`. A house also gets `outside`.

    Args:
        out: a new or empty folder. If the writing fails, it is left empty.
        power_cycle: all receivers restart before each of those five.
        replace_router: the second receiver is another unit in the third layout.
        rssi: which routers report one. `some` is all but every third.
        surveyed_by: a stroll or a day takes the place of the two rounds, and is of the third layout.
        day_kind: of that day. Beside another survey it adds the folder `day`.
    """
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(out, "this exists already, and is not an empty folder", "Name a new folder.")
    scene, rng = simulation.scene, np.random.default_rng([seed, 2])
    grid = grid_points(scene, spacing_m)
    if not SUPPORT_POINTS <= len(grid) <= MAX_POINTS:
        cause = f"{spacing_m:g} m gives {len(grid)} points, and a round needs {SUPPORT_POINTS} to {MAX_POINTS}"
        raise UserError("--spacing", cause, "Choose a spacing nearer to 0.6.")
    check = random_points(scene, CHECK_POINTS, rng)

    def begin(name: str, layout: int) -> Path:
        log.info("Simulating %s", name)
        simulation.elapsed_s += DAY_S if layout != simulation.layout else 60
        simulation.layout = layout
        for number, radio in enumerate(simulation.radios.values(), 1):
            has_one = rssi == "all" or (rssi == "some" and number % 3 > 0)
            radio.reports_rssi = has_one or radio.kind == "pi"
        if power_cycle:
            simulation.restart()
        return out / name

    def survey(name: str, layout: int, xy_m: Floats, *, scanned: bool) -> None:
        write_survey(begin(name, layout), simulation, xy_m, frames, rng, EVERYDAY_HABITS if name == "check" else ({},))
        if scanned and not scene.floors:
            write_scan(out / name, scene, layout, np.random.default_rng([seed, 3, layout]))

    out.mkdir(parents=True, exist_ok=True)
    try:
        if surveyed_by == "stroll":
            write_stroll(begin("rounds/stroll", 2), simulation, rng, lanes(scene, lane_m))
        elif surveyed_by == "day":
            write_day(begin("rounds/day", 2), simulation, rng, day_s, day_kind or "even")
        else:
            survey("rounds/round1", 0, grid, scanned=scan)
            survey("rounds/round2", 1, grid, scanned=scan)
        if replace_router:
            simulation.replace(list(scene.mounts)[:2][-1])
        survey("support", 2, spread(grid, SUPPORT_POINTS), scanned=scan and surveyed_by == "points")
        survey("check", 2, check, scanned=False)
        if scene.floors:
            path = tour(scene, rng)
            simulation.record(begin("walk", 2), [Transmitter(path)], path[-1, 0])
            survey("outside", 2, outside_points(scene, CHECK_POINTS, rng), scanned=False)
        else:
            simulation.record(begin("walk", 2), [Transmitter(walking(scene.route_m * 3))], WALK_S)
        if day_kind and surveyed_by != "day":
            write_day(begin("day", 2), simulation, rng, day_s, day_kind)
        # Last, so that a run that was killed leaves nothing that passes for a site.
        (out / SITE_FILE).write_text(site_toml(simulation.site()))
    except BaseException:
        for name in ("rounds", "support", "check", "walk", "outside", "day"):
            shutil.rmtree(out / name, ignore_errors=True)
        raise


def _free(scene: Scene, xy_m: Floats) -> Floats:
    if scene.floors:
        return np.vstack(
            [
                np.insert(xy_m[shapely.contains_xy(floor.area, *xy_m.T)].round(3), 2, elevation_m, axis=1)
                for elevation_m, floor in Ways(scene).floors.items()
            ]
        )
    free = shapely.contains_xy(shapely.Polygon(scene.outline_m), *xy_m.T)
    for box in scene.structure:
        if box.low_m[2] == 0:
            free &= box.distance_m(xy_m) >= WALL_CLEARANCE_M
    for box in set().union(*scene.layouts):
        free &= box.distance_m(xy_m) >= FURNITURE_CLEARANCE_M
    kept: Floats = xy_m[free].round(3)
    return kept
