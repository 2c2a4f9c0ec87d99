"""The paper's tasks (section III): support and query points of one round, from a sub-region or the whole room."""

from typing import Literal

import numpy as np
import torch

from edge.arrays import Array, Bools, Floats, Ints
from edge.errors import UserError
from edge.fingerprint.samples import Samples
from edge.networks import Arrays
from trainer.meta import Batch, Task
from trainer.rounds import Round, SiteData
from trainer.support import SUPPORT_POINTS

TaskProtocol = Literal["sub-region", "whole-room"]

QUERIES = 20
_HELD_OUT_SHARE = 1 / 6
_PAPER_INPUTS = 768


def draw_points(
    xy_m: Floats,
    protocol: TaskProtocol,
    support: int,
    queries: int,
    rng: np.random.Generator,
    testable: Bools | None = None,
) -> tuple[Ints, Ints]:
    """The rows of a task's support points and of its queries, among the points (n, 2) of one round.

    A sub-region is the points nearest to a random one, as many as the task needs. Support sizes up to ten get the same
    queries from the same `rng`. There are fewer queries where the points run out.

    Args:
        testable: (n,) the only points that may be queries. They are the last to become support.
    """
    testable = np.ones(len(xy_m), np.bool_) if testable is None else testable
    order, centre_m = rng.permutation(len(xy_m)), rng.choice(xy_m[testable])
    reserved = max(support, min(SUPPORT_POINTS, len(xy_m) // 2))
    if protocol == "sub-region":
        nearest = np.argsort(np.linalg.norm(xy_m[order] - centre_m, axis=1), kind="stable")
        order = order[np.sort(nearest[: reserved + queries])]
    order = order[np.argsort(testable[order], kind="stable")]
    rest = order[reserved:]
    return order[:support], rest[testable[rest]][::-1][:queries]


def task_of(surveyed: Round, arrays: Arrays, support: Ints, query: Ints) -> Task:
    """From these rows of one round."""
    samples, descriptors = surveyed.samples.view(0), surveyed.descriptors
    described = None if descriptors is None else torch.tensor(descriptors[support])
    return Task(arrays, Batch.of(samples[support]), Batch.of(samples[query]), described)


class Tasks:
    """Draws tasks from a site's rounds. A sixth of the places is held out of all rounds, to validate on."""

    def __init__(self, data: SiteData, seed: int, protocol: TaskProtocol = "whole-room", queries: int = QUERIES):
        self.protocol, self.queries = protocol, queries
        self.rounds, self._samples = data.rounds, data.samples.view(0)
        self.held_out = [part == 0 for part in data.parts(round(1 / _HELD_OUT_SHARE), seed)]
        sizes = np.array([(~held_out).sum() for held_out in self.held_out])
        if sizes.max() < 2:
            raise UserError(data.rounds[-1].folder, "no round has enough points", "Survey more surveyed.")
        self._chances = sizes * (sizes > 1) / sizes[sizes > 1].sum()
        self.scaling = _scaling(self.samples(held_out=False))
        self.arrays = {name: torch.tensor(array, dtype=torch.float32) for name, array in self.scaling.items()}
        self.descriptor_size = max(0 if each.descriptors is None else each.descriptors.shape[1] for each in self.rounds)

    def samples(self, *, held_out: bool) -> Samples:
        """All rounds' points that are held out, or of those that are not."""
        return self._samples[np.hstack(self.held_out) == held_out]

    def sample(self, rng: np.random.Generator) -> Task:
        """A training task."""
        index = rng.choice(len(self.rounds), p=self._chances)
        surveyed, rows = self.rounds[index], np.flatnonzero(~self.held_out[index])
        size = min(SUPPORT_POINTS, len(rows) // 2)
        support, query = draw_points(surveyed.samples.xy_m[rows], self.protocol, size, self.queries, rng)
        return task_of(surveyed, self.arrays, rows[support], rows[query])

    def validation(self, count: int, rng: np.random.Generator) -> list[Task]:
        """Tasks whose queries are held out, from each round in turn."""
        rounds = [each for each in zip(self.rounds, self.held_out, strict=True) if each[1].any()]
        tasks = []
        for surveyed, held_out in (rounds[index % len(rounds)] for index in range(count)):
            size = min(SUPPORT_POINTS, len(held_out) // 2)
            rows = draw_points(surveyed.samples.xy_m, self.protocol, size, self.queries, rng, held_out)
            tasks.append(task_of(surveyed, self.arrays, *rows))
        return tasks


def _scaling(samples: Samples) -> dict[str, Array]:
    """Inputs of zero mean and unit variance by receiver. More inputs than the paper's share the length of its 768."""
    features, xy_m = samples.features, samples.xy_m
    heard = np.maximum(np.isfinite(features[..., :1]).sum(axis=0), 1)
    mean = np.nansum(features, axis=0, dtype=np.float64) / heard
    deviation = np.sqrt(np.nansum((features - mean) ** 2, axis=0).mean(axis=1, keepdims=True) / heard)
    return {
        "input_mean": mean,
        "input_scale": np.where(deviation > 0, deviation, 1) * np.sqrt(max(mean.size / _PAPER_INPUTS, 1)),
        "centre_m": xy_m.mean(axis=0),
        "spread_m": np.array([max(np.sqrt(xy_m.var(axis=0).mean()), 0.1)]),
    }
