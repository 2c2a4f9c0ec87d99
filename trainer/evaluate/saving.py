"""The files of an evaluation's folder."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from edge.errors import UserError
from edge.files import write_atomically
from edge.site.tables import as_text
from trainer.evaluate.plan import sample_names, trainings
from trainer.evaluate.results import STATISTICS, Results

RUNS, FIGURES, TABLES = "runs", "figures", "tables"
REPORT_FILE, FEATURES_FILE, _RESULTS_FILE = "report.html", "features.npz", "results.json"


def check_folder(out: Path, *, may_replace: bool) -> None:
    if out.exists() and (not out.is_dir() or (any(out.glob("[!.]*")) and not (out / RUNS).is_dir())):
        raise UserError(out, "this exists already, and is not an evaluation", "Name a new folder as --out.")
    if not may_replace and any((out / name).exists() for name in (REPORT_FILE, _RESULTS_FILE)):
        fix = "Name a new folder as --out, or pass --resume to add to it, or --overwrite to replace it."
        raise UserError(out, "this holds an earlier report", fix)


def save_results(results: Results, folder: Path) -> None:
    texts = {
        _RESULTS_FILE: json.dumps(results.as_json(), indent=1).encode(),
        "splits.json": json.dumps(_splits(results)).encode(),
        "scores.csv": as_csv(_scores(results)),
        "predictions.csv": as_csv(_predictions(results)),
    }
    for name, content in texts.items():
        write_atomically(folder / name, content)


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """Text is marked as such, where a spreadsheet would run it."""
    csv.writer(text := io.StringIO()).writerows(
        [as_text(cell) if isinstance(cell, str) and cell != "-" else cell for cell in row] for row in rows
    )
    return text.getvalue().encode()


def _splits(results: Results) -> list[dict[str, Any]]:
    """`training` is a row of `train` in features.npz."""
    names, plan = sample_names(results.target.samples), results.plan
    number = {(seed, each.fold): index for index, each in enumerate(trainings(plan)) for seed in each.task_seeds}
    return [
        vars(split)
        | {"round": plan.target, "training": number[split.seed, split.fold]}
        | {part: [names[row] for row in vars(split)[part]] for part in ("support", "query")}
        for split in {split.task: split for run in results.runs for split in run.splits}.values()
    ]


def _scores(results: Results) -> Iterator[list[object]]:
    bounds = [f"{name.removesuffix('_m')}{end}_m" for name in STATISTICS for end in ("", "_low", "_high")]
    yield ["method", "label", "protocol", "support", "points", "predictions", *bounds, "right_floor"]
    for score in results.scores.values():
        values_m = [value_m for name in STATISTICS for value_m in (getattr(score, name), *score.interval_m[name])]
        task = score.method, results.label(score.method), score.protocol, score.support
        yield [*task, score.points, score.predictions, *values_m, score.right_floor]


def _predictions(results: Results) -> Iterator[list[object]]:
    samples, floors = results.target.samples, results.site.floor_names
    names, true_m, width = sample_names(samples), samples.xy_m.round(3).tolist(), 13 if results.site.floors else 11
    heading = "method protocol seed fold draw support point true_x true_y x y true_floor floor"
    yield [*heading.split()[:width]]
    for run in results.runs:
        for split, places in zip(run.splits, run.places, strict=True):
            for row, (x, y, *floor) in zip(split.query, places, strict=True):
                storeys = floors[samples.floor[row]], dict(enumerate(floors)).get(floor[0]) if floor else None  # type: ignore[call-overload]
                yield [run.method, *split.task, names[row], *true_m[row], x, y, *storeys][:width]
