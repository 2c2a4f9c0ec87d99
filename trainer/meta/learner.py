"""Tasks, and what a recipe gives the meta-learning loop."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from edge.fingerprint.samples import Samples
from edge.networks import Arrays, Network, inner_step
from trainer.generator import OffsetGenerator


class Batch(NamedTuple):
    """Samples of one view as the networks take them: `features`, `heard` (points, receivers, size) and `xy_m`."""

    features: Tensor
    heard: Tensor
    xy_m: Tensor

    @staticmethod
    def of(samples: Samples) -> Batch:
        parts = np.nan_to_num(samples.features), np.isfinite(samples.features), samples.place_m
        return Batch(*(torch.tensor(part, dtype=torch.float32) for part in parts))


@dataclass(frozen=True)
class Task:
    """One deployment to practise on. `descriptors` is Y (support points, size), or None without a scan."""

    arrays: Arrays
    support: Batch
    query: Batch
    descriptors: Tensor | None

    def to(self, device: torch.device) -> Task:
        """On a device. The generator moves the descriptors itself."""
        support, query = (Batch(*(part.to(device) for part in each)) for each in (self.support, self.query))
        return Task({name: array.to(device) for name, array in self.arrays.items()}, support, query, self.descriptors)


class Learner(nn.Module):
    """Holds all that the outer loop learns: the shared initialization, the generator and perhaps the step sizes."""

    def __init__(
        self, network: Network, generator: OffsetGenerator | None, inner_steps: int, full_support: int
    ) -> None:
        super().__init__()
        self.network, self.generator, self.inner_steps, self.full_support = (
            network,
            generator,
            inner_steps,
            full_support,
        )

    def initial(self) -> Tensor:
        """The shared initialization, theta (parameters,)."""
        raise NotImplementedError

    def step_size(self) -> Tensor:
        """Alpha: one for all parameters, or one for each."""
        raise NotImplementedError

    def sample(self, rng: np.random.Generator) -> Task:
        """A training task."""
        raise NotImplementedError

    def query_loss(self, parameters: Tensor, task: Task) -> Tensor:
        """The task's term of the meta-loss (eq. 9), for adapted parameters."""
        raise NotImplementedError

    def meta_loss(self, task: Task, noise: torch.Generator) -> Tensor:
        """What the outer loop descends for one task."""
        return self.query_loss(self.adapt(task, noise), task)

    def adapt(self, task: Task, noise: torch.Generator) -> Tensor:
        """The parameters after the offset (eq. 7) and the inner steps (eq. 8), with gradients through both."""
        return self.descend(self.start(task, noise), task, self.inner_steps)

    def start(self, task: Task, noise: torch.Generator) -> Tensor:
        """The initialization with the task's offset: eq. 7 and 12."""
        return self.initial() + self.offset(task.descriptors, noise)

    def offset(self, descriptors: Tensor | None, noise: torch.Generator) -> Tensor:
        offset: Tensor = self.generator(descriptors, noise) if self.generator else torch.zeros_like(self.initial())
        return offset

    def descend(self, parameters: Tensor, task: Task, steps: int) -> Tensor:
        """The parameters after this many inner steps."""
        support, arrays = task.support, task.arrays | {"step_size": self.step_size()}
        if count := len(support.xy_m):
            weight = support.xy_m.new_full((count,), 1 / max(count, self.full_support))
            for _ in range(steps):
                parameters = inner_step(self.network, arrays, parameters, *support, weight)
        return parameters
