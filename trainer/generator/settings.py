"""The generators' settings. The defaults are the paper's, but for the fold and the output scale."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from edge.settings import Settings

NoiseRate = Annotated[float, Field(gt=0, lt=1)]


class GeneratorSettings(Settings):
    """
    Attributes:
        channels: of the U-Net's two levels. The first is also the width of the cross-attention.
        steps, beta_first, beta_last: the linear noise schedule.
        fold: this many neighbouring parameters become the channels of one position; 1 is the paper's sequence.
        initial_scale: of the offset, and learned from there. The sampler's own output is of unit size.
        predicts: what the U-Net's output stands for. With "noise", as in the paper, most of the starting noise stays
            in the offset. With "offset" the noise is derived from a predicted clean offset, and the last step removes
            all of it.
    """

    channels: tuple[PositiveInt, PositiveInt] = (64, 128)
    steps: PositiveInt = 20
    beta_first: NoiseRate = 1e-4
    beta_last: NoiseRate = 0.02
    fold: PositiveInt = 256
    initial_scale: PositiveFloat = 1e-3
    predicts: Literal["noise", "offset"] = "noise"
