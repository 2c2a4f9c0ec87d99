"""A rough model to judge labels by: one view's radio map on a coarse grid, with nothing meta-learned."""

from dataclasses import replace

import numpy as np

from edge.fingerprint.anchor import Anchors
from edge.fingerprint.samples import Samples
from edge.model.arrays import ModelArrays
from edge.model.bundle import Bundle, Spec, ViewSpec
from edge.model.model import Model
from edge.radio_map.fit import LEAST_SAMPLES, fit_map
from edge.radio_map.radios import radios_of
from trainer.cells import floor_cells
from trainer.default.basis import FUNCTIONS
from trainer.default.learner import MapLearner
from trainer.parallel import in_parallel
from trainer.rounds import SiteData

_EVERY_NTH_CELL = 3


def best_view(data: SiteData) -> int:
    """The first of those in which about the most was heard."""
    heard = np.isfinite(data.samples.features[..., -2]).sum(axis=(0, 2))
    return int((heard >= heard.max() / 2).argmax())


def sketch(data: SiteData, samples: Samples, anchors: Anchors) -> Model:
    """Of aligned samples. It takes features of `best_view` alone: see `Session.only_view`."""
    view, count = best_view(data), len(data.site.receivers)
    # The outline is left out: wrong labels may lie beyond it.
    cells = floor_cells(data.site.model_copy(update={"outline_m": None}), np.unique(samples.xy_m, axis=0))
    cells = cells.at(np.arange(0, cells.inside, _EVERY_NTH_CELL))
    radios = radios_of(data.site, data.extractor.cores)
    learner = MapLearner(None, count, None, 0, narrow=view == len(data.extractor.views) - 1)  # type: ignore[arg-type]
    own = learner.view_arrays(fit_map(samples.view(view), radios, cells.xy_m, cells.floor, in_parallel))
    basis = np.zeros((count, FUNCTIONS, cells.inside), np.float32)
    basis[:, 0] = 1
    usable = np.isfinite(samples.features[:, view, :, :-1]).all(axis=2).sum(axis=0) >= LEAST_SAMPLES
    spec = Spec(
        site=data.site,
        recipe="default",
        extractor="arrival",
        network="map_head",
        cores=data.cores,
        features=data.extractor.settings,
        anchors=anchors.macs,
        views=(ViewSpec(usable=usable.tolist(), usual_agreement=(0,) * count),),
        cell_m=cells.size_m,
        inside_cells=cells.inside,
        inner_steps=0,
        held_out_error_m=0,
        centre_error_m=0,
    )
    views = (replace(own, offsets=np.zeros_like(own.initial)[None]),)
    arrays = ModelArrays(cells.xy_m, cells.log_prior, anchors.signatures, np.zeros(0), views, basis)
    return Model(Bundle(spec, arrays, {}), "torch")
