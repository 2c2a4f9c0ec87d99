"""From a bundle's file to a model that can be relied on: checksums do not show that its parts fit together."""

from pathlib import Path

import numpy as np

from edge.arrays import Array
from edge.errors import UserError
from edge.fingerprint.anchor import SIGNATURE
from edge.fingerprint.products import PRODUCTS
from edge.model.bundle import Bundle, damaged, read_bundle
from edge.model.model import Model
from edge.model.runtime import RuntimeName
from edge.site.limits import MAX_COORDINATE_M, MAX_SPAN_M

# These bound the tracker's memory. The trainer stays well within both.
_MOST_CELLS_TIMES_RECEIVERS = 400_000
_WIDEST_GRID_CELLS = 2500
_LARGEST_VALUE = 1e9  # its square still fits a float32


def load_bundle(path: Path, runtime: RuntimeName, *, trial: bool = False) -> Model:
    """The model of a bundle as it came. With `trial`, each of its graphs has also been run."""
    bundle = read_bundle(path)
    try:
        _check_shapes(bundle)
        _check_floor(bundle)
        model = Model(bundle, runtime)
        if trial:
            features = model.trial_features()
            xy_m = model.floor.cells_m[:1].repeat(len(features), axis=0)
            evidence = model.adapted(model.descend(model.parameters, features, xy_m)).evidence(features)
            if not np.isfinite(evidence.log_likelihood).all():
                raise ValueError("its network gives no numbers")
    except UserError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no other base class
        raise damaged(path, error) from error
    return model


def _check_shapes(bundle: Bundle) -> None:
    """Of the arrays that are used outside the graphs, which check their own inputs."""
    spec, arrays = bundle.spec, bundle.arrays
    extractor = spec.new_extractor()
    receivers, cells, bank = len(spec.cores), len(arrays.cells_m), max(len(spec.offset_points_m), 1)
    if len(spec.views) != len(extractor.views):
        raise ValueError("its views are not those of its features")
    shapes: list[tuple[Array, tuple[int, ...]]] = [
        (arrays.cells_m, (cells, 2)),
        (arrays.log_prior, (cells,)),
        (arrays.floor_numbers, (cells,)),
        (arrays.anchor_signatures, (receivers, len(spec.anchors), SIGNATURE)),
        (arrays.feature_change, (len(spec.views), extractor.size)),
    ]
    shapes += [] if arrays.hearing is None else [(arrays.hearing, (receivers, cells))]
    for view in arrays.views:
        shapes += [(view.initial, (view.initial.size,)), (view.offsets, (bank, view.initial.size))]
        shapes += [(view.radio_map.expected, (receivers, PRODUCTS, cells))] if view.radio_map else []
    for array, shape in shapes:
        if array.shape != shape:
            raise ValueError(f"an array has the shape {array.shape}, not {shape}")
    for name, array in arrays.stored().items():
        may_be_unknown = array is arrays.anchor_signatures or array is arrays.feature_change
        largest = np.fmax if may_be_unknown else np.maximum  # the first passes over NaN
        if not largest.reduce(abs(array), None, initial=0) <= _LARGEST_VALUE:
            raise ValueError(f"{name} holds values that no training gives")


def _check_floor(bundle: Bundle) -> None:
    spec, cells_m = bundle.spec, bundle.arrays.cells_m
    if not spec.inside_cells <= len(cells_m) <= _MOST_CELLS_TIMES_RECEIVERS / len(spec.cores):
        raise ValueError(f"its floor has {len(cells_m)} cells")
    if abs(cells_m).max() > MAX_COORDINATE_M + MAX_SPAN_M:
        raise ValueError("its floor is too far from the origin")
    if spec.cell_m > MAX_SPAN_M or np.ptp(cells_m, axis=0).max() > _WIDEST_GRID_CELLS * spec.cell_m:
        raise ValueError(f"its cells of {spec.cell_m:g} m do not suit its floor")
    if not np.isin(bundle.arrays.floor_numbers, range(len(spec.site.floor_names))).all():
        raise ValueError("some of its cells are on no floor of its site")
    if not -80 < bundle.arrays.log_prior.min() <= bundle.arrays.log_prior.max() <= 0:
        raise ValueError("log_prior holds no probabilities")
