"""The time and the memory of learning from strolls and days, on simulated rooms. See docs/speed.md.

python -m benchmarks.learning --work FOLDER [--sizes usual]
"""

import argparse
import shutil
from pathlib import Path

import numpy as np

from benchmarks.scale import timed
from benchmarks.tables import markdown
from edge import api
from edge.site import site_toml
from trainer.simulate import Simulation, lanes, random_points, room, write_day, write_stroll, write_survey

# The room's size, its receivers, how often its lanes are walked, and the day's length.
SIZES = {"usual": ((12.5, 8.0), 3, 1, 600), "hour": ((12.5, 8.0), 3, 13, 3600), "large": ((40.0, 25.0), 6, 1, 600)}


def simulated(folder: Path, size_m: tuple[float, float], receivers: int, laps: int, day_s: float) -> None:
    if (folder / "site.toml").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    simulation, rng = Simulation(room(7, size_m=size_m, receivers=receivers), seed=7), np.random.default_rng(7)
    write_stroll(folder / "stroll", simulation, rng, np.tile(lanes(simulation.scene), (laps, 1)))
    write_day(folder / "day", simulation, rng, day_s)
    write_survey(folder / "check", simulation, random_points(simulation.scene, 40, rng), 12, rng)
    (folder / "site.toml").write_text(site_toml(simulation.site()))


def box_with(site: Path, round_name: str) -> Path:
    shutil.rmtree(state := site / f"box-{round_name}", ignore_errors=True)
    (state / "rounds").mkdir(parents=True)
    (state / "rounds" / round_name).symlink_to((site / round_name).absolute())
    shutil.copy(site / "site.toml", state)
    return state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="keeps the simulated sites for the next run")
    parser.add_argument("--sizes", default=",".join(SIZES))
    options = parser.parse_args()
    table = [["Size", "Job", "Recording [min]", "Time [s]", "Memory [MB]", "Error [m]"]]
    for name in options.sizes.split(","):
        simulated(site := options.work / name, *SIZES[name])
        strolled = box_with(site, "stroll")
        jobs = [("stroll", strolled, ["train"]), ("day", strolled, ["adapt", site / "day"])]
        jobs += [] if name == "large" else [("day", box_with(site, "day"), ["train"])]
        for recording, state, arguments in jobs:
            cost = timed("edge", *arguments, "--state", state)
            minutes = np.ptp(np.loadtxt(site / recording / "truth.csv", delimiter=",", skiprows=1)[:, 0]) / 60
            error_m = np.mean([each.error_m for each in api.locate(site / "check", state)])
            figures = f"{minutes:.0f}", f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}", f"{error_m:.2f}"
            table.append([name, f"`edge {arguments[0]}` on a {recording}", *figures])
    print(markdown(table), end="")


if __name__ == "__main__":
    main()
