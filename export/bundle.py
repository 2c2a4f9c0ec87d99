"""Adds the graphs to a trained model's arrays, checks them against torch, and writes the bundle."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from edge.files import write_atomically
from edge.model.bundle import Bundle, bundle_bytes
from edge.model.model import Model
from export import traced

AGREEMENT_M = 0.01


def write_bundle(bundle: Bundle, features: Floats, xy_m: Floats, out: Path) -> float:
    """Write a bundle that has no graphs yet, and return how far apart [m] its two runtimes came out.

    Args:
        features, xy_m: some aligned fingerprints (n, views, receivers, size) and their places (n, 2), to check with.
    """
    bundle = replace(bundle, graphs=_graphs(bundle, features))
    if not (apart_m := disagreement_m(bundle, features, xy_m)) <= AGREEMENT_M:
        raise RuntimeError(f"the ONNX graphs are {apart_m:.3f} m away from torch, so no bundle was written")
    write_atomically(out, bundle_bytes(bundle))
    return apart_m


def disagreement_m(bundle: Bundle, features: Floats, xy_m: Floats) -> float:
    """The largest distance between the two runtimes' positions, each adapted on half of the points."""
    positions_m = []
    for model in (Model(bundle, "onnx"), Model(bundle, "torch")):
        adapted = model.adapted(model.descend(model.parameters, features[::2], xy_m[::2]))
        positions_m.append(adapted.estimate(adapted.evidence(features)).xy_m)
    return float(np.linalg.norm(positions_m[0] - positions_m[1], axis=1).max())


def _graphs(bundle: Bundle, features: Floats) -> dict[str, bytes]:
    if bundle.spec.network == traced.NETWORK:
        return traced.kept_graphs()
    from export.graphs import trace_graphs  # slow to import

    return trace_graphs(bundle.spec.network, bundle.arrays.inputs(0), features[:, 0], {})
