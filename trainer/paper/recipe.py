"""The paper recipe from end to end. The settings are those of section V-A3."""

from dataclasses import replace

import numpy as np
import torch

from edge.arrays import Floats
from edge.errors import UserError
from edge.model.arrays import ModelArrays, ViewArrays
from edge.model.bundle import ViewSpec
from trainer.cells import floor_cells
from trainer.meta import MetaSettings
from trainer.model import TrainedModel, TrainSettings, site_arrays, site_spec
from trainer.paper.learner import CoordinateLearner
from trainer.paper.tasks import Tasks
from trainer.rounds import SiteData
from trainer.scan import Scan

EXTRACTOR = "amplitude"
SETTINGS = TrainSettings(recipe="paper", meta=MetaSettings(iterations=1200))

_VALIDATION_TASKS = 12
_MEAN_OVER_SIGMA = np.sqrt(np.pi / 2)  # of the distance from the middle of a round Gaussian


def fit(data: SiteData, settings: TrainSettings) -> TrainedModel:
    """Tasks span the whole room, since a deployed locator is not told which part of it a device is in."""
    if data.places.floor.any() or any(each.is_day for each in data.rounds):
        fix = "Use the default recipe, or choose points or strolls of the first floor with --rounds."
        raise UserError("--recipe paper", "it knows neither floors nor days", fix)
    floor_cells(data.site, *data.places)  # a floor that cannot be used is refused before the training
    learner = CoordinateLearner(Tasks(data, settings.seed), settings)
    learner.fit()
    return as_model(data, learner)


def as_model(data: SiteData, learner: CoordinateLearner) -> TrainedModel:
    """A trained learner, with a Gaussian as wide as its error on the held-out places."""
    settings, tasks, cells = learner.settings, learner.tasks, floor_cells(data.site, *data.places)
    noise = torch.Generator().manual_seed(settings.seed)
    with torch.no_grad():
        misses_m = [
            learner.locate(learner.adapt(task, noise), task) - task.query.xy_m
            for task in tasks.validation(_VALIDATION_TASKS, np.random.default_rng(settings.seed))
        ]
    if not np.isfinite(error_m := torch.cat(misses_m).norm(dim=1).mean().item()):
        raise UserError("the training settings", "the inner steps diverge on this site", "Lower `inner_rate`.")
    features = tasks.samples(held_out=False).features
    usable = tuple(bool(np.isfinite(each).any()) for each in features.swapaxes(0, 1))
    untried = ViewSpec(usable=usable, usual_agreement=(0,) * len(data.cores))
    spec = site_spec(data, cells, settings.recipe, [untried], inner_steps=settings.inner_steps, error_m=error_m)
    network = tasks.scaling | {"sigma_m": np.array([max(error_m / _MEAN_OVER_SIGMA, cells.size_m)])}
    own = ViewArrays(learner.theta.detach().numpy(), learner.step_size().numpy(), network)
    arrays = replace(site_arrays(data, cells), views=(own,))
    view = data.extractor.views[0]
    metrics = {"meta_loss": {view: learner.losses}, "validation_loss": {view: learner.validation_losses.tolist()}}
    return TrainedModel.of(data, settings, spec, arrays, [learner.generator], metrics)


def deployed_arrays(model: TrainedModel, scan: Scan | None) -> ModelArrays:
    """A scan reaches this network only through the generator."""
    return model.arrays


def condition(model: TrainedModel, arrays: ModelArrays, scan: Scan, xy_m: Floats) -> Floats:
    """Y of section III: for each support point (n, 2), the material proportions of all its links."""
    return scan.descriptors(xy_m).reshape(len(xy_m), -1)
