"""What the paper meta-learns: every weight of the network, and the generator of their offsets."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from edge.networks import NETWORKS
from edge.networks.coordinates import layer_shapes, positions_m
from trainer.meta import Learner, Task, meta_train
from trainer.model import TrainSettings, new_generator
from trainer.paper.tasks import Tasks

VALIDATE_EVERY = 20  # iterations
_WATCHED_TASKS = 4


def random_parameters(inputs: int, seed: int) -> Tensor:
    """Uniform within one over the root of a layer's inputs, as torch starts a linear layer."""
    rng, shapes = torch.Generator().manual_seed(seed), layer_shapes(inputs)
    parts = []
    for name, shape in shapes.items():
        bound = shapes[name.replace("biases", "weights")][1] ** -0.5
        parts.append(torch.empty(math.prod(shape)).uniform_(-bound, bound, generator=rng))
    return torch.cat(parts)


class CoordinateLearner(Learner):
    """Untrained and without a generator, this is the baseline of random initialization."""

    validation_losses: Tensor  # a buffer, so that checkpoints hold it

    def __init__(self, tasks: Tasks, settings: TrainSettings) -> None:
        theta = random_parameters(tasks.arrays["input_mean"].numel(), settings.seed)
        generator = new_generator(settings, len(theta), tasks.descriptor_size)
        super().__init__(NETWORKS["coordinates"], generator, settings.inner_steps, full_support=1)
        self.tasks, self.settings, self.theta = tasks, settings, nn.Parameter(theta)
        self.register_buffer("validation_losses", torch.zeros(settings.meta.iterations // VALIDATE_EVERY))
        self.losses: list[float] = []

    def initial(self) -> Tensor:
        return self.theta

    def step_size(self) -> Tensor:
        return self.theta.new_full((1,), self.settings.inner_rate)

    def sample(self, rng: np.random.Generator) -> Task:
        return self.tasks.sample(rng)

    def query_loss(self, parameters: Tensor, task: Task) -> Tensor:
        query = task.query
        return self.network.support_loss(task.arrays, parameters, query.features, query.heard, query.xy_m).mean()

    def locate(self, parameters: Tensor, task: Task) -> Tensor:
        """The queries' positions (queries, 2)."""
        prepared = task.arrays | self.network.prepare(task.arrays, parameters)
        return positions_m(prepared, task.query.features, task.query.heard)

    def fit(self, label: str = "Meta-learning") -> None:
        """Run the two loops, and note the loss on held-out places now and then (fig. 11)."""
        seed = self.settings.seed
        watched = self.tasks.validation(_WATCHED_TASKS, np.random.default_rng(seed))

        @torch.no_grad()
        def validate(done: int) -> None:
            if done % VALIDATE_EVERY == 0:
                noise, tasks = torch.Generator().manual_seed(seed), (task.to(self.theta.device) for task in watched)
                losses = [self.query_loss(self.adapt(task, noise), task) for task in tasks]
                self.validation_losses[done // VALIDATE_EVERY - 1] = torch.stack(losses).mean()

        self.losses = meta_train(self, self.settings.meta, seed, label, after_step=validate)
