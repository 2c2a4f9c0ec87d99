"""Surveys a simulation as an installer would, and writes the site's folder."""

import logging
import shutil
from collections.abc import Sequence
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

log = logging.getLogger(__name__)

SUPPORT_POINTS = 10
CHECK_POINTS = 40
WALK_S = 25.0
SURVEY_RATE_HZ = 30.0
PLACEMENT_ERROR_M = 0.02
WALL_CLEARANCE_M = 0.3
FURNITURE_CLEARANCE_M = 0.1
DAY_S = 86_400.0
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
    """The points (n, 2) of a square grid that are free in every layout."""
    low, high = np.min(scene.outline_m, axis=0), np.max(scene.outline_m, axis=0)
    steps = (high - low - 2 * WALL_CLEARANCE_M - 0.01) // spacing_m
    axes = [(np.arange(count + 1) - count / 2) * spacing_m for count in steps]
    return _free(scene, np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2) + (low + high) / 2)


def random_points(scene: Scene, count: int, rng: np.random.Generator) -> Floats:
    """Points (count, 2) anywhere on the free floor."""
    low, high = np.min(scene.outline_m, axis=0), np.max(scene.outline_m, axis=0)
    return _free(scene, rng.uniform(low, high, (20 * count, 2)))[:count]


def write_survey(
    folder: Path,
    simulation: Simulation,
    xy_m: Floats,
    frames: int,
    rng: np.random.Generator,
    habits: Sequence[dict[str, Any]] = ({},),
) -> None:
    """Stand at each point (n, 2) for `frames` frames: never exactly on the mark, and facing any way.

    Args:
        habits: changes to the `Transmitter`, for one point after another.
    """
    points = [PointRow(f"p{number:03}", (x, y)) for number, (x, y) in enumerate(xy_m.tolist(), 1)]
    for point, (x, y), habit in zip(points, rng.normal(xy_m, PLACEMENT_ERROR_M), cycle(habits), strict=False):
        device = Transmitter(still((x, y)), rate_hz=SURVEY_RATE_HZ, facing_rad=rng.uniform(0, 2 * np.pi), **habit)
        simulation.record(folder / "captures" / point.name, [device], frames / SURVEY_RATE_HZ, truth=False)
        simulation.elapsed_s += 10
    (folder / POINTS_FILE).write_text(points_csv(points))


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
) -> None:
    """Write site.toml, two rounds, and from a third layout `support`, `check` and `walk`.

    Args:
        out: a new or empty folder. If the writing fails, it is left empty.
        power_cycle: all receivers restart before each of those five.
        replace_router: the second receiver is another unit in the third layout.
        rssi: which routers report one. `some` is all but every third.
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
        if scanned:
            write_scan(out / name, scene, layout, np.random.default_rng([seed, 3, layout]))

    out.mkdir(parents=True, exist_ok=True)
    try:
        survey("rounds/round1", 0, grid, scanned=scan)
        survey("rounds/round2", 1, grid, scanned=scan)
        if replace_router:
            simulation.replace(list(scene.mounts)[:2][-1])
        survey("support", 2, spread(grid, SUPPORT_POINTS), scanned=scan)
        survey("check", 2, check, scanned=False)
        simulation.record(begin("walk", 2), [Transmitter(walking(scene.route_m * 3))], WALK_S)
        # Last, so that a run that was killed leaves nothing that passes for a site.
        (out / SITE_FILE).write_text(site_toml(simulation.site()))
    except BaseException:
        for name in ("rounds", "support", "check", "walk"):
            shutil.rmtree(out / name, ignore_errors=True)
        raise


def _free(scene: Scene, xy_m: Floats) -> Floats:
    free = shapely.contains_xy(shapely.Polygon(scene.outline_m), *xy_m.T)
    for box in scene.structure:
        if box.low_m[2] == 0:
            free &= box.distance_m(xy_m) >= WALL_CLEARANCE_M
    for box in set().union(*scene.layouts):
        free &= box.distance_m(xy_m) >= FURNITURE_CLEARANCE_M
    kept: Floats = xy_m[free].round(3)
    return kept
