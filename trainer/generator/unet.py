"""The denoising network: a conditional 1-D U-Net with a cross-attention bottleneck (section V-A3).

Feature maps are (positions, channels), so each convolution is one matrix product: at these sizes that is quicker than
torch's convolutions, whose set-up costs more than their arithmetic.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from trainer.generator.base import POSITION_WAVES, output_layer
from trainer.generator.settings import GeneratorSettings

STRIDE = 4  # of each down- and upsampling layer


class Context(NamedTuple):
    """What stays the same through all the steps of one reverse process."""

    positions: Tensor  # (rows, narrow)
    feedback: Tensor  # (narrow, narrow): the head, then the stem
    keys: Tensor  # (attention width, support points), divided by the root of that width
    values: Tensor  # (support points, wide), through the attention's output projection


class Convolution(nn.Linear):
    """A circular convolution over three neighbouring positions."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(3 * inputs, outputs)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(torch.cat([input.roll(1, 0), input, input.roll(-1, 0)], dim=1))


class UNet(nn.Module):
    def __init__(self, descriptor_size: int, settings: GeneratorSettings) -> None:
        super().__init__()
        narrow, wide = settings.channels
        self.position = nn.Linear(2 * POSITION_WAVES, narrow)
        self.time = nn.Parameter(0.1 * torch.randn(settings.steps, narrow))
        self.stem = nn.Linear(settings.fold, narrow, bias=False)
        self.down_narrow = nn.Linear(STRIDE * narrow, narrow)
        self.encode_narrow = Convolution(narrow, narrow)
        self.down_wide = nn.Linear(STRIDE * narrow, wide)
        self.encode_wide = Convolution(wide, wide)
        self.norm = nn.LayerNorm(wide)
        self.query = nn.Linear(wide, narrow, bias=False)
        self.key = nn.Linear(descriptor_size, narrow, bias=False)
        self.value = nn.Sequential(nn.Linear(descriptor_size, narrow, bias=False), nn.Linear(narrow, wide, bias=False))
        # A value passes two projections: unit variance in the first keeps it as strong as the features that it joins.
        nn.init.normal_(next(self.value.parameters()))
        self.mix = nn.Sequential(Convolution(wide, 3 * wide), nn.SiLU(), nn.Linear(3 * wide, wide))
        self.up_wide = nn.Linear(wide, STRIDE * wide)
        self.decode_wide = nn.Linear(wide + narrow, wide)
        self.up_narrow = nn.Linear(wide, STRIDE * narrow)
        self.head = output_layer(narrow, settings.fold)  # the final 1 x 1 convolution

    def context(self, waves: Tensor, descriptors: Tensor) -> Context:
        keys = self.key(descriptors)  # K = W_K Y and V = W_V Y of eq. 6
        feedback = (self.stem.weight @ self.head.weight).T
        return Context(self.position(waves), feedback, keys.T * keys.shape[1] ** -0.5, self.value(descriptors))

    def forward(self, noise: Tensor, hidden: Tensor, t: int, context: Context) -> Tensor:
        """Features (rows, narrow) whose `head` is the prediction for z_t = noise + head(hidden).

        `noise` is (rows, fold) and `hidden` (rows, narrow). The rows divide by STRIDE twice.
        """
        fine = (context.positions + self.time[t - 1]).addmm(noise, self.stem.weight.T).addmm(hidden, context.feedback)
        middle = self.down_narrow(fine.view(len(fine) // STRIDE, -1))
        middle = middle + self.encode_narrow(silu(middle))
        coarse = self.down_wide(middle.view(len(middle) // STRIDE, -1))
        coarse = self.norm(coarse + self.encode_wide(silu(coarse)))

        attention = (self.query(coarse) @ context.keys).softmax(dim=1)  # eq. 6
        coarse = torch.addmm(coarse, attention, context.values)
        coarse = coarse + self.mix(coarse)

        raised = self.up_wide(coarse).view(len(middle), -1)
        middle = silu(self.decode_wide(torch.cat([raised, middle], dim=1)))
        return silu(fine + self.up_narrow(middle).view_as(fine))
