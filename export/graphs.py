"""Traces a network's three functions into ONNX graphs, which take the bundle's arrays as inputs."""

import logging
import warnings

import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from edge.arrays import Array
from edge.networks.runtime import TorchRuntime

_BATCHED = ("features", "heard")


class _Graph(nn.Module):
    """One function of a network, with its inputs and outputs in a fixed order."""

    def __init__(self, runtime: TorchRuntime, graph: str, names: list[str]) -> None:
        super().__init__()
        self._runtime, self._graph, self._names = runtime, graph, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._runtime.call(self._graph, dict(zip(self._names, inputs, strict=True))).values())


def trace(network: str, graph: str, example: dict[str, Array]) -> bytes:
    """The ONNX model of `prepare`, `locate` or `step`. Only `locate` takes any number of points."""
    runtime, names = TorchRuntime(network), list(example)
    inputs = tuple(torch.tensor(array) for array in example.values())
    module: nn.Module = _Graph(runtime, graph, names)
    shapes = None
    if graph == "step":
        # The exporter cannot trace through a gradient, so that is first unrolled into plain operators.
        module = make_fx(module, dict(torch._decomp.core_aten_decompositions()))(*inputs)
    elif graph == "locate":
        points = torch.export.Dim("points")
        shapes = (tuple({0: points} if name in _BATCHED else None for name in names),)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            inputs,
            input_names=names,
            output_names=list(runtime.run(graph, example)),
            dynamic_shapes=shapes,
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
