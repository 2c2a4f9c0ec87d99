"""A rough model to judge labels by: one view's radio map on a coarse grid, with nothing meta-learned."""

from dataclasses import replace

import numpy as np

from edge.fingerprint.anchor import Anchors
from edge.fingerprint.samples import Samples
from edge.model.arrays import ModelArrays
from edge.model.bundle import Bundle, ViewSpec
from edge.model.model import Model
from edge.radio_map.fit import LEAST_SAMPLES, fit_map
from edge.radio_map.radios import radios_of
from trainer.cells import Cells, floor_cells
from trainer.default.basis import FUNCTIONS
from trainer.default.learner import MapLearner
from trainer.model import site_spec
from trainer.parallel import in_parallel
from trainer.rounds import SiteData, places_of


def sketch(data: SiteData, samples: Samples, anchors: Anchors, view: int, cells: Cells | None = None) -> Model:
    """Of aligned samples, on `cells` or else around them. It takes features of this view alone: see `only_view`."""
    count, radios = len(data.site.receivers), radios_of(data.site, data.extractor.cores)
    cells = cells or floor_cells(data.undrawn_site, *places_of(samples), coarse=True)
    learner = MapLearner(None, count, None, 0, narrow=view == len(data.extractor.views) - 1)  # type: ignore[arg-type]
    own = learner.view_arrays(fit_map(samples.view(view), radios, cells.xy_m, cells.floor, in_parallel))
    basis = np.zeros((count, FUNCTIONS, cells.inside), np.float32)
    basis[:, 0] = 1
    usable = np.isfinite(samples.features[:, view, :, :-1]).all(axis=2).sum(axis=0) >= LEAST_SAMPLES
    untried = ViewSpec(usable=usable.tolist(), usual_agreement=(0,) * count)
    spec = site_spec(data, cells, "default", (untried,), inner_steps=0, error_m=0).model_copy(
        update={"anchors": anchors.macs}
    )
    views = (replace(own, offsets=np.zeros_like(own.initial)[None]),)
    arrays = ModelArrays(cells.xy_m, cells.log_prior, anchors.signatures, np.zeros(0), views, basis, cells.floor)
    return Model(Bundle(spec, arrays, {}), "torch")
