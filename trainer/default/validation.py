"""Tries the learned model on the held-out samples, to calibrate its radius and to know how well receivers fit."""

from dataclasses import dataclass

import numpy as np
import torch

from edge.arrays import Floats
from edge.model.floor import COVERAGE, Floor
from edge.model.model import MOST_MISFIT
from trainer.default.learner import MapLearner
from trainer.default.tasks import FULL_SUPPORT, Tasks

_USUAL_RADIUS_SCALE = 0.9
_PRIOR_POINTS = 60  # the usual scale weighs as much as this many held-out points


@dataclass(frozen=True)
class Validation:
    """`errors_m` (held out,) and `usual_misfit` (receivers, kinds)."""

    errors_m: Floats
    radius_scale: float
    usual_misfit: Floats


def validate(learner: MapLearner, tasks: Tasks, cell_m: float, seed: int) -> Validation:
    """A held-out round is first adapted on ten of its other points. One-round sites are not adapted."""
    rng, noise = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    errors, radii, misfits = [], [], []
    for fold in tasks.folds:
        support = rng.permutation(np.flatnonzero(~fold.unseen))[:FULL_SUPPORT]
        task = tasks.trial(fold, support, np.flatnonzero(fold.unseen))
        with torch.no_grad():
            log_likelihood, misfit = learner.locate(learner.adapt(task, noise), task)
        cells_m = fold.cells.xy_m
        floor = Floor(cells_m, fold.cells.log_prior, len(cells_m), cell_m, None)
        estimates = floor.estimate(floor.heat(log_likelihood.numpy()))
        errors.append(np.linalg.norm(estimates.xy_m - task.query.xy_m.numpy(), axis=1))
        radii.append(estimates.radius_m)
        misfits.append(misfit.numpy().clip(max=MOST_MISFIT))
    errors_m, misfit_all = np.hstack(errors), np.vstack(misfits)
    measured = np.quantile(errors_m / np.hstack(radii), COVERAGE)
    trust = len(errors_m) / (len(errors_m) + _PRIOR_POINTS)
    usual_misfit = (misfit_all.sum(axis=0) + 3) / ((misfit_all > 0).sum(axis=0) + 3)
    return Validation(errors_m, measured**trust * _USUAL_RADIUS_SCALE ** (1 - trust), usual_misfit)
