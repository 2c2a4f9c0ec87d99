"""Models with another radio map, or on fewer cells."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from edge.arrays import Array, Floats, Ints
from edge.fingerprint.samples import Samples
from edge.learning.smoother import Path, Smoother
from edge.model.arrays import ModelArrays
from edge.model.bundle import Bundle
from edge.model.floor import Floor
from edge.model.model import Model
from edge.radio_map.arrays import RadioMap
from edge.radio_map.fit import fit_map
from edge.radio_map.patches import in_patches
from edge.radio_map.radios import radios_of

RunAll = Callable[..., Iterable[RadioMap[Array]]]

_COARSE_CELLS, _COARSE_CELL_M = 400, (0.2, 0.5)
_ROUGH_PATCHES, _ROUGH_PATCH_M = 130, (0.6, 1.0)  # on a floor
_PRIOR_POWER = 0.2
_AT_A_TIME = 2000  # windows


def remapped(model: Model, samples: Samples, run_all: RunAll = map) -> Model:
    """With the maps of these aligned samples, and the same name and parameters."""
    arrays, radios = model.bundle.arrays, radios_of(model.spec.site, model.extractor.cores)
    views = []
    for view, own in enumerate(arrays.views):
        heard = replace(samples, features=np.where(model.usable[view, :, None], samples.features[:, view], np.nan))
        radio_map = fit_map(heard, radios, arrays.cells_m.astype(np.float64), arrays.floor_numbers, run_all)
        views.append(replace(own, network=radio_map._asdict()))
    other = model_of(replace(model.bundle, arrays=replace(arrays, views=tuple(views))))
    return other.adapted(model.parameters, name=model.name)


def coarse(model: Model, view: int) -> Model:
    """One view, on every second or third line of the grid and no cell around it: enough to label by, and quick."""
    floor, arrays, own = model.floor, model.bundle.arrays, model.bundle.arrays.views[view]
    step = max(1, int(coarse_cell_m(floor.inside * floor.cell_m**2) / floor.cell_m + 0.3))
    lines = np.rint((floor.cells_m[: floor.inside] - floor.cells_m[: floor.inside].min(axis=0)) / floor.cell_m)
    cells = np.flatnonzero((lines % step == step // 2).all(axis=1))
    assert arrays.basis is not None
    fewer = ModelArrays(
        arrays.cells_m[cells],
        arrays.log_prior[cells],
        arrays.anchor_signatures,
        arrays.feature_change,
        (replace(own, network=RadioMap.among(own.network).at(cells)._asdict()),),
        arrays.basis[..., cells],
        arrays.floor_numbers[cells],
    )
    changes = {"inside_cells": len(cells), "cell_m": step * floor.cell_m, "views": (model.spec.views[view],)}
    bundle = replace(model.bundle, arrays=fewer, spec=model.spec.model_copy(update=changes))
    return model_of(bundle).adapted([model.parameters[view]])


def coarse_cell_m(area_m2: float) -> float:
    return float(np.clip(np.sqrt(area_m2 / _COARSE_CELLS), *_COARSE_CELL_M))


def cross_evidence(model: Model, known: Samples, walk: Samples, folds: int, run_all: RunAll = map) -> Floats:
    """A labelled walk's log-likelihood (n, cells), each stretch by a rough map of all else, and of what is `known`."""
    area_m2 = model.floor.inside * model.floor.cell_m**2 / len(np.unique(model.floor.cell_floor))
    patch_m = np.clip(np.sqrt(area_m2 / _ROUGH_PATCHES), *_ROUGH_PATCH_M)
    found, part = np.empty((len(walk), len(model.floor.cells_m)), np.float32), deal_stretches(walk, folds)
    for fold in np.unique(part).tolist():
        fitted = remapped(model, in_patches(Samples.join([known, walk[part != fold]]), patch_m), run_all)
        found[part == fold] = fitted.evidence(walk.features[part == fold], walk.frames[part == fold]).log_likelihood
    return found


def deal_stretches(walk: Samples, parts: int) -> Ints:
    """(n,) the stretches are dealt in turn, so that each part covers all the floor that was walked."""
    starts = np.append(False, walk.group[1:] != walk.group[:-1])
    part: Ints = starts.cumsum() % parts
    return part


def likeliest_path(floor: Floor, log_likelihood: Floats, walked_s: Floats) -> Path:
    """Of a walk's evidence (n, cells) over cells that all lie on the grid, as those of a `coarse` model do."""
    smoother = Smoother(floor.cells_m, floor.cell_floor, floor.cell_m)
    parts = []
    for rows in np.array_split(np.arange(len(walked_s)), len(walked_s) // _AT_A_TIME + 1):
        logits = log_likelihood[rows] + _PRIOR_POWER * floor.log_prior.astype(np.float32)
        parts.append(vars(smoother.path(smoother.heat(logits, walked_s[rows]))).values())
    return Path(*map(np.concatenate, zip(*parts, strict=True)))


def labelled(walk: Samples, path: Path) -> Samples:
    """A path's spread allows for the noise of single windows, and not for the errors that they share."""
    return replace(walk, xy_m=path.xy_m, floor=path.floor, label_error_m=2 * path.spread_m + 0.05)


def model_of(bundle: Bundle) -> Model:
    """Training has no graphs yet, and the box has no torch."""
    return Model(bundle, "onnx" if bundle.graphs else "torch")
