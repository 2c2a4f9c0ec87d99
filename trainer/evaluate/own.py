"""A user's own methods, as functions or as tables of predictions, and the features that they may learn from."""

import importlib
import io
import runpy
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edge.arrays import Array, Floats, Ints
from edge.errors import UserError
from edge.site import Site
from edge.site.names import match_key
from edge.site.points import floor_of
from edge.site.tables import read_table
from trainer.evaluate.methods import Experiment, Method, Trained
from trainer.evaluate.plan import Split, sample_names
from trainer.paper.tasks import TaskProtocol
from trainer.rounds import SiteData

FEATURES = ("arrival", "amplitude", "phase")
_TASK_COLUMNS = ("protocol", "seed", "fold", "draw", "support")
_MAX_TABLE_BYTES = 200 << 20


@dataclass(frozen=True)
class Fingerprints:
    """One row for each point, or each window of a walk. A feature is (n, receivers, size), and NaN where not heard.

    Attributes:
        xy_m, floor: (n, 2) and the floor's number (n,). Of a query they are NaN and -1. So they are of
            a day, which has only `arrival`.
        round, group: names. A group is a point or a stretch of a walk.
    """

    arrival: Floats
    amplitude: Floats
    phase: Floats
    xy_m: Floats
    floor: Ints
    round: Array
    group: Array

    @staticmethod
    def of(data: Mapping[str, SiteData]) -> Fingerprints:
        """Of the same rounds, by each of `FEATURES`."""
        samples = {name: data[name].samples for name in FEATURES}
        features, labels = {name: each.features[:, 0] for name, each in samples.items()}, samples["arrival"]
        names = np.array([each.name for each in data["arrival"].rounds])[labels.session]
        floor = np.where(np.isfinite(labels.xy_m[:, 0]), labels.floor, -1)
        return Fingerprints(**features, xy_m=labels.xy_m, floor=floor, round=names, group=labels.group)

    def __len__(self) -> int:
        return len(self.xy_m)

    def __getitem__(self, rows: Any) -> Fingerprints:
        return Fingerprints(**{name: column[rows] for name, column in vars(self).items()})


# From (train, support, query) to the queries' (n, 2) x and y, or (n, 3) with the floor's number.
Locate = Callable[[Fingerprints, Fingerprints, Fingerprints], ArrayLike]


def load_function(name: str) -> Locate:
    """By "FILE.py:FUNCTION" or "MODULE:FUNCTION". An error in the user's own code keeps its traceback."""
    source, _, function = name.rpartition(":")
    fix = "Name a function as my_method.py:locate or my_package.module:locate."
    if source.endswith(".py"):
        if not Path(source).is_file():
            raise UserError("--methods", f"there is no file {source}", fix)
        sys.path.append(str(Path(source).resolve().parent))  # for the modules beside it
        names = runpy.run_path(source)
    else:
        try:
            names = vars(importlib.import_module(source or ":"))
        except ModuleNotFoundError as error:
            raise UserError("--methods", f"there is no module {error.name}", fix) from error
    if not callable(found := names.get(function)):
        raise UserError("--methods", f"{source} has no function {function!r}", fix)
    locate: Locate = found
    return locate


def function_method(name: str, locate: Locate) -> Method:
    def train(experiment: Experiment, protocol: TaskProtocol) -> Trained:
        views = experiment.by_features
        known = Fingerprints.of({kind: each.data for kind, each in views.items()})
        target = Fingerprints.of({kind: replace(each.data, rounds=(each.target,)) for kind, each in views.items()})
        hidden = replace(target, xy_m=np.full_like(target.xy_m, np.nan), floor=np.full(len(target), -1))

        def answer(split: Split) -> Floats:
            given = np.asarray(locate(known, target[split.support], hidden[split.query]), np.float64)
            if given.shape not in [(len(split.query), columns) for columns in (2, 3)]:
                cause = f"it returned the shape {given.shape} for {len(split.query)} queries"
                raise UserError(name, cause, "Return x and y for each query, and optionally the floor's number.")
            return given

        return Trained(answer)

    return Method(name, train, FEATURES, kept=False)


def table_methods(path: Path, site: Site) -> dict[str, Method]:
    """One for each `method` of a table like predictions.csv. A task's column that is left out holds for all tasks."""
    places: dict[str, dict[tuple[str, ...], tuple[float, ...]]] = defaultdict(dict)
    optional, columns = ("method", "floor", *_TASK_COLUMNS), list[str]()
    for row in read_table(path, ("point", "x", "y"), optional, _MAX_TABLE_BYTES):
        columns = columns or [name for name in _TASK_COLUMNS if name in row.cells]
        task = (row.text(name) if name == "protocol" else f"{row.number(name):g}" for name in columns)
        floor = [floor_of(row, site)] if site.floors and "floor" in row.cells else []
        place, own = (row.number("x"), row.number("y"), *floor), places[row.text("method")]
        if own.setdefault((*task, match_key(row.text("point"))), place) != place:
            fix = f"Tell the tasks apart by the columns {', '.join(_TASK_COLUMNS)}, as in predictions.csv."
            raise row.error(f"point {row.text('point')} is answered twice, with different places", fix)
    if not places:
        raise UserError(path, "the table has no rows", "Add a row for each query in splits.json.")

    def method(label: str, own: dict[tuple[str, ...], tuple[float, ...]]) -> Method:
        def train(experiment: Experiment, protocol: TaskProtocol) -> Trained:
            names = sample_names(experiment.target.samples)

            def answer(split: Split) -> Floats:
                task = {name: str(value) for name, value in zip(_TASK_COLUMNS, split.task, strict=True)}
                keys = {names[row]: (*(task[name] for name in columns), match_key(names[row])) for row in split.query}
                if missing := [name for name, key in keys.items() if key not in own]:
                    cause = f"{label} has no answer for {missing[0]} in the task {task}"
                    raise UserError(path, cause, "Answer every query in splits.json, and use that run's options.")
                return np.array([own[key] for key in keys.values()])

            return Trained(answer)

        return Method(label, train, (), kept=False)

    labels = {name: f"{path.stem}: {name}" if name else path.stem for name in places}
    return {label: method(label, places[name]) for name, label in labels.items()}


def features_npz(data: Mapping[str, SiteData], train: Array) -> bytes:
    """The arrays of `Fingerprints` for all rounds, each row's `point`, and `train` (trainings, rows)."""
    rounds = data["arrival"].rounds
    arrays: dict[str, Any] = vars(Fingerprints.of(data)) | {
        "point": np.array([name for each in rounds for name in sample_names(each.samples)]),
        "train": train,
        "receivers": np.array(list(data["arrival"].site.receivers)),
    }
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()
