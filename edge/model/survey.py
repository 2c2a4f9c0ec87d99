"""Labelled samples as a model keeps them, to fit its map again: without devices, times or names."""

from collections.abc import Mapping

import numpy as np

from edge.arrays import Array
from edge.fingerprint.samples import Samples

SURVEY_PREFIX = "survey/"
_COLUMNS = {
    "features": np.float32,
    "xy_m": float,
    "label_error_m": float,
    "weight": float,
    "floor": int,
    "session": int,
}


def survey_arrays(samples: Samples | None) -> dict[str, Array]:
    """By their names in a file."""
    return {SURVEY_PREFIX + name: getattr(samples, name).astype(np.float32) for name in _COLUMNS} if samples else {}


def stored_survey(arrays: Mapping[str, Array]) -> Samples | None:
    """None if a file has none. Raises LookupError or ValueError if it is damaged."""
    if SURVEY_PREFIX + "features" not in arrays:
        return None
    columns: dict[str, Array] = {name: arrays[SURVEY_PREFIX + name].astype(kind) for name, kind in _COLUMNS.items()}
    count = len(columns["features"])
    shapes = [each.shape for each in columns.values()]
    if len(shapes[0]) != 4 or shapes[1:] != [(count, 2), *[(count,)] * 4] or not (columns["weight"] > 0).all():
        raise ValueError("the columns of its survey do not fit together")
    return Samples.of(**columns)
