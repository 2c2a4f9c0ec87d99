"""What both generators share: the folded parameter sequence, its position embedding and the output scale."""

import math

import torch
from torch import Tensor, nn

from trainer.generator.settings import GeneratorSettings

POSITION_WAVES = 32


class OffsetGenerator(nn.Module):
    """g(z, Y) of eq. 7 and 12: from the support points' descriptors to an offset for every parameter.

    The offset is made as (rows, fold). Weights shared by all rows tell one from another by a position embedding.
    """

    waves: Tensor

    def __init__(
        self, parameter_count: int, descriptor_size: int, settings: GeneratorSettings, row_multiple: int = 1
    ) -> None:
        super().__init__()
        self.parameter_count, self.settings = parameter_count, settings
        self.descriptor_size = max(descriptor_size, 1)
        self.rows = math.ceil(parameter_count / settings.fold / row_multiple) * row_multiple
        # As a logarithm, so that the optimizer changes it by factors and it stays positive.
        self.log_scale = nn.Parameter(torch.tensor(math.log(settings.initial_scale)))
        # From a wave that turns almost every other row to one that spans them all.
        radians_per_row = 2.5 * self.rows ** -torch.linspace(0, 1, POSITION_WAVES, dtype=torch.float64)
        angles = torch.arange(self.rows)[:, None] * radians_per_row
        self.register_buffer("waves", torch.cat([angles.sin(), angles.cos()], dim=1).float(), persistent=False)

    def forward(self, descriptors: Tensor | None, rng: torch.Generator) -> Tensor:
        """An offset (parameter_count,).

        Args:
            descriptors: Y (support points, descriptor_size), in any order. None, or no points, is unconditioned.
            rng: the source of z. One on the CPU gives the same noise whichever device the module is on.
        """
        if descriptors is None or descriptors.numel() == 0:
            # One blank point, not a bypass: every weight still gets a gradient, as distributed training needs.
            descriptors = self.waves.new_zeros(1, self.descriptor_size)
        folded = self.generate(descriptors.to(self.waves), rng)
        return folded.flatten()[: self.parameter_count] * self.log_scale.exp()

    def generate(self, descriptors: Tensor, rng: torch.Generator) -> Tensor:
        """The offset (rows, fold) before its scale."""
        raise NotImplementedError


def output_layer(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts at zero, so that an untrained generator adds no offset of its own."""
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer
