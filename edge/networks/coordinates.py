"""The paper's network (section V-A3): fully connected, from all receivers' amplitudes to coordinates.

Arrays, for R receivers:
    input_mean (R, tones), input_scale (R, 1): standardize the amplitudes. A silent receiver counts as its mean.
    centre_m (2,), spread_m (1,): the origin and the unit of the coordinates, so that one step size suits every floor.
    sigma_m (1,): the width of the Gaussian that the network answers with.
"""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import linear

from edge.networks.network import Arrays

HIDDEN = (256, 128, 64)
OUTPUTS = 3  # x, y, and the height above that of the survey


def layer_shapes(inputs: int) -> dict[str, tuple[int, ...]]:
    """The weights and biases, in the order of the flat parameters."""
    shapes: dict[str, tuple[int, ...]] = {}
    for layer, (before, after) in enumerate(pairwise((inputs, *HIDDEN, OUTPUTS))):
        shapes |= {f"weights{layer}": (after, before), f"biases{layer}": (after,)}
    return shapes


class Coordinates:
    def prepare(self, arrays: Arrays, parameters: Tensor) -> Arrays:
        shapes = layer_shapes(arrays["input_mean"].numel())
        parts = parameters.split([torch.Size(shape).numel() for shape in shapes.values()])
        return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}

    def locate(self, arrays: Arrays, features: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
        apart = (positions_m(arrays, features, heard)[:, None] - arrays["cells_m"]) / arrays["sigma_m"]
        return -(apart**2).sum(2) / 2, 0 * heard[..., :1]

    def support_loss(self, arrays: Arrays, parameters: Tensor, features: Tensor, heard: Tensor, xy_m: Tensor) -> Tensor:
        """The mean squared error of the three coordinates."""
        return (residuals(arrays | self.prepare(arrays, parameters), features, heard, xy_m) ** 2).mean(1)


def standardized(arrays: Arrays, features: Tensor, heard: Tensor) -> Tensor:
    """(points, R, tones): what the network sees."""
    return heard * (features - arrays["input_mean"]) / arrays["input_scale"]


def last_hidden(prepared: Arrays, features: Tensor, heard: Tensor) -> Tensor:
    """(points, 64), from the arrays together with what `prepare` gave."""
    values = standardized(prepared, features, heard).flatten(1)
    for layer in range(len(HIDDEN)):
        values = linear(values, prepared[f"weights{layer}"], prepared[f"biases{layer}"]).relu()
    return values


def positions_m(prepared: Arrays, features: Tensor, heard: Tensor) -> Tensor:
    """(points, 2): the horizontal part of f(x)."""
    return prepared["centre_m"] + prepared["spread_m"] * _outputs(prepared, features, heard)[:, :2]


def residuals(prepared: Arrays, features: Tensor, heard: Tensor, xy_m: Tensor) -> Tensor:
    """(points, 3): f(x) less the true place, in units of `spread_m`."""
    place = (xy_m - prepared["centre_m"]) / prepared["spread_m"]
    return _outputs(prepared, features, heard) - torch.cat([place, 0 * place[:, :1]], dim=1)


def _outputs(prepared: Arrays, features: Tensor, heard: Tensor) -> Tensor:
    last = len(HIDDEN)
    return linear(last_hidden(prepared, features, heard), prepared[f"weights{last}"], prepared[f"biases{last}"])
