"""The default recipe from end to end: align the rounds, fit the map, meta-learn, validate."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from edge.arrays import Bools, Floats, distances_m
from edge.errors import UserError
from edge.model.arrays import ModelArrays
from edge.model.bundle import ViewSpec
from edge.networks.map_head import FIELD_SIZES, WEIGHT_SIZES
from edge.radio_map.fit import LEAST_SAMPLES, fit_map
from edge.radio_map.hearing import fit_hearing
from edge.radio_map.patches import in_patches
from edge.radio_map.radios import radios_of
from trainer.cells import Cells, floor_cells
from trainer.default.basis import FUNCTIONS, SHADOWS, blockage, descriptors, shadows, smooth_basis, with_shadows
from trainer.default.learner import MapLearner
from trainer.default.tasks import FULL_SUPPORT, Environment, Tasks
from trainer.default.validation import validate
from trainer.generator import GeneratorSettings
from trainer.labels.walks import labelled_and_aligned
from trainer.meta import MetaSettings, meta_train
from trainer.model import TrainedModel, TrainSettings, new_generator, site_arrays, site_spec
from trainer.parallel import in_parallel
from trainer.rounds import SiteData
from trainer.scan import Scan

log = logging.getLogger(__name__)

EXTRACTOR = "arrival"
SETTINGS = TrainSettings(
    recipe="default",
    meta=MetaSettings(iterations=120, outer_rate=0.04, generator_rate=1e-3, anneal=True),
    generator=GeneratorSettings(channels=(16, 32), steps=5, fold=FUNCTIONS, initial_scale=0.02, predicts="offset"),
)

_LATER_VIEW_SHARE = 0.4  # of the iterations: a view that is only a fallback gets fewer
_WORTH_A_VIEW = 0.5  # of the points that a receiver heard at all


def fit(data: SiteData, settings: TrainSettings) -> TrainedModel:
    # The arrays are too small for threads within an operation, which only spin. Whole maps are fitted side by side.
    with threadpool_limits(1):
        return _fit(data, settings)


def _fit(data: SiteData, settings: TrainSettings) -> TrainedModel:
    data = labelled_and_aligned(data)
    site, cells = data.site, floor_cells(data.site, *data.places, walked=data.has_walks)
    radios = radios_of(site, data.extractor.cores)
    basis = np.pad([smooth_basis(cells, radio.position_m) for radio in radios], ((0, 0), (0, SHADOWS), (0, 0)))
    seen = _environment(data, cells)
    # Without a scan, a generator has nothing to condition on.
    settings = settings if seen else settings.model_copy(update={"offsets": "none"})
    descriptor_size = seen.proportions.shape[1] + len(radios) * SHADOWS + 2 if seen else 0
    parameter_count = sum(WEIGHT_SIZES) + len(radios) * sum(FIELD_SIZES) * FUNCTIONS
    session = data.as_one_session
    usable = _usable(data, session.samples.features)
    # Until a view is validated, its spec holds stand-ins.
    untried = [ViewSpec(usable=each.tolist(), usual_agreement=(0,) * len(radios), drift_limit=1) for each in usable]
    spec = site_spec(data, cells, settings.recipe, untried, inner_steps=settings.inner_steps, error_m=0)
    spec = spec.model_copy(update={"full_support": FULL_SUPPORT, "held_out_error_m": spec.centre_error_m / 3})
    if spec.unsurveyed:
        spec = spec.model_copy(update={"label_error_m": round(float(session.samples.label_error_m.mean()), 3)})
    # A day's labels come from a map, so they test none where there is a survey.
    testable = np.array([spec.unsurveyed or not each.is_day for each in data.rounds])[session.samples.session]

    views, errors_m, view_arrays, generators, losses = [], [], [], [], []
    for view, label in enumerate(data.extractor.views):
        log.info("Fitting the radio map for %s frames", label)
        samples = session.samples.view(view)
        samples = replace(samples, features=np.where(usable[view, :, None], samples.features, np.nan))
        tasks = Tasks(samples, testable, radios, cells, basis, seen, settings.seed)
        generators.append(new_generator(settings, parameter_count, descriptor_size))
        learner = MapLearner(tasks, len(radios), generators[-1], settings.inner_steps, narrow=view == len(usable) - 1)
        share = usable[view].any() * (_LATER_VIEW_SHARE if usable[:view].any() else 1)
        meta = settings.meta.model_copy(update={"iterations": round(settings.meta.iterations * share)})
        losses.append(meta_train(learner, meta, settings.seed, f"Meta-learning for {label} frames"))
        alone = spec.model_copy(update={"views": (untried[view],)})
        radio_map = fit_map(samples, radios, cells.xy_m, cells.floor, in_parallel)
        whole = replace(tasks.folds[0], cells=cells, radio_map=radio_map, basis=basis)
        ring = whole.at(np.arange(cells.inside, len(cells.xy_m)))
        validated, error_m = validate(learner, tasks, ring, session.only_view(view), alone, settings.seed)
        views.append(validated)
        errors_m += [round(error_m, 3)] if usable[view].any() else []
        view_arrays.append(learner.view_arrays(radio_map))

    spec = spec.model_copy(update={"views": tuple(views), "held_out_error_m": errors_m[0]})
    hearing = fit_hearing(session.samples, cells.xy_m, cells.floor)
    arrays = replace(site_arrays(data, cells), views=tuple(view_arrays), basis=basis, hearing=hearing)
    blocked = np.mean(list(seen.blockage.values()), axis=0) if seen else None
    metrics: dict[str, Any] = {"meta_loss": dict(zip(data.extractor.views, losses, strict=True))}
    model = TrainedModel.of(data, settings, spec, arrays, generators, metrics, blocked)
    return replace(model, survey=in_patches(session.samples))


def deployed_arrays(model: TrainedModel, scan: Scan | None) -> ModelArrays:
    """The bundle's arrays, with the shadows that a fresh scan shows of what was added since the rounds."""
    arrays, spec = model.arrays, model.spec
    if scan is None or arrays.basis is None or model.kept.blockage is None:
        return arrays
    cells = Cells(
        arrays.cells_m.astype(np.float64),
        arrays.log_prior,
        spec.inside_cells,
        spec.cell_m,
        arrays.floor_numbers,
    )
    return replace(arrays, basis=with_shadows(arrays.basis, shadows(blockage(scan, cells), model.kept.blockage)))


