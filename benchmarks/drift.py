"""False and missed drift alarms, over runs of a minute in simulated rooms. See docs/appliance.md.

    python -m benchmarks.drift --work FOLDER

Sites and models stay in FOLDER; delete FOLDER/runs to train again.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import Row, make_site, measure
from benchmarks.tables import markdown
from edge.model.state import State
from tests.stage import CHANGES, Stage
from trainer.simulate import Simulation, Transmitter, flat, random_points, room, walking

_BEFORE_S, _RUN_S, _SETTLED_S = 10.0, 60.0, 30.0
_ROOMS = ("room", "room", "room", "flat", "flat")
_RUNS = 12  # in each room: as last surveyed, as adapted, and with a change
_UNCHANGED, _ADAPTED = "none since the last round", "other furniture, and adapted to it"


def runs(layout: str, seed: int, work: Path, *, anchored: bool) -> Iterator[tuple[str, list[float]]]:
    """Each run's change, with: whether the alarm was raised, for that receiver alone, and the share badly wrong."""
    row = Row("simulate", ("--layout", layout))
    site_folder = make_site(row, seed, work, None)
    measure(row, site_folder, work / "runs" / site_folder.name)
    state, rng = State(work / "runs" / site_folder.name / "state"), np.random.default_rng(seed)
    adapted, installed = state.model(), state.base_model(state.active())
    site = state.site(adapted)
    for number, change in enumerate([_UNCHANGED] * _RUNS + [_ADAPTED] * _RUNS + [*CHANGES] * (_RUNS // len(CHANGES))):
        model = installed if change == _UNCHANGED else adapted
        simulation = Simulation(room(seed) if layout == "room" else flat(seed), seed=seed)
        simulation.elapsed_s += 100 * number
        stage = Stage(model, site if anchored else site.model_copy(update={"anchors": {}}), simulation)
        simulation.layout -= change == _UNCHANGED
        stage.walk(_BEFORE_S, rate_hz=12)
        receiver, route = str(rng.choice(model.receivers)), np.roll(simulation.scene.route_m, number, axis=0)
        if change in CHANGES:
            CHANGES[change](simulation, receiver)
        while number % 2 and (len(route) != 2 or np.linalg.norm(route[0] - route[1]) < 2):
            route = random_points(simulation.scene, 2, rng)  # every second run paces between two places
        outcome = stage.play([Transmitter(walking(np.tile(route, (20, 1))), rate_hz=12)], _RUN_S)
        named = [name for name in model.receivers if outcome.states(name)[-1] == "drifted"]
        yield change, [False in outcome.fits(), named == [receiver], outcome.share_badly_wrong(_SETTLED_S)]


@threadpool_limits.wrap(1)
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--first-seed", type=int, default=30, help="the defaults were chosen on 0 to 4 and 20 to 24")
    options, rows = parser.parse_args(), []
    for anchored in (False, True):
        found = defaultdict(list)
        for seed, layout in enumerate(_ROOMS, options.first_seed):
            for change, result in runs(layout, seed, options.work, anchored=anchored):
                found[change].append(result)
        for change, results in found.items():
            alarms, named, wrong = np.sum(results, axis=0)
            shares = f"{alarms:.0f} of {len(results)}", f"{named:.0f}", f"{wrong / len(results):.1%}"
            rows.append(["yes" if anchored else "no", change, *shares])
    print(markdown([["Anchor", "Change", "Alarms", "Named alone", "Badly wrong"], *rows]))


if __name__ == "__main__":
    main()
