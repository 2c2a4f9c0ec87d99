"""Times every command on simulated sites of growing size, with its peak memory.

    python -m benchmarks.scale --work FOLDER [--sizes usual,frames,largest]

`benchmarks.speed` runs most sizes, and compares them. The sites stay in FOLDER for the next run.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.locator import position_costs
from benchmarks.sites import Size, make_site
from benchmarks.tables import markdown
from edge.model.state import State
from tests.commands import command_line

TENFOLD = {
    "frames": Size(frames=10_000),
    "devices": Size(devices=50),
    "scan": Size(scan_points=50_000_000),
    "area": Size(floor_m=(38, 26.5)),
}
SIZES = {
    "usual": Size(),
    **TENFOLD,
    "limits": Size((50, 40), devices=200, scan_points=100_000_000),
    "largest": Size((50, 40), points=2000, receivers=32, frames=30),
}
# These fill tens of gigabytes each, so they run only when named.
BY_NAME = {**SIZES, "points": Size(points=2000), "receivers": Size(receivers=32)}
_REPEATED_BELOW_S = 30
# Linux counts a parent's memory in its child's peak, so a small process starts each command.
_STARTER = """
import os, subprocess, sys, time
started_s = time.monotonic()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(status, time.monotonic() - started_s, usage.ru_maxrss * 1024 / 1e6)
"""


class Cost(NamedTuple):
    """Of one command: wall time, peak memory, and the lines that it printed."""

    seconds: float
    peak_mb: float
    lines: list[str]

    def __str__(self) -> str:
        return f"{self.seconds:.{1 if self.seconds < 10 else 0}f} s, {self.peak_mb:.0f} MB"


class Measured(NamedTuple):
    """Of one size. `error_m` is the mean at the check points, to show that the work was done."""

    commands: dict[str, Cost]
    position_ms: float
    error_m: float


def timed(name: str, *arguments: object, typed: str = "") -> Cost:
    line = [sys.executable, "-S", "-c", _STARTER, *command_line(name, *arguments)]
    ran = subprocess.run(line, input=typed, capture_output=True, text=True, check=True)
    *lines, last = ran.stdout.splitlines()
    status, seconds, peak_mb = map(float, last.split())
    if status:
        raise SystemExit(f"{name} {arguments[0]} failed:\n{ran.stderr}")
    return Cost(seconds, peak_mb, lines)


def measure(name: str, work: Path) -> Measured:
    """Leaves the adapted model in work/NAME/state."""
    size, folder = BY_NAME[name], work / name
    site, bundle, state = folder / "site", folder / "site.bundle", ("--state", folder / "state")
    make_site(size, site, work / "surveys")
    shutil.rmtree(folder / "state", ignore_errors=True)
    scratch, archive = folder / "scratch", folder / "site.zip"
    round1, support = site / "rounds/round1", site / "support"
    commands = {
        "edge inspect": (round1 / "captures/p001/ap1.pcap",),
        "edge init": (scratch, "--captures", support / "captures", "--points", support / "points.csv"),
        "trainer scan": (round1 / "scan.ply",),
        "trainer train": (site, "--out", folder / "model"),
        "trainer export": (folder / "model", "--out", bundle, "--scan", round1),
        "trainer evaluate": (site, "--out", scratch, "--folds", 2),
        "edge install": (bundle, *state),
        "edge adapt": (support, *state),
        "edge locate": (site / "check", "--json", *state),
        "edge locate --report": (scratch, site / "walk", *state),
        "edge run": ("--replay", site / "walk", "--speed", 0, *state),
        "edge rollback": ("--state", scratch),
        "edge backup": (archive, *state),
        "edge restore": (archive, "--state", scratch),
    }

    def once(command: str) -> Cost:
        shutil.rmtree(scratch, ignore_errors=True)
        if command == "edge rollback":
            shutil.copytree(folder / "state", scratch)
        if command == "edge backup":
            archive.unlink(missing_ok=True)
            if not (folder / "state/rounds").exists():
                shutil.copytree(site / "rounds", folder / "state/rounds", copy_function=os.link)
        return timed(*command.split(), *commands[command])

    costs = {}
    for command in commands:
        # Small inputs are always in the page cache, so large ones get the chance to be.
        cost = once(command)
        costs[command] = min(cost, once(command)) if cost.seconds < _REPEATED_BELOW_S else cost
        print(f"{name}: {command}: {costs[command]}", file=sys.stderr)
    for each in scratch, folder / "state/rounds":
        shutil.rmtree(each)
    archive.unlink()
    errors_m = [json.loads(line)["error_m"] for line in costs["edge locate"].lines]
    position_ms = position_costs(State(folder / "state"), size.simulation())["position_ms_median"]
    return Measured(costs, position_ms, float(np.mean(errors_m)))


def table(sizes: dict[str, Measured]) -> str:
    """In Markdown, with a column for each size."""
    columns = list(sizes.values())
    rows = [["", *sizes]]
    rows += [[f"`{name}`", *(str(each.commands[name]) for each in columns)] for name in columns[0].commands]
    rows.append(["One position", *(f"{each.position_ms:.1f} ms" for each in columns)])
    rows.append(["Mean error", *(f"{each.error_m:.2f} m" for each in columns)])
    return markdown(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sizes", default="usual,frames,area", help=f"of {', '.join(BY_NAME)}")
    options = parser.parse_args()
    print(table({name: measure(name, options.work) for name in options.sizes.split(",")}))