def condition(model: TrainedModel, arrays: ModelArrays, scan: Scan, xy_m: Floats) -> Floats:
    """The generator's Y for support points (n, 2)."""
    assert arrays.basis is not None
    floor_m = arrays.cells_m[: model.spec.inside_cells].astype(np.float64)
    shaded = arrays.basis[:, -SHADOWS:, distances_m(xy_m, floor_m).argmin(axis=1)]
    return descriptors(scan.descriptors(xy_m).reshape(len(xy_m), -1), shaded, xy_m, floor_m)


def _usable(data: SiteData, features: Floats) -> Bools:
    """(views, receivers): where the survey gave enough frames for a map."""
    heard = np.isfinite(features[..., :-1]).all(axis=3).sum(axis=0)
    usable: Bools = (heard >= LEAST_SAMPLES) & (heard >= _WORTH_A_VIEW * heard.max(axis=0))
    if not usable.any():
        folder = data.rounds[-1].folder
        raise UserError(folder, f"no receiver heard {LEAST_SAMPLES} or more points", "Survey more points.")
    for name, each in zip(data.site.receivers, usable.T, strict=True):
        if not each.any():
            log.warning("Receiver %s heard fewer than %d points, so the model will not use it", name, LEAST_SAMPLES)
    return usable


def _environment(data: SiteData, cells: Cells) -> Environment | None:
    scans = {index: each.scan for index, each in enumerate(data.rounds) if each.scan}
    if not scans or data.site.floors:  # a scan is of one room
        return None
    size = len(data.site.receivers) * len(next(iter(scans.values())).materials)
    proportions = [
        np.zeros((len(each.samples), size)) if each.descriptors is None else each.descriptors for each in data.rounds
    ]
    return Environment({index: blockage(scan, cells) for index, scan in scans.items()}, np.vstack(proportions))
