"""Traces a network's functions into ONNX graphs, which take the bundle's arrays as inputs."""

import logging
import warnings
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from edge.arrays import Array
from edge.model.bundle import PARTS_GRAPH
from edge.model.near import Near, NearTables
from edge.networks.runtime import TorchRuntime


class _Graph(nn.Module):
    """One function of a network, with its inputs and outputs in a fixed order."""

    def __init__(self, runtime: TorchRuntime, graph: str, names: list[str]) -> None:
        super().__init__()
        self._runtime, self._graph, self._names = runtime, graph, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._runtime.call(self._graph, dict(zip(self._names, inputs, strict=True))).values())


def trace_graphs(
    network: str, arrays: Mapping[str, Array], features: Array, free: Mapping[int, str], parts: int = 0
) -> dict[str, bytes]:
    """The ONNX models `prepare`, `locate` and `step`.

    Args:
        arrays: an example of one view's, with `initial`.
        features: an example (points, receivers, size), of two points or more.
        free: the example's lengths that may be any other later, with names for them. That of the points always may.
        parts: the length of an example for `locate_parts`, if that is wanted too.
    """
    start = {**arrays, "parameters": arrays["initial"]}
    heard = {"features": np.nan_to_num(features), "heard": np.isfinite(features).astype("f")}
    labels = {"xy_m": np.zeros((len(features), 2), "f"), "weight": np.ones(len(features), "f")}
    prepared = TorchRuntime(network).run("prepare", start)
    examples = {"prepare": start, "locate": {**arrays, **prepared, **heard}, "step": start | heard | labels}
    if parts:
        receivers, _, cells = arrays["expected"].shape
        whole = Near(np.arange(cells), np.arange(receivers))
        examples[PARTS_GRAPH] = dict(NearTables({**arrays, **prepared}, [whole] * parts))
        examples[PARTS_GRAPH] |= {name: np.stack([each] * parts) for name, each in heard.items()}
    return {graph: _trace(network, graph, example, free) for graph, example in examples.items()}


def _trace(network: str, graph: str, example: dict[str, Array], free: Mapping[int, str]) -> bytes:
    runtime, names = TorchRuntime(network), list(example)
    inputs = tuple(torch.tensor(array) for array in example.values())
    module: nn.Module = _Graph(runtime, graph, names)
    shapes = tuple({axis: free[size] for axis, size in enumerate(each.shape) if size in free} for each in inputs)
    for name in {"features", "heard", "xy_m", "weight"} & example.keys():
        shapes[names.index(name)][int(graph == PARTS_GRAPH)] = "points"
    if graph == "step":
        # The exporter cannot trace through a gradient, so that is first unrolled into plain operators.
        with torch.no_grad():
            module = make_fx(module, dict(torch._decomp.core_aten_decompositions()), tracing_mode="symbolic")(*inputs)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            inputs,
            input_names=names,
            output_names=list(runtime.run(graph, example)),
            dynamic_shapes=shapes if graph == "step" else (shapes,),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    used = {name for node in model.graph.node for name in node.input}
    for unused in [each for each in model.graph.input if each.name not in used]:
        model.graph.input.remove(unused)
    # The exporter notes where each operator came from, with the paths of the machine that ran it.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.input, *model.graph.output):
        part.ClearField("metadata_props")
    return bytes(model.SerializeToString())
