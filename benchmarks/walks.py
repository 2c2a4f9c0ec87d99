"""The error from a stroll, from a day alone, and after learning from a day, through the installed commands.

    python -m benchmarks.walks --work FOLDER                 the project's own simulator
    python -m benchmarks.walks --work FOLDER --data SITES    the ray-traced sites, which are not shipped

Results stay in FOLDER, so that an interrupted run goes on. See docs/accuracy.md.
"""

import argparse
import json
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy import command
from benchmarks.tables import markdown
from edge.site import Site, load_site, load_survey
from edge.site.points import read_truths
from edge.tracking.events import Position
from edge.tracking.replay import errors_m
from edge.tracking.zones import Zones
from trainer.simulate import Simulation, flat, house, room, write_site, write_stroll

CASES = ("stroll", "stroll-before", "adapted", "day")
TRACED = ("lab", "office", "blocked", "hall", "house")
OWN = {"room": room, "flat": flat, "house": house}


def simulate(name: str, seed: int, folder: Path) -> None:
    """The folders of a traced site, by our own simulator. After the name may come the kind of its day."""
    layout, _, kind = name.partition(" ")
    simulation = Simulation(OWN[layout](seed), seed=seed)
    write_site(folder, simulation, seed=seed, surveyed_by="stroll", day_kind=kind or "even")
    (folder / "rounds/stroll").rename(folder / "stroll")
    simulation.layout = 0
    write_stroll(folder / "stroll-before", simulation, np.random.default_rng(seed))


def measure(site: Path, run: Path, cases: list[str]) -> dict[str, dict[str, list[float]]]:
    results = {}
    for case in cases:
        state, started_s = ("--state", run / case.replace("adapted", "stroll-before") / "state"), time.monotonic()
        try:
            if case == "adapted":
                found = {
                    "activated": [json.loads(command("edge", "adapt", site / "day", "--json", *state))["activated"]]
                }
            else:
                found = {"held_out_m": [install_trained(site, case, run / case)]}
        except RuntimeError as error:
            print(f"{site.name}, {case}: {str(error).rpartition('error: ')[2].splitlines()[0]}")
            results[case] = {"refused": [1]}
            continue
        results[case] = found | {"time_s": [time.monotonic() - started_s], "refused": [0]} | located(site, state)
    return results


def install_trained(site: Path, round_name: str, run: Path) -> float:
    """Returns the held-out error."""
    (run / "rounds").mkdir(parents=True)
    (run / "rounds" / round_name).symlink_to((site / round_name).absolute())
    shutil.copy(site / "site.toml", run)
    command("trainer", "train", run, "--out", run / "model")
    command("trainer", "export", run / "model", "--out", run / "site.bundle")
    command("edge", "install", run / "site.bundle", "--state", run / "state")
    return float(json.loads((run / "model/metrics.json").read_text())["held_out_error_m"])


def located(folder: Path, state: tuple[object, ...]) -> dict[str, list[float]]:
    lines = _answers("locate", folder / "check", *state)
    points = load_survey(folder / "check", site := load_site(folder)).points
    found = {
        "error_m": [each["error_m"] for each in lines],
        "held": [each["error_m"] <= each["accuracy_m"] for each in lines],
    }
    if site.floors:
        zones = Zones(site.zones).at(np.array([point.xy_m for point in points]), [point.floor for point in points])
        found["floor"] = [each["floor"] == point.floor for each, point in zip(lines, points, strict=True)]
        found["zone"] = [each["zone"] == zone for each, zone in zip(lines, zones, strict=True)]
        found["called_outside"] = [each["quality"] == "outside" for each in lines]
        found["let_in"] = [each["zone"] is not None for each in _answers("locate", folder / "outside", *state)]
        found |= walked(folder / "walk", site, state)
    return found


def walked(walk: Path, site: Site, state: tuple[object, ...]) -> dict[str, list[float]]:
    """The errors, each delay until the floor is right after it has changed, and the changes that are too many."""
    [truth] = read_truths(walk / "truth.csv", site=site).values()
    positions = [Position(**each) for each in _answers("run", "--replay", walk, "--speed", 0, *state)]
    time_s, floors = np.array([(each.time, site.floor_number(each.floor)) for each in positions]).T
    changes = truth[1:][np.diff(truth[:, 3]) != 0]
    return {
        "walk_m": errors_m(positions, truth).tolist(),
        "floor_late_s": [time_s[(time_s >= at_s) & (floors == to)].min() - at_s for at_s, *_, to in changes],
        "flips": [int(np.count_nonzero(np.diff(floors))) - len(changes)],
    }


def _answers(*arguments: object) -> list[dict[str, Any]]:
    return [json.loads(line) for line in command("edge", *arguments, "--json").splitlines()]


COLUMNS = {
    "error_m": ("Error [m]", "{:.3f}"),
    "held_out_m": ("Held out [m]", "{:.2f}"),
    "held": ("Within radius", "{:.0%}"),
    "floor": ("Right floor", "{:.1%}"),
    "zone": ("Right zone", "{:.1%}"),
    "called_outside": ("Inside: `outside`", "{:.1%}"),
    "let_in": ("Beyond: a zone", "{:.1%}"),
    "walk_m": ("Walk [m]", "{:.2f}"),
    "floor_late_s": ("Floor late [s]", "{:.1f}"),
    "flips": ("False changes of floor", "{:.1f}"),
    "activated": ("Activated", "{:.0%}"),
    "refused": ("Refused", "{:.0%}"),
    "time_s": ("Time [s]", "{:.0f}"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="the folder with render_walks.py")
    parser.add_argument("--sites", help="separated by commas, such as 'office --other-phone' or 'flat desk'")
    parser.add_argument("--cases", default=",".join(CASES))
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    table, cases = [["Site", "Learned from", *(title for title, _ in COLUMNS.values())]], options.cases.split(",")
    for name in options.sites.split(",") if options.sites else TRACED if options.data else OWN:
        results = []
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            site = options.work / f"{name.replace(' ', '')}-{seed}"
            if not (saved := site.with_suffix(".json")).exists():
                shutil.rmtree(site, ignore_errors=True)
                if options.data:
                    room_name, *more = name.split()
                    command("python", "-B", options.data / "render_walks.py", room_name, site, *more, "--seed", seed)
                else:
                    simulate(name, seed, site)
                saved.write_text(json.dumps(measure(site, site / "runs", cases)))
                shutil.rmtree(site)  # its captures take up to 2 GB
            results.append(json.loads(saved.read_text()))
        for case in cases:
            pooled = {key: [value for each in results for value in each[case].get(key, ())] for key in COLUMNS}
            table.append(
                [
                    name,
                    case,
                    *(form.format(np.mean(pooled[key])) if pooled[key] else "" for key, (_, form) in COLUMNS.items()),
                ]
            )
    print(markdown(table), end="")


if __name__ == "__main__":
    main()
