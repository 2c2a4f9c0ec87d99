"""The outer loop: eq. 10 and 11."""

import logging
import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from edge.progress import progress
from edge.settings import Settings
from trainer.meta.checkpoint import Checkpoint
from trainer.meta.devices import choose_device, place_in_group, sum_over_group
from trainer.meta.learner import Learner

log = logging.getLogger(__name__)

_LONGEST_GRADIENT = 5.0  # one odd task must not undo the others


class MetaSettings(Settings):
    """`tasks` is the number per iteration. The rates are Adam's, in place of the plain step of eq. 11.

    The last three say how a run is carried out, and are no part of its model. The folder `checkpoints` must serve
    only runs with the same data and settings.
    """

    iterations: NonNegativeInt
    tasks: PositiveInt = 1
    outer_rate: PositiveFloat = 1e-3
    generator_rate: PositiveFloat = 1e-3
    anneal: bool = False
    device: str = Field(default="auto", exclude=True)
    checkpoints: Path | None = Field(default=None, exclude=True)
    checkpoint_every_s: NonNegativeFloat = Field(default=20.0, exclude=True)


def meta_train(
    learner: Learner,
    settings: MetaSettings,
    seed: int,
    label: str = "Meta-learning",
    *,
    after_step: Callable[[int], None] | None = None,
) -> list[float]:
    """Train the learner in place, and return each iteration's mean query loss. The learner ends on the CPU.

    A task depends only on the seed, the iteration and its number in that. So a run that is resumed, or shared among
    processes, takes the same steps.

    Args:
        label: for the progress bar, and the checkpoint's name.
        after_step: gets the number of iterations done.
    """
    device, (rank, processes) = choose_device(settings.device), place_in_group()
    learner.to(device)
    generator = list(learner.generator.parameters()) if learner.generator else []
    own = list(learner.parameters(recurse=False))
    rates = (settings.outer_rate, settings.generator_rate)
    optimizer = torch.optim.Adam([{"params": own}, {"params": generator}], fused=True)
    path = settings.checkpoints and settings.checkpoints / (re.sub(r"\W+", "-", label) + ".pt")
    checkpoint = Checkpoint(path, learner, optimizer)
    losses, sums = checkpoint.restore(device), _sums([*own, *generator])
    iterations = range(len(losses), settings.iterations)
    for iteration in iterations if rank else progress(iterations, label):
        sums.zero_()
        for index in range(rank, settings.tasks, processes):
            rng = np.random.default_rng([seed, iteration, index])
            task, noise = learner.sample(rng).to(device), torch.Generator().manual_seed(int(rng.integers(2**62)))
            loss = learner.meta_loss(task, noise) / settings.tasks  # eq. 9
            loss.backward()
            sums[-1] += loss.detach()
        sum_over_group(sums)
        losses.append(sums[-1].item())
        # Inner steps can diverge on one task, which must not turn every weight into NaN.
        if math.isfinite(length := sums[:-1].norm().item()):
            sums.mul_(_LONGEST_GRADIENT / max(length, _LONGEST_GRADIENT))
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * (1 - iteration / settings.iterations if settings.anneal else 1)
            optimizer.step()
        else:
            log.warning("%s: iteration %d diverged, and was skipped", label, iteration + 1)
        if after_step:
            after_step(iteration + 1)
        checkpoint.save(losses, settings.checkpoint_every_s)
    checkpoint.save(losses)
    learner.zero_grad()
    learner.cpu()
    return losses


def _sums(parameters: list[torch.nn.Parameter]) -> Tensor:
    """One vector that holds all the gradients and then the loss, so that one call clears, shares or clips them."""
    sizes = [each.numel() for each in parameters]
    sums = parameters[0].new_zeros(sum(sizes) + 1)
    for parameter, gradient in zip(parameters, sums[:-1].split(sizes), strict=True):
        parameter.grad = gradient.view_as(parameter)
    return sums
