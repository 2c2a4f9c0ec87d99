"""Section IV as measurements, on tasks of the target round. Nothing here feeds back into a model."""

import numpy as np
import torch
from torch import Tensor

from edge.arrays import Floats
from edge.networks.coordinates import residuals
from trainer.meta import Task
from trainer.paper.learner import CoordinateLearner
from trainer.paper.tasks import draw_points, task_of
from trainer.rounds import Round
from trainer.support import SUPPORT_POINTS

_TASKS_PER_HALF = 16
_NEWTON_STEPS = 5
_DAMPING = 1e-5  # of the largest curvature: two points may sound the same
_RIDGES = (0.01, 0.1, 1.0, 10.0, 100.0)
_CURVE_TASKS, _CURVE_STEPS = 8, 20


def contraction(step_size: float, least_curvature: float, steps: int) -> float:
    """r to the power K of Lemma 1 (eq. 19): the most that is left of the squared distance to the optimum."""
    return (1 - step_size * least_curvature) ** (2 * steps)


def explained_variance(descriptors: Floats, offsets: Floats) -> tuple[float, float]:
    """The variance of the ideal offsets, and R(Y), the part of it that the descriptors explain (eq. 32).

    A ridge regression is fitted to one half of the tasks and tried on the other, both ways. The best ridge is taken,
    which errs in the scan's favour.

    Args:
        descriptors, offsets: (2, tasks, size) and (2, tasks, parameters), by half.
    """
    variance, residual = 0.0, np.zeros(len(_RIDGES))
    for fitted, tried in ((0, 1), (1, 0)):
        inputs, wanted = (each - each[fitted].mean(axis=0) for each in (descriptors, offsets))
        kernel = inputs @ inputs[fitted].T
        kernel /= max(kernel[fitted].diagonal().mean(), 1e-12)
        variance += float((wanted[tried] ** 2).sum(axis=1).mean()) / 2
        for index, ridge in enumerate(_RIDGES):
            mix = kernel[tried] @ np.linalg.inv(kernel[fitted] + ridge * np.eye(len(kernel[fitted])))
            residual[index] += ((wanted[tried] - mix.astype(wanted.dtype) @ wanted[fitted]) ** 2).sum(axis=1).mean() / 2
    return variance, max(variance - float(residual.min()), 0.0)


@torch.no_grad()
def measure_theory(learner: CoordinateLearner, surveyed: Round) -> dict[str, float] | None:
    """The terms of Theorem 1 and Corollary 1, as squared lengths in parameter space. None without scans."""
    count, rng = len(surveyed.samples.xy_m), np.random.default_rng(learner.settings.seed)
    if surveyed.descriptors is None or not learner.tasks.descriptor_size or count < 2 * SUPPORT_POINTS:
        return None
    # Tasks that share support points share their offsets too, so each half keeps to points of its own.
    half, tasks = rng.permutation(count) % 2, []
    for rows in (np.flatnonzero(half == side) for side in (0, 1)):
        for _ in range(_TASKS_PER_HALF):
            # Half as many of half the points cover the same area.
            others = max((SUPPORT_POINTS + learner.tasks.queries) // 2 - SUPPORT_POINTS, 0)
            support, _ = draw_points(surveyed.samples.xy_m[rows], learner.tasks.protocol, SUPPORT_POINTS, others, rng)
            tasks.append(task_of(surveyed, learner.tasks.arrays, rows[support], rows[support]))
    noise = torch.Generator().manual_seed(learner.settings.seed)
    first, second = (torch.stack([learner.start(task, noise) for task in tasks]) for _ in range(2))
    shared = (first + second).mean(dim=0) / 2
    optima, curvatures = (
        torch.stack(each) for each in zip(*(_optimum(learner, shared, task) for task in tasks), strict=True)
    )
    stepped = torch.stack([learner.descend(shared, task, learner.inner_steps) for task in tasks])
    left = ((stepped - optima) ** 2).sum(dim=1) / ((shared - optima) ** 2).sum(dim=1)
    mean_descriptors = np.array(
        [task.descriptors.mean(dim=0).numpy() for task in tasks if task.descriptors is not None]
    )
    by_half = (each.reshape(2, _TASKS_PER_HALF, -1) for each in (mean_descriptors, (optima - shared).numpy()))
    variance, explained = explained_variance(*by_half)
    least, most = curvatures.median(dim=0).values.tolist()
    return {
        "offset_variance": variance,
        "explained_variance": explained,
        # The two draws' errors are independent, so the noise drops out of their product.
        "generator_bias": ((first - optima) * (second - optima)).sum(dim=1).mean().item(),
        "generator_noise": ((first - second) ** 2).sum(dim=1).mean().item() / 2,
        "step_times_smoothness": learner.settings.inner_rate * most,
        "contraction_bound": contraction(learner.settings.inner_rate, least, learner.inner_steps),
        "contraction": left.median().item(),
        "loss_at_optimum": float(
            np.mean([learner.query_loss(*each).item() for each in zip(optima, tasks, strict=True)])
        ),
    }


@torch.no_grad()
def adaptation_curves(learner: CoordinateLearner, surveyed: Round) -> dict[str, list[float]]:
    """The mean loss on the support points and on the queries, before and after each inner step (fig. 12)."""
    rng, noise = np.random.default_rng(learner.settings.seed), torch.Generator().manual_seed(learner.settings.seed)
    losses, size = np.zeros((2, _CURVE_STEPS + 1)), min(SUPPORT_POINTS, len(surveyed.samples.xy_m) // 2)
    for _ in range(_CURVE_TASKS if size else 0):
        support, query = draw_points(surveyed.samples.xy_m, learner.tasks.protocol, size, learner.tasks.queries, rng)
        tasks = [task_of(surveyed, learner.tasks.arrays, support, rows) for rows in (support, query)]
        parameters = learner.start(tasks[0], noise)
        for step in range(_CURVE_STEPS + 1):
            losses[:, step] += [learner.query_loss(parameters, task).item() / _CURVE_TASKS for task in tasks]
            parameters = learner.descend(parameters, tasks[0], 1)
    return {"support": losses[0].tolist(), "query": losses[1].tolist()}


def _optimum(learner: CoordinateLearner, start: Tensor, task: Task) -> tuple[Tensor, Tensor]:
    """The support loss's optimum near `start` (eq. 14), and the least and largest curvature (2,) at the start.

    With far more weights than labels, the optima form a surface. Gauss-Newton steps of least length find a near one,
    and the curvatures are those across that surface: along it there is none.
    """
    support, parameters, curvatures = task.support, start, []

    def misses(parameters: Tensor) -> Tensor:
        prepared = task.arrays | learner.network.prepare(task.arrays, parameters)
        return residuals(prepared, support.features, support.heard, support.xy_m).flatten()

    for _ in range(_NEWTON_STEPS):
        jacobian = torch.func.jacrev(misses)(parameters)
        values, vectors = torch.linalg.eigh(jacobian @ jacobian.T)
        curvatures.append(2 * values[[0, -1]] / len(values))
        parameters = parameters - vectors @ (misses(parameters) @ vectors / (values + _DAMPING * values[-1])) @ jacobian
    return parameters, curvatures[0]
