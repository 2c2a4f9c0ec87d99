"""Twenty simulated days in a strolled room, each learning from the last. See docs/accuracy.md.

python -m benchmarks.daily --work FOLDER
"""

import argparse
import shutil
from pathlib import Path

import numpy as np

from benchmarks.tables import markdown
from benchmarks.walks import install_trained
from edge import api
from edge.errors import UserError
from trainer.simulate import Simulation, random_points, room, write_day, write_site, write_survey

DAYS, DAY_S, CHECK_POINTS = 20, 400, 120
# The kind of each day, and whether a receiver is turned before the first.
SCENARIOS = {
    "unchanged": (("even", "desk", "closed-room"), False),
    "a receiver turned by 20 degrees": (("even", "desk", "closed-room"), True),
    "a phone that lies still, four days in five": (("even", "still", "still", "still", "still"), False),
}


def errors_by_day(work: Path, seed: int, kinds: tuple[str, ...], turned: bool) -> tuple[list[float], int]:
    """Before the first day and after each, and how many models were activated."""
    simulation, rng, state = Simulation(room(seed), seed=seed), np.random.default_rng(seed), work / "run/state"
    write_site(work / "site", simulation, seed=seed, frames=5, surveyed_by="stroll")
    (work / "site/rounds/stroll").rename(work / "site/stroll")
    install_trained(work / "site", "stroll", work / "run")
    if turned:
        simulation.remount("ap2", turn_rad=np.radians(20))
    write_survey(work / "check", simulation, random_points(simulation.scene, CHECK_POINTS, rng), 12, rng)

    def error_m() -> float:
        return float(np.mean([each.error_m for each in api.locate(work / "check", state)]))

    errors_m, activated = [error_m()], 0
    for number in range(DAYS):
        write_day(work / "day", simulation, rng, DAY_S, kinds[number % len(kinds)])
        try:
            learned = api.adapt(work / "day", state).better
        except UserError:  # too little movement
            learned = False
        errors_m.append(error_m() if learned else errors_m[-1])
        activated += learned
        shutil.rmtree(work / "day")
    return errors_m, activated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    table = [["Days", "Before [m]", "Worst [m]", "After [m]", "Activated"]]
    for name, scenario in SCENARIOS.items():
        shutil.rmtree(work := options.work / "daily", ignore_errors=True)
        errors_m, activated = errors_by_day(work, options.seed, *scenario)
        table.append([name, *(f"{each:.3f}" for each in (errors_m[0], max(errors_m), errors_m[-1])), str(activated)])
        print(name, *(f"{each:.3f}" for each in errors_m), flush=True)
    print(markdown(table), end="")


if __name__ == "__main__":
    main()
