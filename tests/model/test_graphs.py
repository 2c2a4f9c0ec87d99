"""The graphs that are kept in the package, against the torch code that they were traced from."""

import numpy as np
import pytest

from edge.model.runtime import OnnxRuntime
from edge.networks.runtime import TorchRuntime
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
