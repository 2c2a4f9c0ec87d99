"""The two ways to run a bundle's network: its ONNX graphs, or the torch code that they were traced from."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, Protocol

from edge.arrays import Array
from edge.extras import require_extra
from edge.model.bundle import PARTS_GRAPH, Bundle

RuntimeName = Literal["onnx", "torch"]


class Runtime(Protocol):
    """It `locates_parts` if the cells and receivers may be others than the bundle's. Those of format 1 cannot."""

    locates_parts: bool

    def run(self, graph: str, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """The outputs of one graph, by name. Inputs that the graph does not use are ignored."""


class OnnxRuntime:
    def __init__(self, graphs: dict[str, bytes]) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # The graphs are small: more threads only spin, and take a Pi's cores from the capture.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # An arena would keep the memory of the largest batch for good.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.log_severity_level = 4

        @cache  # the locator never needs the step's session, nor its memory
        def session(graph: str) -> tuple[Any, list[str], list[str]]:
            opened = onnxruntime.InferenceSession(graphs[graph], options, providers=["CPUExecutionProvider"])
            return opened, [each.name for each in opened.get_inputs()], [each.name for each in opened.get_outputs()]

        self._session = session
        for graph in ("prepare", "locate"):
            session(graph)
        self.locates_parts = PARTS_GRAPH in graphs

    def run(self, graph: str, inputs: Mapping[str, Array]) -> dict[str, Array]:
        session, needed, outputs = self._session(graph)
        return dict(zip(outputs, session.run(outputs, {name: inputs[name] for name in needed}), strict=True))


def open_runtime(bundle: Bundle, name: RuntimeName) -> Runtime:
    if name == "onnx":
        return OnnxRuntime(bundle.graphs)
    require_extra("--runtime torch", "torch")
    from edge.networks.runtime import TorchRuntime

    return TorchRuntime(bundle.spec.network)
