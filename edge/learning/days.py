"""Labels a day by a map that knows the floor, and then by maps that have learned from the rest of the day."""

from dataclasses import replace

import numpy as np

from edge.arrays import batches
from edge.fingerprint.samples import Samples
from edge.learning.maps import RunAll, cross_evidence, labelled, likeliest_path
from edge.model.model import Model
from edge.radio_map.arrays import RadioMap

_PASSES, _FOLDS = 2, 3
_LEAST_ERROR_M = 0.08
_LEAST_FOR_A_LEVEL, _AT_A_TIME = 30, 1000  # windows


def label_day(rough: Model, view: int, known: Samples, day: Samples, run_all: RunAll = map) -> Samples:
    """An aligned day with its places, and at the surveying phone's power.

    Args:
        rough: a model of one `view`, on a coarse grid.
        known: the labelled samples that its map is made of.
    """
    first = rough.evidence(day.only_view(view).features, day.frames).log_likelihood
    day = _levelled(rough, view, labelled(day, likeliest_path(rough.floor, first, day.time_s)))
    first = rough.evidence(day.only_view(view).features, day.frames).log_likelihood
    first_m, uncorrected = day.xy_m, rough.adapted([rough.bundle.arrays.views[0].initial])
    for _ in range(_PASSES):
        learned = cross_evidence(uncorrected, known.only_view(view), day.only_view(view), _FOLDS, run_all)
        # The first map keeps its say, so that the labels cannot wander off together.
        day = labelled(day, likeliest_path(rough.floor, learned + first, day.time_s))
    # Where the maps put a window far apart, the room has changed too much for either to be sure.
    return replace(day, label_error_m=np.linalg.norm(day.xy_m - first_m, axis=1) + _LEAST_ERROR_M)


def _levelled(rough: Model, view: int, day: Samples) -> Samples:
    """A phone that is louder at all receivers must not teach the map that the places where it went are."""
    radio_map = RadioMap.among(rough.bundle.arrays.views[0].network)
    levels = day.features[:, view, :, -radio_map.level_mix.shape[1] :]
    power_dbm = np.einsum("nrl,rl->nr", levels, radio_map.level_mix[..., -1])
    parts = (day[rows] for rows in batches(np.ones(len(day), np.bool_), _AT_A_TIME))
    cells = np.hstack([rough.floor.nearest_cells(part.xy_m, part.floor) for part in parts])
    expected_dbm = radio_map.level_mean[:, -1, cells].T
    louder_db, features = np.where(radio_map.has_rssi, power_dbm - expected_dbm, np.nan), day.features.copy()
    for track in np.unique(day.mac):
        own_db = louder_db[day.mac == track]
        if len(own_db := own_db[np.isfinite(own_db)]) >= _LEAST_FOR_A_LEVEL:
            features[day.mac == track, ..., -1] -= np.median(own_db)
    return replace(day, features=features)
