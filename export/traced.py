"""The default network's graphs, which suit any site. Tracing takes long, so they are kept in the package.

`make graphs` renews them from the torch code, and a test fails until that is done.
"""

import ast
import hashlib
from pathlib import Path

import numpy as np

from edge.arrays import Array
from edge.fingerprint.arrival import DIRECTIONS, LEVELS, WINDOWS
from edge.fingerprint.products import PRODUCTS
from edge.model.bundle import GRAPHS, PARTS_GRAPH
from edge.networks.map_head import FIELD_SIZES, WEIGHT_SIZES
from edge.radio_map.arrays import RadioMap

NETWORK = "map_head"
FOLDER = Path(__file__).with_name(NETWORK)
DIGEST_FILE = FOLDER / "source.sha256"
_SOURCES = ("edge/networks/map_head.py", "edge/networks/network.py", "edge/networks/runtime.py", "export/graphs.py")


def kept_graphs() -> dict[str, bytes]:
    return {graph: (FOLDER / f"{graph}.onnx").read_bytes() for graph in (*GRAPHS, PARTS_GRAPH)}


def source_digest() -> str:
    """Of the code that the graphs are traced from, whatever its comments and layout."""
    code = [ast.unparse(ast.parse((FOLDER.parents[1] / name).read_bytes())) for name in _SOURCES]
    return hashlib.sha256("".join(code).encode()).hexdigest()


def example(receivers: int, cells: int, functions: int, points: int) -> tuple[dict[str, Array], Array]:
    """Random arrays of one view, and features (points, receivers, size)."""
    parameters = (sum(WEIGHT_SIZES) + receivers * sum(FIELD_SIZES) * functions,)
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(RadioMap._fields, (receivers, PRODUCTS, cells))
    shapes |= dict.fromkeys(("level_mean", "level_spread"), (receivers, LEVELS, cells))
    shapes |= dict.fromkeys(("antennas", "has_rssi"), (receivers,))
    shapes |= {"log_norm": (receivers, WINDOWS, cells), "level_mix": (receivers, LEVELS, LEVELS)}
    shapes |= {"basis": (receivers, functions, cells), "cells_m": (cells, 2)}
    shapes |= {"initial": parameters, "step_size": parameters, "features": (points, receivers, DIRECTIONS + LEVELS)}
    rng = np.random.default_rng(0)
    arrays: dict[str, Array] = {name: rng.uniform(0.1, 0.3, shape).astype("f") for name, shape in shapes.items()}
    return arrays, arrays.pop("features")


def renew() -> None:
    from export.graphs import trace_graphs

    sizes = {"receivers": 7, "cells": 53, "functions": 13, "points": 19}  # that no fixed axis has
    arrays, features = example(**sizes)
    sizes |= {"parameters": len(arrays["initial"]), "terms": 3 * sizes["receivers"], "parts": 9}
    free = {size: name for name, size in sizes.items()}
    for graph, content in trace_graphs(NETWORK, arrays, features, free, sizes["parts"]).items():
        (FOLDER / f"{graph}.onnx").write_bytes(content)
    DIGEST_FILE.write_text(source_digest() + "\n")


if __name__ == "__main__":
    renew()
