"""The largest site, over one floor and over four, with 200 walkers: python -m benchmarks.crowd --work FOLDER

The sites and their models stay in FOLDER for the next run.
"""

import argparse
import copy
import json
from pathlib import Path

import numpy as np

from benchmarks import live, locator
from benchmarks.sites import Size, make_site
from edge.model.model import Model
from edge.model.state import State
from edge.site import Recording, load_recording
from edge.tracking.events import Position
from edge.tracking.locator import Locator
from edge.tracking.replay import errors_m, replay_events
from tests.commands import run
from trainer.simulate import Scene, Simulation, Transmitter, random_points, walking

SIZES = {
    "usual": Size(frames=30, devices=1, scan_points=0),
    "largest": Size((50, 40), points=2000, receivers=32, frames=6, devices=1, scan_points=0),
    "storeys": Size((25, 20), points=2000, receivers=32, frames=6, devices=1, scan_points=0, floors=4),
}
_WALK_S, _STAIRS_S, _STRETCH_S, _STRETCHES = 200, 5.0, 4.0, 30
_FOUND_M = 1.5


def installed(name: str, work: Path) -> State:
    folder = work / name
    if not (folder / "state/models.json").exists():
        make_site(SIZES[name], folder / "site", work / "surveys")
        run("trainer", "train", folder / "site", "--out", folder / "model")
        run("trainer", "export", folder / "model", "--out", folder / "site.bundle")
        run("edge", "install", folder / "site.bundle", "--state", folder / "state")
    return State(folder / "state")


def roaming(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """From one random place to the next at 1 m/s, through any furniture. At each it changes floors, if it can."""
    elevations_m = sorted(scene.zones_by_elevation)
    storey, rows = rng.integers(len(elevations_m)), []
    for xy_m in rng.permutation(random_points(scene, 400, rng))[:60, :2]:
        time_s = rows[-1][0] + np.linalg.norm(xy_m - rows[-1][1:3]) if rows else 0.0
        rows.append(np.array([time_s, *xy_m, elevations_m[storey]]))
        if others := [each for each in (storey - 1, storey + 1) if 0 <= each < len(elevations_m)]:
            storey = rng.choice(others)
            rows.append(np.array([time_s + _STAIRS_S, *xy_m, elevations_m[storey]]))
    return np.array(rows)


def record(folder: Path, simulation: Simulation, rate_hz: float, seed: int) -> None:
    """`walk` is one long one. In `jumps` the device goes on at another place every few seconds, without a pause."""
    rng = np.random.default_rng(seed)
    simulation.record(folder / "walk", [Transmitter(roaming(simulation.scene, rng), rate_hz=rate_hz)], _WALK_S)
    for _ in range(_STRETCHES):
        first, second, *_ = roaming(simulation.scene, rng)[:: 2 if simulation.scene.floors else 1, 1:]
        path = walking([first, (*second[:2], first[2])])
        simulation.record(folder / "jumps", [Transmitter(path, rate_hz=rate_hz)], _STRETCH_S)


def followed(model: Model, recording: Recording) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each position's time and error, and whether its floor is right."""
    site, truth = model.spec.site, recording.truth
    found = [each for each in replay_events(Locator(model, site), recording) if isinstance(each, Position)]
    time_s = np.array([each.time for each in found])
    floors = truth[truth[:, 0].searchsorted(time_s, "right") - 1, 3] if site.floors else 0
    return time_s, errors_m(found, truth), np.array([site.floor_number(each.floor) for each in found]) == floors


def accuracy(model: Model, folder: Path) -> dict[str, float]:
    walk, jumps = (load_recording(folder / name, model.spec.site) for name in ("walk", "jumps"))
    everything = copy.copy(model)
    everything.is_large = False
    (_, near_m, near_right), (_, all_m, all_right) = followed(model, walk), followed(everything, walk)
    time_s, error_m, right = followed(model, jumps)
    stretch, since_s = np.divmod(time_s - jumps.truth[0, 0], _STRETCH_S)
    found = right & (error_m < _FOUND_M)
    found_s = [since_s[found & (stretch == each)].min(initial=_STRETCH_S) for each in range(1, _STRETCHES)]
    return {
        "error_m": near_m.mean(),
        "error_m_searching_everything": all_m.mean(),
        "right_floor": near_right.mean(),
        "right_floor_searching_everything": all_right.mean(),
        "found_again_s_median": np.median(found_s),
        "found_again_s_most": max(found_s),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sizes", default=",".join(SIZES))
    parser.add_argument("--rate", type=float, default=5.0, help="frames a second of each device")
    parser.add_argument("--seed", type=int, default=0, help="of the walks")
    options = parser.parse_args()
    for name in options.sizes.split(","):
        state, folder = installed(name, options.work), options.work / name / f"walks-{options.rate:g}-{options.seed}"
        if not folder.exists():
            record(folder, SIZES[name].simulation(), options.rate, options.seed)
        figures = accuracy(state.model(), folder) | locator.position_costs(state, SIZES[name].simulation())
        figures |= live.under_load(state.folder, folder / "walk", 200)
        print(json.dumps({"size": name} | {key: round(float(value), 3) for key, value in figures.items()}), flush=True)


if __name__ == "__main__":
    main()
