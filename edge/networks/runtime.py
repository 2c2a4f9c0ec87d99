"""`--runtime torch`: the networks themselves, behind the calls of the ONNX graphs."""

from collections.abc import Mapping

import torch

from edge.arrays import Array
from edge.networks import NETWORKS, inner_step


class TorchRuntime:
    locates_parts = True

    def __init__(self, network: str) -> None:
        self._network = NETWORKS[network]

    def run(self, graph: str, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """The outputs of one graph, by name."""
        tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
        with torch.no_grad():
            return {name: output.numpy() for name, output in self.call(graph, tensors).items()}

    def call(self, graph: str, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """The same on tensors, for export to trace."""
        if graph == "prepare":
            return self._network.prepare(tensors, tensors["parameters"])
        if graph in ("locate", "locate_parts"):
            log_likelihood, misfit = getattr(self._network, graph)(tensors, tensors["features"], tensors["heard"])
            return {"log_likelihood": log_likelihood, "misfit": misfit}
        support = (tensors[name] for name in ("parameters", "features", "heard", "xy_m", "weight"))
        return {"stepped": inner_step(self._network, tensors, *support)}
