"""The graphs that are kept in the package, against the torch code that they were traced from."""

import numpy as np
import pytest

from edge.model.near import Near, NearTables, stored_by_cell
from edge.model.runtime import OnnxRuntime
from edge.networks.runtime import TorchRuntime
from edge.radio_map.arrays import BY_CELL
from export.traced import DIGEST_FILE, NETWORK, example, kept_graphs, source_digest


def test_the_graphs_were_traced_from_the_present_code():
    assert DIGEST_FILE.read_text().strip() == source_digest(), "run `make graphs`"


@pytest.mark.parametrize("sizes", [(1, 1, 1, 1), (3, 200, 36, 16), (32, 9, 5, 2)])
def test_they_agree_with_torch_for_any_number_of_receivers_cells_functions_and_points(sizes):
    arrays, features = example(*sizes)
    inputs = arrays | {"parameters": arrays["initial"], "features": 20 * features, "heard": np.ones_like(features)}
    inputs |= {"xy_m": features[:, 0, :2].copy(), "weight": features[:, 0, 2].copy()}
    for graph in ("prepare", "locate", "step"):
        wanted, found = (each.run(graph, inputs) for each in (TorchRuntime(NETWORK), OnnxRuntime(kept_graphs())))
        assert wanted.keys() == found.keys()
        for name, values in wanted.items():
            assert np.isfinite(values).all()
            np.testing.assert_allclose(found[name], values, rtol=2e-3, atol=1e-4 * abs(values).max(), err_msg=name)
        inputs |= wanted


@pytest.mark.parametrize("parts", [1, 5])
def test_several_parts_at_once_are_located_as_each_alone(parts):
    arrays, features = example(6, 40, 5, parts)
    runtime, rng = OnnxRuntime(kept_graphs()), np.random.default_rng(0)
    tables = arrays | runtime.run("prepare", arrays | {"parameters": arrays["initial"]})
    near = [Near(rng.permutation(40)[: rng.integers(5, 20)], rng.permutation(6)[:3]) for _ in range(parts)]
    for stored in tables, tables | {name: stored_by_cell(tables[name], 6) for name in BY_CELL}:
        cut = NearTables(stored, near)
        own = 20 * features[np.arange(parts)[:, None], cut.receivers][:, None]
        cut.given = {"features": own, "heard": np.ones_like(own)}
        for part, heard, found in zip(near, features, runtime.run("locate_parts", cut)["log_likelihood"], strict=True):
            mask = np.isin(np.arange(6), part.receivers)[None, :, None] * np.ones_like(heard)
            [wanted] = runtime.run("locate", tables | {"features": 20 * heard * mask, "heard": mask})["log_likelihood"]
            np.testing.assert_allclose(found[0, : len(part.cells)], wanted[part.cells], rtol=1e-4)
