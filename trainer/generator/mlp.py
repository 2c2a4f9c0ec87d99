"""NoDiff: the paper's deterministic counterpart of the diffusion generator (section V-D)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from trainer.generator.base import POSITION_WAVES, OffsetGenerator, output_layer
from trainer.generator.settings import GeneratorSettings


class MlpGenerator(OffsetGenerator):
    """h(Y): an MLP with about as many weights as the U-Net of the same settings. It draws no noise.

    With a dense output layer, that budget would leave two hidden units. So the last layer is shared by the rows of the
    folded offset, as the U-Net's is.
    """

    def __init__(self, parameter_count: int, descriptor_size: int, settings: GeneratorSettings) -> None:
        super().__init__(parameter_count, descriptor_size, settings)
        wide = settings.channels[1]
        self.per_point = nn.Sequential(nn.Linear(self.descriptor_size, 4 * wide), nn.SiLU())
        self.pooled = nn.Sequential(nn.Linear(4 * wide, 4 * wide), nn.SiLU(), nn.Linear(4 * wide, 2 * wide))
        self.position = nn.Linear(2 * POSITION_WAVES, 2 * wide)
        self.head = output_layer(2 * wide, settings.fold)

    def generate(self, descriptors: Tensor, rng: torch.Generator) -> Tensor:
        environment = self.pooled(self.per_point(descriptors).mean(dim=0))
        folded: Tensor = self.head(silu(self.position(self.waves) + environment))
        return folded
