"""What the scan, the diffusion, the choice of support points and the size of the survey are worth.

    python -m benchmarks.study --work FOLDER [--data SITES]

It reuses the sites and models that `benchmarks.accuracy` left in FOLDER, with the same options.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from edge.arrays import distances_m
from edge.calibration.adaptation import adapt_model
from edge.calibration.surveys import read_session
from edge.fingerprint.survey import Session
from edge.model.model import Model
from edge.model.state import State
from edge.site import load_recording, load_survey
from edge.tracking.locator import Locator
from edge.tracking.points import locate_session
from edge.tracking.replay import replay_events
from tests.stage import Outcome
from trainer.deploy import deploy
from trainer.recipes import RECIPES, recipe_settings
from trainer.rounds import read_site
from trainer.scan import load_scan
from trainer.simulate import Simulation, room, write_survey
from trainer.support import spread_support

SEEDS = range(3)
RANDOM_SETS = 20


@dataclass(frozen=True)
class Case:
    """A site, and the state that holds its exported model."""

    site: Path
    state: State
    seed: int

    def base(self) -> Model:
        return self.state.base_model(self.state.active())

    def session(self, folder: Path, model: Model) -> Session:
        return read_session(load_survey(folder, model.spec.site), model.receivers, model.extractor)


def error_m(model: Model, check: Session, support: Session | None = None) -> float:
    """The mean error on `check`, after `edge adapt` if there is a `support`."""
    model = adapt_model(model, support).model if support else model
    return float(np.mean([each.error_m for each in locate_session(model, check, model.spec.site)]))


def ablation(case: Case) -> Iterator[tuple[str, float]]:
    data, base = read_site(case.site, "arrival", ("round1", "round2")), case.base()
    support, check = (case.session(case.site / name, base) for name in ("support", "check"))
    scan = load_scan(case.site / "support", data.site) or load_scan(case.site / "rounds/round3", data.site)
    unscanned = replace(data, rounds=tuple(replace(each, scan=None) for each in data.rounds))
    for scanned in (True, False):
        for offsets in ("diffusion", "none"):
            model = base
            if (scanned, offsets) != (True, "diffusion"):
                trained = RECIPES["default"].fit(data if scanned else unscanned, recipe_settings(offsets=offsets))
                model = Model(deploy(trained, scan if scanned else None), "torch")
            label = f"{'scan' if scanned else 'no scan'}, offsets: {offsets}"
            yield f"{label}, unadapted", error_m(model, check)
            yield f"{label}, adapted", error_m(model, check, support)


def support_choice(case: Case) -> Iterator[tuple[str, float]]:
    """Support points from the third layout's grid, judged on the check points that lie off it."""
    base, folder = case.base(), case.site / "rounds/round3"
    if not folder.is_dir():  # our simulator writes no third round
        folder, simulation = case.state.folder.with_name("round3"), Simulation(room(case.seed), seed=case.seed)
        simulation.layout = 2
        if not folder.is_dir():
            grid_m = case.session(case.site / "rounds/round1", base).samples.xy_m
            write_survey(folder, simulation, grid_m, 30, np.random.default_rng(0))
    grid, check = case.session(folder, base), case.session(case.site / "check", base)
    check = check.subset(np.flatnonzero(distances_m(check.samples.xy_m, grid.samples.xy_m).min(axis=1) > 0.005))
    yield (
        "suggested",
        error_m(base, check, grid.subset(distances_m(np.array(base.spec.suggested_m), grid.samples.xy_m).argmin(1))),
    )
    rng = np.random.default_rng(case.seed)
    sets = [rng.choice(len(grid.samples), 10, replace=False) for _ in range(RANDOM_SETS)]
    yield "random", float(np.mean([error_m(base, check, grid.subset(rows)) for rows in sets]))


def survey_size(case: Case) -> Iterator[tuple[str, float]]:
    """One round of so many points, spread over the floor, and then the ten support points."""
    data, base = read_site(case.site, "arrival", ("round2",), scans=False), case.base()
    [whole], rng = data.rounds, np.random.default_rng(case.seed)
    support, check = (case.session(case.site / name, base) for name in ("support", "check"))
    for count in (10, 20, 30, 60):
        rows = distances_m(spread_support(whole.samples.xy_m, rng, count), whole.samples.xy_m).argmin(axis=1)
        part = replace(data, rounds=(whole.subset(rows),))
        yield (
            f"{count} points",
            error_m(Model(deploy(RECIPES["default"].fit(part, recipe_settings())), "torch"), check, support),
        )


def stillness(case: Case, data: Path) -> Iterator[tuple[str, float]]:
    """A device that stays for 25 s at the four traced check points nearest to the border of two zones."""
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(data))
    import render

    model = case.state.model()
    traced = render.Room(data / "traced" / f"{model.spec.site.name}.npz", case.seed)
    off_grid, outcomes = np.flatnonzero(traced.role == 1), []
    for point in off_grid[np.argsort(abs(traced.points[off_grid, 0] - traced.data["size"][0] / 2))[:4]]:
        folder = case.state.folder.with_name("still")
        render.write_streams(
            folder, render.capture(traced, 2, *traced.visit(2, point, 25 * render.FRAME_HZ), 1e9, True)
        )
        events = replay_events(Locator(model, model.spec.site), load_recording(folder, model.spec.site))
        outcomes.append(Outcome(0, np.empty(0), list(events)))
    yield "worst jitter [m]", max(each.jitter_m() for each in outcomes)
    yield "changes of zone", sum(len(each.zones()) - 1 for each in outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--studies", default="ablation,support,size,still")
    options = parser.parse_args()
    torch.set_num_threads(1)
    studies: dict[str, tuple[Callable[[Case], Iterator[tuple[str, float]]], tuple[str, ...]]] = {
        "ablation": (ablation, ("blocked",)),
        "support": (support_choice, ("lab", "office", "blocked", "hall")),
        "size": (survey_size, ("office",)),
        "still": (lambda case: stillness(case, options.data), ("lab", "office")),
    }
    for name in options.studies.split(","):
        study, sites = studies[name]
        for site in sites if options.data else () if name == "still" else ("room",):
            cases = [
                Case(options.work / f"{site}-{s}", State(options.work / f"runs/{site}-{s}/state"), s) for s in SEEDS
            ]
            results = [dict(study(case)) for case in cases]
            for label in results[0]:
                values = [each[label] for each in results]
                print(f"| {site} | {label} | {np.mean(values):.3f} | {np.round(values, 3).tolist()} |", flush=True)


if __name__ == "__main__":
    main()
