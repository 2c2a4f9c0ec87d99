"""The outer loop: eq. 10 and 11."""

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from edge.progress import progress
from edge.settings import Settings
from trainer.meta.learner import Learner

_LONGEST_GRADIENT = 5.0  # one odd task must not undo the others


class MetaSettings(Settings):
    """`tasks` is the number per iteration. The rates are Adam's, in place of the plain step of eq. 11."""

    iterations: NonNegativeInt
    tasks: PositiveInt = 1
    outer_rate: PositiveFloat = 1e-3
    generator_rate: PositiveFloat = 1e-3
    anneal: bool = False


def meta_train(learner: Learner, settings: MetaSettings, seed: int, label: str = "Meta-learning") -> list[float]:
    """Train the learner in place, and return each iteration's mean query loss."""
    generator = list(learner.generator.parameters()) if learner.generator else []
    own = list(learner.parameters(recurse=False))
    rates = (settings.outer_rate, settings.generator_rate)
    optimizer = torch.optim.Adam([{"params": own}, {"params": generator}], fused=True)
    losses = []
    for iteration in progress(range(settings.iterations), label):
        optimizer.zero_grad()
        total = 0.0
        for index in range(settings.tasks):
            rng = np.random.default_rng([seed, iteration, index])
            task, noise = learner.sample(rng), torch.Generator().manual_seed(int(rng.integers(2**62)))
            loss = learner.query_loss(learner.adapt(task, noise), task) / settings.tasks
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(learner.parameters(), _LONGEST_GRADIENT)
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * (1 - iteration / settings.iterations if settings.anneal else 1)
        optimizer.step()
        losses.append(total)
    return losses
