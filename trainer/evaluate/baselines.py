"""The networks that EnvCoLoc is compared with (section V-A3).

ConFi and TransLoc are rebuilt from that section's few lines on each, not from their own papers or code.
"""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from edge.arrays import Floats, Ints
from edge.networks import NETWORKS
from edge.networks.coordinates import last_hidden, positions_m, standardized
from trainer.meta import Batch
from trainer.paper.learner import random_parameters
from trainer.paper.tasks import Tasks, task_of
from trainer.rounds import Round

_EPOCHS, _BATCH = 150, 256
_FINE_TUNING_STEPS = 20
_ALIGNMENT_WEIGHT = 0.1


class ConFi:
    """A CNN over the tones that scores the surveyed places, and answers their weighted mean. It does not adapt."""

    def __init__(self, tasks: Tasks, seed: int) -> None:
        samples = tasks.samples(held_out=False)
        features, xy_m = samples.features, samples.xy_m
        places_m, classes = np.unique(xy_m.round(1), axis=0, return_inverse=True)
        self._arrays, self._places_m = tasks.arrays, torch.tensor(places_m, dtype=torch.float32)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            layers = [nn.Conv1d(inputs, 16, 5, stride=2, padding=2) for inputs in (features.shape[1], 16, 16)]
            self._net = nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())), nn.Flatten())
            self._net.extend([nn.Linear(2 * features.shape[2], 128), nn.ReLU(), nn.Linear(128, len(places_m))])
        known, wanted = Batch.of(samples), torch.tensor(classes)
        inputs = standardized(self._arrays, known.features, known.heard)

        def loss(rows: Tensor) -> Tensor:
            return nn.functional.cross_entropy(self._net(inputs[rows]), wanted[rows])

        _pretrain(self._net, loss, self._positions_m, tasks, seed)

    @torch.no_grad()
    def locate(self, target: Round, support: Ints, query: Ints) -> Floats:
        return self._positions_m(Batch.of(target.samples.view(0)[query])).numpy()

    def _positions_m(self, batch: Batch) -> Tensor:
        scores: Tensor = self._net(standardized(self._arrays, batch.features, batch.heard))
        return scores.softmax(dim=1) @ self._places_m


class TransLoc(nn.Module):
    """The paper's network, trained on the earlier rounds and then fine-tuned on the support surveyed.

    Fine-tuning also draws each support point's last hidden layer towards that of the nearest earlier sample, which
    makes that layer the feature space that the old and the new room share.
    """

    def __init__(self, tasks: Tasks, seed: int, step_size: float) -> None:
        super().__init__()
        self._arrays, self._network, self._step_size = tasks.arrays, NETWORKS["coordinates"], step_size
        self.theta = nn.Parameter(random_parameters(tasks.arrays["input_mean"].numel(), seed))
        self._known = Batch.of(tasks.samples(held_out=False))

        def loss(rows: Tensor) -> Tensor:
            return self._loss(self.theta, Batch(*(part[rows] for part in self._known)))

        _pretrain(self, loss, lambda batch: self._apply_to(positions_m, self.theta, batch), tasks, seed)
        with torch.no_grad():
            self._known_hidden = self._apply_to(last_hidden, self.theta, self._known)

    def locate(self, target: Round, support: Ints, query: Ints) -> Floats:
        task, theta = task_of(target, self._arrays, support, query), self.theta.detach().clone().requires_grad_()
        earlier = self._known_hidden[torch.cdist(task.support.xy_m, self._known.xy_m).argmin(dim=1)]
        optimizer = torch.optim.SGD([theta], self._step_size)
        for _ in range(_FINE_TUNING_STEPS if len(support) else 0):
            optimizer.zero_grad()
            apart = nn.functional.mse_loss(self._apply_to(last_hidden, theta, task.support), earlier)
            (self._loss(theta, task.support) + _ALIGNMENT_WEIGHT * apart).backward()
            nn.utils.clip_grad_norm_(theta, 5.0)  # this network was not trained to bear steps of this size
            optimizer.step()
        return self._apply_to(positions_m, theta.detach(), task.query).numpy()

    def _loss(self, theta: Tensor, batch: Batch) -> Tensor:
        return self._network.support_loss(self._arrays, theta, batch.features, batch.heard, batch.xy_m).mean()

    def _apply_to(self, function: Callable[..., Tensor], theta: Tensor, batch: Batch) -> Tensor:
        return function(self._arrays | self._network.prepare(self._arrays, theta), batch.features, batch.heard)


def _pretrain(
    net: nn.Module, loss: Callable[[Tensor], Tensor], locate: Callable[[Batch], Tensor], tasks: Tasks, seed: int
) -> None:
    """Adam on the training samples' rows. The epoch that located the held-out places best is kept."""
    held_out, count = Batch.of(tasks.samples(held_out=True)), len(tasks.samples(held_out=False))
    optimizer, rng = torch.optim.Adam(net.parameters(), fused=True), torch.Generator().manual_seed(seed)
    least_m, best = np.inf, net.state_dict()
    for _ in range(_EPOCHS):
        for rows in torch.randperm(count, generator=rng).split(_BATCH):
            optimizer.zero_grad()
            loss(rows).backward()
            optimizer.step()
        with torch.no_grad():
            if (error_m := (locate(held_out) - held_out.xy_m).norm(dim=1).mean().item()) < least_m:
                least_m, best = error_m, copy.deepcopy(net.state_dict())
    net.load_state_dict(best)
