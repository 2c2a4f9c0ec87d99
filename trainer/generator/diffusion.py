"""The environment-conditioned diffusion generator (section III-A)."""

import math
from itertools import accumulate
from operator import mul

import torch
from torch import Tensor

from trainer.generator.base import OffsetGenerator
from trainer.generator.settings import GeneratorSettings
from trainer.generator.unet import STRIDE, UNet


class Schedule:
    """The linear noise schedule, and the two processes that it defines. `t` runs from 1 to the number of steps."""

    def __init__(self, settings: GeneratorSettings) -> None:
        betas = torch.linspace(settings.beta_first, settings.beta_last, settings.steps, dtype=torch.float64)
        self.alpha: list[float] = [1.0, *(1 - betas).tolist()]
        self.alpha_bar: list[float] = list(accumulate(self.alpha, mul))

    def noised(self, clean: Tensor, t: int, noise: Tensor) -> Tensor:
        """z_t from z_0: the marginal of eq. 4. Training never needs it, as no true offset is known."""
        return math.sqrt(self.alpha_bar[t]) * clean + math.sqrt(1 - self.alpha_bar[t]) * noise

    def noise_in(self, state: Tensor, t: int, clean: Tensor) -> Tensor:
        """The noise that turns `clean` into `state`: that marginal, solved for it."""
        return torch.add(state, clean, alpha=-math.sqrt(self.alpha_bar[t])) / math.sqrt(1 - self.alpha_bar[t])

    def denoised(self, state: Tensor, t: int, predicted_noise: Tensor, fresh_noise: Tensor) -> Tensor:
        """z_(t-1) from z_t: eq. 5. The posterior's deviation is zero at t = 1."""
        alpha, noise_variance = self.alpha[t], 1 - self.alpha_bar[t]
        sigma = math.sqrt((1 - alpha) * (1 - self.alpha_bar[t - 1]) / noise_variance)
        mean = torch.add(state, predicted_noise, alpha=-(1 - alpha) / math.sqrt(noise_variance))
        return torch.add(sigma * fresh_noise, mean, alpha=1 / math.sqrt(alpha))


class DiffusionGenerator(OffsetGenerator):
    """Runs the whole reverse process on every call, and is trained by gradients that flow back through all of it."""

    def __init__(self, parameter_count: int, descriptor_size: int, settings: GeneratorSettings) -> None:
        super().__init__(parameter_count, descriptor_size, settings, row_multiple=STRIDE**2)
        self.schedule = Schedule(settings)
        self.unet = UNet(self.descriptor_size, settings)

    def generate(self, descriptors: Tensor, rng: torch.Generator) -> Tensor:
        """The reverse process, with z_t kept as noise + head(hidden).

        Eq. 5 and the head are linear, so the two terms can be stepped apart. The result is the same, but the head runs
        once, and no gradient passes through anything of the offset's full size.
        """

        def draw() -> Tensor:
            return torch.randn(self.rows, self.settings.fold, generator=rng, device=rng.device).to(self.waves)

        context = self.unet.context(self.waves, descriptors)
        noise, hidden, zero = draw(), torch.zeros_like(context.positions), self.waves.new_zeros(())
        for t in range(self.settings.steps, 0, -1):
            hidden = self._step(hidden, t, self.unet(noise, hidden, t, context), zero)
            noise = self._step(noise, t, zero, draw() if t > 1 else zero)
        folded: Tensor = noise + self.unet.head(hidden)
        return folded

    def _step(self, state: Tensor, t: int, predicted: Tensor, fresh_noise: Tensor) -> Tensor:
        if self.settings.predicts == "offset":
            predicted = self.schedule.noise_in(state, t, predicted)
        return self.schedule.denoised(state, t, predicted, fresh_noise)
