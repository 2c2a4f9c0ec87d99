"""The contract between a recipe and the edge box, and the inner step that all recipes share."""

from typing import Protocol

import torch
from torch import Tensor

Arrays = dict[str, Tensor]


class Network(Protocol):
    """Pure functions of `arrays`, which adaptation leaves alone, and `parameters`, one flat vector that it changes.

    `features` and `heard` are (points, receivers, size): `heard` weighs each up to 1; if unheard, both are 0.
    Every network's arrays hold `cells_m` (cells, 2), and `step_size`, which broadcasts to the parameters.
    """

    def prepare(self, arrays: Arrays, parameters: Tensor) -> Arrays:
        """What `locate` needs of the parameters, worked out once. It gets these along with the arrays."""

    def locate(self, arrays: Arrays, features: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
        """The log-likelihood (points, cells), and the misfit (points, receivers, 1) of each direction, 0 if unknown."""

    def support_loss(self, arrays: Arrays, parameters: Tensor, features: Tensor, heard: Tensor, xy_m: Tensor) -> Tensor:
        """(points,): the loss that the inner step descends."""


def inner_step(
    network: Network, arrays: Arrays, parameters: Tensor, features: Tensor, heard: Tensor, xy_m: Tensor, weight: Tensor
) -> Tensor:
    """One gradient step on the support points: eq. 8 and 13. A `weight` (points,) of 0 leaves a point out."""
    # `torch.func.grad` would do as well, but takes a second to import.
    meta_learning = torch.is_grad_enabled() and parameters.requires_grad
    with torch.enable_grad():
        at = parameters if meta_learning else parameters.detach().requires_grad_()
        loss = (network.support_loss(arrays, at, features, heard, xy_m) * weight).sum()
        (gradient,) = torch.autograd.grad(loss, at, create_graph=meta_learning)
    return parameters - arrays["step_size"] * gradient
