"""How far to trust a position. Only one that is `ok` may enter a zone."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Literal

import numpy as np

from edge.arrays import Bools, Floats
from edge.model.floor import Estimates
from edge.model.model import Evidence, Model

# `conflicting` takes a track to tell: see `edge.tracking.twins`.
Quality = Literal["ok", "few_receivers", "outside", "conflicting"]

# A router tells a distance and a direction, and a Pi only a distance. It takes three such facts to fix a place.
_FACTS_NEEDED, _FACTS_TO_CROSS_CHECK = 3, 6
# A position is in doubt once its odds of being off the floor pass the site's limit, and `outside` this far past it.
_OUTSIDE_NATS, _UNCHECKED_OUTSIDE_NATS = 4.0, 6.0
# The map's cells around the floor know of no wall. Fainter than a weak phone would be, a device is behind one.
_WEAK_PHONE_DB, _WALL_NATS_PER_DB, _MOST_WALL_NATS = 9.0, 1.5, 10.0
_FAINT_QUANTILE = 0.9
# Every floor's ring bids for a device that fits its room badly. So with floors, being loud speaks against them,
# and it takes more to put a position in doubt.
_LEAST_DOUBT_NATS = -1.25
_LOUD_FROM_DB, _LOUD_NATS_PER_DB, _MOST_LOUD_NATS = 2.0, 0.5, 3.0


def faint_levels_dbm(rssi_dbm: Floats) -> tuple[float | None, ...]:
    """`ViewSpec.faint_dbm` from a survey's levels (points, receivers), which are NaN where unknown."""
    heard = np.ma.masked_invalid(rssi_dbm)
    usual_dbm = np.array([np.median(own.compressed()) if own.count() else np.nan for own in heard.T])
    shortfalls_db = (usual_dbm - heard).mean(axis=1).compressed()
    slack_db = np.quantile(shortfalls_db, _FAINT_QUANTILE) if len(shortfalls_db) else 0.0
    return tuple(None if np.isnan(level_dbm) else round(float(level_dbm - slack_db), 1) for level_dbm in usual_dbm)


def doubt_nats(model: Model) -> float:
    """The odds of being off the floor, past which a position is in doubt."""
    return max(_trained_nats(model), _LEAST_DOUBT_NATS) if model.floor.count > 1 else _trained_nats(model)


def _trained_nats(model: Model) -> float:
    return next((view.doubt_nats for view in model.spec.views if any(view.usable)), 0.0)


class QualityJudge:
    """Says which receivers a position rests on, and how far to trust it."""

    def __init__(self, model: Model) -> None:
        self._receivers, self._facts = model.receivers, ((1 + model.has_phases) * model.usable.any(axis=0)).tolist()
        self._needed = min(_FACTS_NEEDED, sum(self._facts))
        self._to_cross_check = min(_FACTS_TO_CROSS_CHECK, sum(self._facts))
        faint_dbm = [view.faint_dbm or [None] * len(model.receivers) for view in model.spec.views]
        self._behind_wall_dbm = np.array(faint_dbm, np.float32) - np.float32(_WEAK_PHONE_DB)
        self._doubt_nats, self._trained_nats = doubt_nats(model), _trained_nats(model)
        self._inside_cells, self._has_floors = model.floor.inside, model.floor.count > 1

    def with_walls(self, evidence: Evidence, features: Floats) -> Evidence:
        """Where features (n, views, receivers, size) are too faint for the floor, the cells around it gain."""
        shortfalls_db = (self._behind_wall_dbm - features[..., -1]).reshape(len(features), -1)
        known = shortfalls_db == shortfalls_db
        totals_db = shortfalls_db.sum(axis=1, where=known)
        if totals_db.max() <= 0 and not self._has_floors:
            return evidence
        mean_db = totals_db / known.sum(axis=1).clip(1)
        nats = (_WALL_NATS_PER_DB * mean_db).clip(0, _MOST_WALL_NATS)
        if self._has_floors:
            nats += (_LOUD_NATS_PER_DB * (mean_db + _WEAK_PHONE_DB - _LOUD_FROM_DB)).clip(-_MOST_LOUD_NATS, 0)
        log_likelihood = evidence.log_likelihood.copy()
        log_likelihood[:, self._inside_cells :] += nats[:, None]
        return replace(evidence, log_likelihood=log_likelihood)

    def __call__(self, heard: Bools, estimates: Estimates) -> Iterator[tuple[Quality, tuple[str, ...]]]:
        """For each position, given the receivers (n, receivers) that heard it."""
        for marked, off_floor_nats in zip(heard.tolist(), estimates.off_floor_nats.tolist(), strict=True):
            facts = sum(compress(self._facts, marked))
            excess_nats = off_floor_nats - self._trained_nats
            quality: Quality = "ok"
            if excess_nats > (_OUTSIDE_NATS if facts >= self._to_cross_check else _UNCHECKED_OUTSIDE_NATS):
                quality = "outside"
            elif off_floor_nats > self._doubt_nats or facts < self._needed:
                quality = "few_receivers"
            yield quality, tuple(compress(self._receivers, marked))
