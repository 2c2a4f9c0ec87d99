"""The networks and their inner step, written once in torch. Nothing else in `edge` imports torch.

The trainer meta-learns through these functions, `--runtime torch` calls them, and export traces them into ONNX.
"""

from edge.networks.coordinates import Coordinates
from edge.networks.map_head import MapHead
from edge.networks.network import Arrays, Network, inner_step

NETWORKS: dict[str, Network] = {"map_head": MapHead(), "coordinates": Coordinates()}

__all__ = ["NETWORKS", "Arrays", "Network", "inner_step"]
