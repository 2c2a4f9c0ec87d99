"""The default recipe's error on every site, through the installed commands. See docs/accuracy.md.

    python -m benchmarks.accuracy --work FOLDER                 the project's own simulator
    python -m benchmarks.accuracy --work FOLDER --data SITES    the real and ray-traced sites, which are not shipped

Sites and results stay in FOLDER, so that an interrupted run goes on; delete FOLDER/runs to measure again.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.site import load_site, read_points, read_truth
from edge.tracking.events import Position
from edge.tracking.replay import errors_m
from edge.tracking.zones import Zones


@dataclass(frozen=True)
class Row:
    """Measured sites are "split" at a count or have a "revisit". "render" is a traced room, and "simulate" our own."""

    source: str
    arguments: tuple[str, ...]
    target_m: float | None = None

    @property
    def name(self) -> str:
        return "-".join(argument.lstrip("-") for argument in self.arguments if argument != "--layout")

    @property
    def seeds(self) -> int:
        return {"split": 5, "revisit": 1}.get(self.source, 3)


DATA_ROWS = (
    Row("split", ("router-room", "30"), 0.42),
    Row("split", ("router-room", "10"), 0.68),
    Row("revisit", ("router-days",), 0.65),
    Row("split", ("phone-lab", "67"), 0.42),
    Row("split", ("phone-lab", "10"), 0.72),
    Row("render", ("lab",), 0.10),
    Row("render", ("office",), 0.22),
    Row("render", ("blocked",), 0.72),
    Row("render", ("hall",), 0.70),
    Row("render", ("office", "--replace-router"), 0.26),
    Row("render", ("office", "--power-cycle"), 0.26),
    Row("render", ("office", "--radio", "pi"), 1.00),
    Row("render", ("office", "--no-rssi"), 0.30),
    Row("render", ("hall", "--no-rssi"), 1.25),
    Row("render", ("office", "--other-phone"), 0.27),
    Row("render", ("office", "--narrow"), 0.38),
    Row("render", ("office", "--narrow", "--other-phone"), 0.52),
)
OWN_ROWS = tuple(
    Row("simulate", ("--layout", *arguments.split()))
    for arguments in ("room", "room --radio mixed", "flat", "flat --radio pi")
)


def command(name: str, *arguments: object) -> str:
    """Standard output of an installed command, on one thread."""
    line = [str(Path(sys.executable).with_name(name)), *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    if result.returncode:
        raise RuntimeError(f"{' '.join(line)}\n{result.stderr}")
    return result.stdout


def make_site(row: Row, seed: int, work: Path, data: Path | None) -> Path:
    site = work / f"{row.name}-{seed}"
    if not (site / "site.toml").exists():
        shutil.rmtree(site, ignore_errors=True)
        if data is None:
            command("trainer", "simulate", site, *row.arguments, "--seed", seed)
        elif row.source == "revisit":
            shutil.copytree(data / row.arguments[0], site)
        elif row.source == "split":
            command("python", "-B", data / "split.py", data / row.arguments[0], site, row.arguments[1], seed)
        else:
            command("python", "-B", data / "render.py", row.arguments[0], site, *row.arguments[1:], "--seed", seed)
    return site


def measure(row: Row, site: Path, run: Path) -> dict[str, list[float]]:
    """Train, export, install, adapt, locate and replay. Every value is a list, to be pooled over seeds."""
    if (run / "result.json").exists():
        return dict(json.loads((run / "result.json").read_text()))
    shutil.rmtree(run, ignore_errors=True)
    state, changed = ("--state", run / "state"), row.source in ("render", "simulate")
    scan = site / ("rounds/round3" if row.source == "render" else "support")
    started_s = time.monotonic()
    command("trainer", "train", site, "--out", run / "model", *(("--rounds", "round1,round2") if changed else ()))
    result = {"train_s": [time.monotonic() - started_s]}
    command("trainer", "export", run / "model", "--out", run / "site.bundle", *(("--scan", scan) if changed else ()))
    command("edge", "install", run / "site.bundle", *state)

    def locate() -> list[dict[str, float]]:
        return [json.loads(line) for line in command("edge", "locate", site / "check", "--json", *state).splitlines()]

    located = locate()
    if changed:
        result["unadapted_m"], started_s = [each["error_m"] for each in located], time.monotonic()
        command("edge", "adapt", site / "support", *state)
        result["adapt_s"], located = [time.monotonic() - started_s], locate()
        lines = command("edge", "run", "--replay", site / "walk", "--speed", 0, "--json", *state).splitlines()
        walk = [Position(**json.loads(line)) for line in lines]
        result["walk_m"] = errors_m(walk, read_truth(site / "walk/truth.csv")).tolist()
        result["walk_held"] = [error_m <= each.accuracy_m for error_m, each in zip(result["walk_m"], walk, strict=True)]
        result["rate_hz"] = [(len(walk) - 1) / (walk[-1].time - walk[0].time)]
    result["error_m"] = [each["error_m"] for each in located]
    result["held"] = [each["error_m"] <= each["accuracy_m"] for each in located]
    result["outside"] = [each["quality"] == "outside" for each in located]
    if zones := load_site(site).zones:
        true_m = {point.name: point.xy_m for point in read_points(site / "check/points.csv")}
        true_zones = Zones(zones).at(np.array([true_m[each["point"]] for each in located]))
        result["zone"] = [each["zone"] == zone for each, zone in zip(located, true_zones, strict=True)]
    (run / "result.json").write_text(json.dumps(result))
    return result


COLUMNS = {
    "error_m": ("Error [m]", "{:.3f}"),
    "unadapted_m": ("Unadapted [m]", "{:.3f}"),
    "held": ("Within radius", "{:.0%}"),
    "outside": ("Outside", "{:.1%}"),
    "zone": ("Right zone", "{:.1%}"),
    "walk_m": ("Walk [m]", "{:.2f}"),
    "walk_held": ("Walk within radius", "{:.0%}"),
    "rate_hz": ("Positions/s", "{:.1f}"),
    "train_s": ("Train [s]", "{:.0f}"),
    "adapt_s": ("Adapt [s]", "{:.1f}"),
}


def table_line(row: Row, results: Sequence[dict[str, list[float]]]) -> str:
    cells = [
        form.format(np.mean(np.hstack([each[key] for each in results]))) if key in results[0] else ""
        for key, (_, form) in COLUMNS.items()
    ]
    return f"| {row.name} | {row.target_m or ''} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="the folder with render.py, split.py and the measured sites")
    parser.add_argument("--rows", help="only these, separated by commas")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, help="how many; by default 5 of a measured site and 3 of others")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    rows = DATA_ROWS if options.data else OWN_ROWS

    def one(row: Row, seed: int) -> dict[str, list[float]]:
        site = make_site(row, seed, options.work, options.data)
        return measure(row, site, options.work / "runs" / site.name)

    print(f"| Site | Target [m] | {' | '.join(title for title, _ in COLUMNS.values())} |")
    print("| --- " * (2 + len(COLUMNS)) + "|")
    with ThreadPoolExecutor(options.jobs) as pool:
        started = {
            row: [pool.submit(one, row, options.first_seed + seed) for seed in range(options.seeds or row.seeds)]
            for row in rows
            if not options.rows or row.name in options.rows.split(",")
        }
        for row, runs in started.items():
            print(table_line(row, [run.result() for run in runs]), flush=True)


if __name__ == "__main__":
    main()
