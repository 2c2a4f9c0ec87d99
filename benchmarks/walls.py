"""Who gets a zone, inside the walls and beyond them, on the project's own simulator.

    python -m benchmarks.walls [SEED ...]

Each seed gives a room and a flat, which are surveyed, trained and adapted as by default. A device stands at each place
for a second, unknown to the locator. Beyond the walls, it counts as given a zone if any of its positions has one.
"""

import sys
import tempfile
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from edge.calibration.adaptation import adapt_model
from edge.calibration.surveys import read_session
from edge.model.model import Model
from edge.site import load_survey
from tests.stage import Stage, places_beyond_the_walls
from trainer.deploy import deploy
from trainer.recipes import RECIPES, recipe_settings
from trainer.rounds import read_site
from trainer.simulate import Simulation, flat, random_points, room, write_site
from trainer.simulate.surveys import EVERYDAY_HABITS

PLACES = 96
HEARD_BY = {"3": [()], "2": [("ap1",), ("ap2",), ("ap3",)], "1": [("ap1", "ap2"), ("ap1", "ap3"), ("ap2", "ap3")]}


def staged(simulation: Simulation, seed: int) -> Stage:
    with tempfile.TemporaryDirectory() as folder:
        write_site(Path(folder), simulation, seed=seed, frames=12, scan=False)
        trained = RECIPES["default"].fit(read_site(folder, "arrival"), recipe_settings())
        model = Model(deploy(trained), "torch")
        survey = load_survey(Path(folder) / "support", model.spec.site)
        support = read_session(survey, model.receivers, model.extractor)
    return Stage(adapt_model(model, support).model, model.spec.site, simulation)


def shares(stage: Stage, silent_in_turn: Sequence[tuple[str, ...]], seed: int) -> list[float]:
    """Beyond the walls: given a zone, and `outside`. Inside: `outside`, and given a zone."""
    scene, rng = stage.simulation.scene, np.random.default_rng(seed)
    beyond, inside = [], []
    places_m = places_beyond_the_walls(scene, PLACES, rng), random_points(scene, PLACES, rng)
    for beyond_m, inside_m, silent, habit in zip(*places_m, cycle(silent_in_turn), cycle(EVERYDAY_HABITS)):
        stage.simulation.silent = set(silent)
        if positions := stage.visit(beyond_m, **habit):
            beyond.append((any(each.zone for each in positions), positions[-1].quality == "outside"))
        if positions := stage.visit(inside_m, **habit):
            inside.append((positions[-1].quality == "outside", positions[-1].zone is not None))
    return [*np.mean(beyond, axis=0), *np.mean(inside, axis=0)]


def main(seeds: Sequence[int]) -> None:
    print("| Site | Receivers | Beyond: a zone | Beyond: `outside` | Inside: `outside` | Inside: a zone |")
    print("| --- " * 6 + "|")
    found: dict[str, list[list[float]]] = {count: [] for count in HEARD_BY}

    def show(site: str, count: str, row: Sequence[float]) -> None:
        print(f"| {site} | {count} |", *(f"{share:.1%} |" for share in row), flush=True)

    for seed in seeds:
        for scene in (room(seed), flat(seed)):
            stage = staged(Simulation(scene, seed=seed), seed)
            for count, silent_in_turn in HEARD_BY.items():
                found[count].append(shares(stage, silent_in_turn, seed))
                show(f"{scene.name} {seed}", count, found[count][-1])
    for count, rows in found.items():
        show("All", count, np.mean(rows, axis=0).tolist())


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [0, 1, 2])
