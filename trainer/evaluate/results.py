"""An evaluation's predictions, their statistics, and the files that hold them."""

import csv
import io
import json
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from edge.arrays import Floats, Ints
from edge.files import write_atomically
from edge.site import Site
from edge.site.tables import as_text
from edge.tracking.zones import Zones
from trainer.evaluate.methods import METHODS
from trainer.evaluate.plan import Plan, Split
from trainer.rounds import Round
from trainer.support import SUPPORT_POINTS

FORMAT = 1
FILES = ("results.json", "splits.json", "predictions.csv")
STATISTICS = ("mean_m", "median_m", "p80_m")

Key = tuple[str, str, int]  # method, protocol, support points


@dataclass(frozen=True)
class Run:
    """One trained method: for each split, its queries' positions."""

    method: str
    protocol: str
    splits: list[Split]
    xy_m: list[list[list[float]]]
    notes: dict[str, Any]


@dataclass(frozen=True)
class Errors:
    """For each prediction (n,): the horizontal error, the point's row in the target round, and the seed."""

    error_m: Floats
    point: Ints
    seed: Ints


@dataclass(frozen=True)
class Score:
    """Each statistic is the mean over the seeds. `spread_m` has their standard deviations, if there are several."""

    method: str
    protocol: str
    support: int
    mean_m: float
    median_m: float
    p80_m: float
    spread_m: dict[str, float]
    predictions: int
    diverged: int


@dataclass(frozen=True)
class Results:
    plan: Plan
    site: Site
    target: Round
    runs: list[Run]

    @cached_property
    def errors(self) -> dict[Key, Errors]:
        parts = defaultdict(list)
        for run in self.runs:
            for split, xy_m in zip(run.splits, run.xy_m, strict=True):
                error_m = np.linalg.norm(xy_m - self.target.samples.xy_m[split.query], axis=1)
                key = run.method, run.protocol, len(split.support)
                parts[key].append((error_m, split.query, np.full(len(error_m), split.seed)))
        return {key: Errors(*map(np.hstack, zip(*each, strict=True))) for key, each in parts.items()}

    @cached_property
    def scores(self) -> dict[Key, Score]:
        """An error counts as at most twice the survey's diagonal, so that one diverged task cannot hide the rest."""
        span_m, scores = 2 * max(float(np.linalg.norm(np.ptp(self.target.samples.xy_m, axis=0))), 1), {}
        for key, errors in self.errors.items():
            by_seed = [np.fmin(errors.error_m[errors.seed == seed], span_m) for seed in np.unique(errors.seed)]
            table = np.array([(each.mean(), *np.percentile(each, [50, 80])) for each in by_seed])
            spread_m = (
                dict(zip(STATISTICS, table.std(axis=0, ddof=1).round(3).tolist(), strict=True))
                if len(table) > 1
                else {}
            )
            mean_m, median_m, p80_m = table.mean(axis=0).round(3).tolist()
            diverged = int((~(errors.error_m <= span_m)).sum())
            scores[key] = Score(*key, mean_m, median_m, p80_m, spread_m, len(errors.error_m), diverged)
        return scores

    @cached_property
    def headline(self) -> Key:
        """The case nearest to a deployment: the last method in the tables, on the whole room, with about ten points."""
        order = list(METHODS)
        return min(
            self.errors, key=lambda key: (-order.index(key[0]), key[1] != "whole-room", abs(key[2] - SUPPORT_POINTS))
        )

    def by_point(self, key: Key) -> Floats:
        """(points,) the mean error at each point of the target round, and NaN where it was never a query."""
        errors, count = self.errors[key], len(self.target.samples)
        tested = np.bincount(errors.point, minlength=count)
        return np.bincount(errors.point, errors.error_m, count) / np.where(tested > 0, tested, np.nan)

    def points(self) -> list[dict[str, Any]]:
        """The tested points of the headline, the worst first."""
        samples, zones = self.target.samples, Zones(self.site.zones)
        rows = zip(self.by_point(self.headline).tolist(), samples.group.tolist(), samples.xy_m.tolist(), strict=True)
        return [
            {"point": name, "x": x, "y": y, "zone": zones.at(np.array([(x, y)]))[0], "error_m": round(error_m, 3)}
            for error_m, name, (x, y) in sorted((row for row in rows if np.isfinite(row[0])), reverse=True)
        ]

    def notes(self, method: str, protocol: str) -> dict[str, Any]:
        """Of the first model that was trained."""
        return next((run.notes for run in self.runs if (run.method, run.protocol) == (method, protocol)), {})

    def as_json(self) -> dict[str, Any]:
        notes = [{"method": run.method, "protocol": run.protocol} | run.notes for run in self.runs if run.notes]
        described = {
            "format": FORMAT,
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


def save_results(results: Results, folder: Path) -> None:
    names, true_m = results.target.samples.group.tolist(), results.target.samples.xy_m.tolist()
    splits, table = {}, io.StringIO()
    writer = csv.writer(table)
    writer.writerow(("method", "protocol", "seed", "fold", "draw", "support", "point", "true_x", "true_y", "x", "y"))
    for run in results.runs:
        for split, xy_m in zip(run.splits, run.xy_m, strict=True):
            key = split.protocol, split.seed, split.fold, split.draw, len(split.support)
            splits[key] = vars(split) | {
                part: [names[row] for row in vars(split)[part]] for part in ("support", "query")
            }
            for row, position_m in zip(split.query, xy_m, strict=True):
                writer.writerow((run.method, *key, as_text(names[row]), *true_m[row], *position_m))
    texts = json.dumps(results.as_json(), indent=1), json.dumps(list(splits.values())), table.getvalue()
    for name, text in zip(FILES, texts, strict=True):
        write_atomically(folder / name, text.encode())
