"""Adds the graphs to a trained model's arrays, checks them against torch, and writes the bundle."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from edge.files import write_atomically
from edge.model.bundle import STEP_POINTS, Bundle, bundle_bytes
from edge.model.model import Model
from edge.networks.runtime import TorchRuntime
from export.graphs import trace

AGREEMENT_M = 0.01


def write_bundle(bundle: Bundle, features: Floats, xy_m: Floats, out: Path) -> float:
    """Write a bundle that has no graphs yet, and return how far apart [m] its two runtimes came out.

    Args:
        features, xy_m: some aligned fingerprints (n, views, receivers, size) and their places (n, 2), to check with.
    """
    arrays, network = bundle.arrays.inputs(0), bundle.spec.network
    rows = np.resize(np.arange(len(xy_m)), STEP_POINTS)
    heard = {"features": np.nan_to_num(features[rows, 0]), "heard": np.isfinite(features[rows, 0]).astype("f")}
    labels = {"xy_m": xy_m[rows].astype("f"), "weight": np.ones(STEP_POINTS, "f")}
    start = arrays | {"parameters": bundle.arrays.views[0].initial.astype("f")}
    prepared = TorchRuntime(network).run("prepare", start)
    examples = {"prepare": start, "locate": arrays | prepared | heard, "step": start | heard | labels}
    bundle = replace(bundle, graphs={graph: trace(network, graph, example) for graph, example in examples.items()})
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
