"""Times every command on simulated sites of growing size, with its peak memory.

    python -m benchmarks.scale --work FOLDER [--sizes usual,frames,area,largest]

`largest` is the design's limit: 2,000 points, 32 receivers and 2,000 m². It needs 12 GB of disk.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.model.state import State
from edge.site import site_toml
from trainer.simulate import Simulation, Transmitter, grid_points, random_points, room, walking, write_survey


@dataclass(frozen=True)
class Size:
    floor_m: tuple[float, float]
    points: int
    receivers: int
    frames: int


SIZES = {
    "usual": Size((12, 8.4), 90, 3, 100),
    "frames": Size((12, 8.4), 90, 3, 1000),
    "area": Size((38, 26.5), 90, 3, 100),
    "largest": Size((50, 40), 2000, 32, 30),
}


def make_site(size: Size, site: Path) -> None:
    if (site / "site.toml").exists():
        return
    shutil.rmtree(site, ignore_errors=True)
    scene, rng = room(7, size_m=size.floor_m, receivers=size.receivers), np.random.default_rng(7)
    simulation = Simulation(scene, seed=7)
    grid_m = grid_points(scene, 0.85 * np.sqrt(np.prod(size.floor_m) / size.points))
    write_survey(site / "rounds/round1", simulation, rng.permutation(grid_m)[: size.points], size.frames, rng)
    for name, count in (("support", 10), ("check", 40)):
        write_survey(site / name, simulation, random_points(scene, count, rng), size.frames, rng)
    simulation.record(site / "walk", [Transmitter(walking(scene.route_m))], 10)
    (site / "site.toml").write_text(site_toml(simulation.site()))


def timed(name: str, *arguments: object) -> tuple[float, float, float]:
    """A command's wall time [s], CPU time [s] and peak memory [MB]."""
    started_s = time.monotonic()
    process = subprocess.Popen([Path(sys.executable).with_name(name), *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{name} {arguments[0]} failed")
    return time.monotonic() - started_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def position_ms(state: State) -> float:
    """From one fingerprint, heard by every receiver, to its position."""
    model, spent_s = state.model(), []
    features = np.full((1, *model.usable.shape, model.extractor.size), 0.1, np.float32)
    for _ in range(21):
        started_s = time.process_time()
        model.estimate(model.weigh(features))
        spent_s.append(time.process_time() - started_s)
    return 1e3 * float(np.median(spent_s))


def measure(size: Size, folder: Path) -> dict[str, str]:
    site, bundle, state = folder / "site", folder / "site.bundle", ("--state", folder / "state")
    make_site(size, site)
    shutil.rmtree(folder / "state", ignore_errors=True)
    commands = {
        "trainer train": (site, "--out", folder / "model"),
        "trainer export": (folder / "model", "--out", bundle),
        "edge install": (bundle, *state),
        "edge adapt": (site / "support", *state),
        "edge locate": (site / "check", "--json", *state),
        "edge run": ("--replay", site / "walk", "--speed", 0, *state),
    }
    figures = {
        name: "{:.1f} s ({:.1f} CPU), {:.0f} MB".format(*timed(*name.split(), *rest)) for name, rest in commands.items()
    }
    return figures | {"one position": f"{position_ms(State(folder / 'state')):.1f} ms"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sizes", default="usual,frames,area")
    options = parser.parse_args()
    for name in options.sizes.split(","):
        for label, figure in measure(SIZES[name], options.work / name).items():
            print(f"| {name} | {label} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
