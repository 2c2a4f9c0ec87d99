"""An evaluation's predictions and their statistics."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edge.arrays import Floats, Ints
from edge.site import Site
from edge.tracking.zones import Zones
from edge.version import version
from trainer.evaluate.intervals import PERCENTILES, intervals_m
from trainer.evaluate.methods import Method
from trainer.evaluate.plan import Plan, Split, target_of
from trainer.rounds import Round, SiteData
from trainer.support import SUPPORT_POINTS

FORMAT = 1
STATISTICS = ("mean_m", "median_m", "p80_m")

Key = tuple[str, str, int]  # method, protocol, support points


@dataclass(frozen=True)
class Run:
    """One trained method: for each split, its queries' x and y, and the floor's number if it tells one."""

    method: str
    protocol: str
    splits: list[Split]
    places: list[list[list[float]]]
    notes: dict[str, Any]


@dataclass(frozen=True)
class Errors:
    """For each prediction (n,): the horizontal error, the row in the target round, and the seed.

    `right_floor` is 1 or 0, and NaN if the method tells no floor.
    """

    error_m: Floats
    point: Ints
    seed: Ints
    right_floor: Floats


@dataclass(frozen=True)
class Score:
    """Each statistic is the mean over the seeds. `spread_m` has their standard deviations, if there are several.

    `interval_m` has their 95% intervals. `points` counts the points or stretches tested, and `predictions` the answers.
    """

    method: str
    protocol: str
    support: int
    mean_m: float
    median_m: float
    p80_m: float
    spread_m: dict[str, float]
    interval_m: dict[str, list[float]]
    points: int
    predictions: int
    diverged: int
    right_floor: float | None


@dataclass(frozen=True)
class Results:
    plan: Plan
    methods: dict[str, Method]
    data: SiteData
    runs: list[Run]

    @property
    def site(self) -> Site:
        return self.data.site

    @cached_property
    def target(self) -> Round:
        return target_of(self.data, self.plan)

    @property
    def units(self) -> str:
        """What the splits deal."""
        return "stretches" if self.target.samples.on_foot.any() else "points"

    def label(self, method: str) -> str:
        return self.methods[method].label

    @cached_property
    def errors(self) -> dict[Key, Errors]:
        parts, samples = defaultdict(list), self.target.samples
        for run in self.runs:
            for split, places in zip(run.splits, map(np.array, run.places), strict=True):
                error_m = np.linalg.norm(places[:, :2] - samples.xy_m[split.query], axis=1)
                right = places[:, 2] == samples.floor[split.query] if places.shape[1] > 2 else error_m * np.nan
                key = run.method, run.protocol, split.size
                parts[key].append((error_m, split.query, np.full(len(error_m), split.seed), right.astype(float)))
        return {key: Errors(*map(np.hstack, zip(*each, strict=True))) for key, each in parts.items()}

    @cached_property
    def scores(self) -> dict[Key, Score]:
        return {key: self._score(key, errors) for key, errors in self.errors.items()}

    def _score(self, key: Key, errors: Errors) -> Score:
        """An error counts as at most twice the survey's diagonal, so that one diverged task cannot hide the rest."""
        span_m = 2 * max(float(np.linalg.norm(np.ptp(self.target.samples.xy_m, axis=0))), 1)
        capped_m, group = np.fmin(errors.error_m, span_m), self._groups[errors.point]
        by_seed = [capped_m[errors.seed == seed] for seed in np.unique(errors.seed)]
        table = np.array([(each.mean(), *np.percentile(each, PERCENTILES)) for each in by_seed])
        mean_m, median_m, p80_m = table.mean(axis=0).round(3).tolist()
        spreads_m = table.std(axis=0, ddof=1).round(3).tolist() if len(table) > 1 else ()
        right_floor = float(errors.right_floor.mean())
        return Score(
            *key,
            mean_m,
            median_m,
            p80_m,
            spread_m=dict(zip(STATISTICS, spreads_m, strict=False)),
            interval_m=dict(zip(STATISTICS, intervals_m(capped_m, group).round(3).tolist(), strict=True)),
            points=len(np.unique(group)),
            predictions=len(capped_m),
            diverged=int((~(errors.error_m <= span_m)).sum()),
            right_floor=round(right_floor, 3) if self.site.floors and right_floor >= 0 else None,
        )

    @cached_property
    def _groups(self) -> Ints:
        return np.unique(self.target.samples.group, return_inverse=True)[1]

    @cached_property
    def headline(self) -> Key:
        """Nearest to a deployment: the default recipe or else the last, on the whole room, with ten points."""
        order = [*(name for name in self.methods if name != "default"), "default"]
        return min(
            self.errors, key=lambda key: (-order.index(key[0]), key[1] != "whole-room", abs(key[2] - SUPPORT_POINTS))
        )

    def by_point(self, key: Key) -> Floats:
        """(n,) the mean error at each row of the target round, and NaN where it was never a query."""
        errors, count = self.errors[key], len(self.target.samples)
        tested = np.bincount(errors.point, minlength=count)
        means_m: Floats = np.bincount(errors.point, errors.error_m, count) / np.where(tested > 0, tested, np.nan)
        return means_m

    def points(self) -> list[dict[str, Any]]:
        """The tested points of the headline, or the middles of its stretches, the worst first."""
        samples, errors_m, zones, points = self.target.samples, self.by_point(self.headline), Zones(self.site.zones), []
        for group in np.unique(self._groups[np.isfinite(errors_m)]):
            rows = np.flatnonzero(self._groups == group)
            middle = samples[int(rows[len(rows) // 2])]
            (x, y), floor = middle.xy_m[0].round(3).tolist(), self.site.floor_names[middle.floor[0]]
            place = {"x": x, "y": y, "floor": floor, "zone": zones.at(middle.xy_m, [floor])[0]}
            points.append({"point": str(middle.group[0]), **place, "error_m": round(float(errors_m[rows].mean()), 3)})
        return sorted(points, key=lambda each: -each["error_m"])

    def notes(self, method: str, protocol: str) -> dict[str, Any]:
        """Of the first model that was trained."""
        return next((run.notes for run in self.runs if (run.method, run.protocol) == (method, protocol)), {})

    def as_json(self) -> dict[str, Any]:
        notes = [{"method": run.method, "protocol": run.protocol} | run.notes for run in self.runs if run.notes]
        described = {
            "format": FORMAT,
            "version": version(),
            "site": self.site.name,
            "simulated": self.site.simulated,
            "options": self.plan.model_dump(mode="json"),
            "headline": asdict(self.scores[self.headline]),
            "scores": [asdict(score) for score in self.scores.values()],
            "points": self.points(),
            "training": notes,
        }
        # JSON has no NaN, which is the loss of a step that diverged.
        strict: dict[str, Any] = json.loads(json.dumps(described), parse_constant=lambda _: None)
        return strict
