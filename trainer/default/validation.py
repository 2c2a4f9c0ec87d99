"""Tries each fold's model as the box would run it, to calibrate the radius and the drift alarm."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from edge.arrays import Floats
from edge.calibration.adaptation import adapt_model
from edge.calibration.drift import LEAST_PATCHES, MOST_PATCHES, agreement, deficit, drift_statistic
from edge.errors import UserError
from edge.fingerprint.survey import Session
from edge.model.arrays import ModelArrays
from edge.model.bundle import Bundle, Spec, ViewSpec
from edge.model.floor import COVERAGE
from edge.model.model import Model, mean_misfit, widening
from edge.model.quality import faint_levels_dbm
from trainer.default.learner import MapLearner
from trainer.default.surroundings import doubt_limit_nats, log_mass
from trainer.default.tasks import FULL_SUPPORT, Fold, Tasks

# Where few points were held out, these usual values weigh as much as so many of them.
_USUAL_RADIUS_SCALE, _USUAL_DRIFT_LIMIT, _PRIOR_POINTS = 0.9, 3.0, 60
_USUAL_WIDENING = 1.125  # by the directions' misfit, of which single antennas have none
_WALKS, _DRIFT_QUANTILE = 3000, 0.999  # the statistic is looked at some seventy times a minute
_MOST_TESTED = 80  # of a fold's samples
_AGREEMENT_VALUES = 2e9  # receivers² x cells x samples, which bounds the time on a large site


def validate(
    learner: MapLearner, tasks: Tasks, ring: Fold, session: Session, spec: Spec, seed: int
) -> tuple[ViewSpec, float]:
    """One view as calibrated, and its mean error. `session` and `spec` have only that view.

    Args:
        ring: the whole site's map at the cells around the floor, which the folds lack.
    """
    rng, noise = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    errors, ratios, misfits, agreements, places, off_floor = [], [], [], [], [], []
    around = _fold_model(learner, ring, np.zeros(len(learner.initial()), np.float32), spec)
    for fold in tasks.folds:
        support = fold.held_out[
            rng.permutation(np.flatnonzero(~fold.unseen & ~tasks.samples.on_foot[fold.held_out]))[:FULL_SUPPORT]
        ]
        with torch.no_grad():
            offset = learner.offset(tasks.descriptors(fold, support), noise).numpy()
        unseen = fold.held_out[fold.unseen]
        model, query = (
            _fold_model(learner, fold, offset, spec),
            session.subset(unseen[:: len(unseen) // _MOST_TESTED + 1]),
        )
        with suppress(UserError):  # the box, too, would go on with the model that it has
            model = adapt_model(model, session.subset(support)).model if len(support) else model
        query = query.rotated(model.extractor, model.alignment.phases_rad)
        stays, live = query.samples, query.windows
        # A day's labels were made to agree with its own map, so their errors come on top of what is measured.
        measured_m = model.floor.errors_m(model.evidence(stays.features).log_likelihood, stays.xy_m)
        errors.append(np.hypot(measured_m, spec.label_error_m))
        evidence = model.evidence(live.features, live.frames)
        estimates = model.floor.estimate(model.floor.heat(evidence.log_likelihood))
        beyond = log_mass(around, around.evidence(live.features, live.frames).log_likelihood)
        off_floor.append(beyond - log_mass(model, evidence.log_likelihood))
        misfits.append(mean_misfit(evidence.misfit))
        off_m = np.hypot(np.linalg.norm(estimates.xy_m - live.xy_m, axis=1), spec.label_error_m)
        ratios.append(off_m / estimates.radius_m)
        values = len(tasks.folds) * len(live) * len(model.receivers) ** 2 * len(fold.cells.xy_m)
        live = live[:: int(values / _AGREEMENT_VALUES) + 1]
        agreements.append(agreement(model, live.features, range(len(model.receivers))))
        places.append(live.place_m)
    errors_m, agreement_nats = np.hstack(errors), np.vstack(agreements)
    trust = len(errors_m) / (len(errors_m) + _PRIOR_POINTS)
    usual_nats = np.ma.masked_invalid(agreement_nats).mean(axis=0).filled(0)
    limit = _chance_drift(deficit(usual_nats, agreement_nats), np.vstack(places), rng)
    typical_misfit = float(np.median(np.hstack(misfits)))
    scale = np.quantile(np.hstack(ratios) / widening(np.hstack(misfits) / typical_misfit), COVERAGE)
    usual_scale = _USUAL_RADIUS_SCALE / (_USUAL_WIDENING if around.has_phases.any() else 1)
    has_rssi = np.any([fold.radio_map.has_rssi for fold in tasks.folds], axis=0)
    view = ViewSpec(
        usable=spec.views[0].usable,
        radius_scale=round(scale**trust * usual_scale ** (1 - trust), 3),
        typical_misfit=round(typical_misfit, 3),
        usual_agreement=usual_nats.round(3).tolist(),
        drift_limit=round(trust * limit + (1 - trust) * _USUAL_DRIFT_LIMIT, 3),
        faint_dbm=faint_levels_dbm(np.where(has_rssi, tasks.samples.features[..., -1], np.nan)),
        doubt_nats=doubt_limit_nats(np.hstack(off_floor)),
    )
    return view, float(errors_m.mean())


def _fold_model(learner: MapLearner, fold: Fold, offset: Floats, spec: Spec) -> Model:
    own = replace(learner.view_arrays(fold.radio_map), offsets=offset[None])
    arrays = ModelArrays(
        fold.cells.xy_m,
        fold.cells.log_prior,
        np.zeros((len(spec.cores), 0, 0)),
        np.zeros(0),
        (own,),
        fold.basis,
        fold.cells.floor,
    )
    return Model(
        Bundle(spec.model_copy(update={"inside_cells": fold.cells.inside, "anchors": ()}), arrays, {}), "torch"
    )


def _chance_drift(deficits: Floats, xy_m: Floats, rng: np.random.Generator) -> float:
    """The statistic's quantile over made-up walks: each meets one sample in each of some neighbouring patches."""
    found = [0.0]
    for own in deficits.T:
        heard = np.flatnonzero(np.isfinite(own))
        for centre_m in rng.choice(xy_m[heard], _WALKS // len(deficits.T)) if len(heard) else ():
            shuffled = rng.permutation(heard)
            met = shuffled[np.unique(np.floor(xy_m[shuffled]) @ [1, 1j], return_index=True)[1]]
            nearest = met[np.linalg.norm(xy_m[met] - centre_m, axis=1).argsort()]
            found.append(drift_statistic(own[nearest[: rng.integers(LEAST_PATCHES, MOST_PATCHES + 1)]]))
    return float(np.quantile(found, _DRIFT_QUANTILE))
