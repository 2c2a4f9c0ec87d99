"""Tasks for the default recipe. A task's map never saw the task's own frames."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import call

import numpy as np
import shapely
import torch

from edge.arrays import Array, Bools, Floats, Ints, distances_m
from edge.fingerprint.samples import Samples
from edge.radio_map.arrays import RadioMap
from edge.radio_map.fit import LEAST_SAMPLES, MOST_SAMPLES, fit_map
from edge.radio_map.patches import in_patches
from edge.radio_map.radios import Radio
from trainer.cells import Cells
from trainer.default.basis import SHADOWS, descriptors, shadows, with_shadows
from trainer.default.changes import Obstacle, obstructed, regained
from trainer.meta import Batch, Task
from trainer.parallel import in_parallel
from trainer.rounds import deal

FULL_SUPPORT = 10
_FOLDS_OF_ONE_ROUND, _FOLDS_OF_SEVERAL = 6, 4
_QUERIES = 32
_COVERED_M = 1.5  # from another round. One of another room or floor is further, and cannot stand in
_CROSSING_M, _MOST_CROSSED = 0.15, 0.7  # a day crosses itself everywhere
_RIVAL_CELLS = 256  # a query's true cell is ranked against these, not against the whole floor
_SUPPORT_SIZES = (0, 0, 5, 10, 10, 10, 10, 20)
_OBSTRUCTED_SHARE = 0.4
_UNSCANNED_SHARE = 0.4


@dataclass(frozen=True)
class Environment:
    """What the scans say: by round, `blockage` (receivers, 2, cells), and each sample's material proportions."""

    blockage: dict[int, Floats]
    proportions: Floats  # (samples, receivers * materials)


@dataclass(frozen=True)
class Fold:
    """A map of part of the samples, and others of one round to try it on.

    Attributes:
        radio_map, basis: at the fold's own `cells`.
        held_out: rows of the samples; `unseen` (held out,) marks those whose place the map has in no round.
        scanned: whether the basis holds that round's shadows.
    """

    cells: Cells
    radio_map: RadioMap[Array]
    basis: Floats
    held_out: Ints
    unseen: Array
    scanned: bool

    def at(self, cells: Ints) -> Fold:
        """With some of its cells, in any order and repeated at will."""
        return replace(
            self, cells=self.cells.at(cells), radio_map=self.radio_map.at(cells), basis=self.basis[..., cells]
        )


class Tasks:
    """Draws tasks from the folds of one view's samples. Those that are not `testable` only go into the maps."""

    def __init__(
        self,
        samples: Samples,
        testable: Bools,
        radios: list[Radio],
        cells: Cells,
        basis: Floats,
        seen: Environment | None,
        seed: int,
    ) -> None:
        self.samples, self._radios, self._cells, self._basis, self._seen = samples, radios, cells, basis, seen
        rng = np.random.default_rng(seed)
        self._testable, self._patches_m = testable, in_patches(replace(samples, features=samples.xy_m)).place_m
        rounds = np.unique(samples.session[testable])
        # A round of a few support points cannot stand in for the others.
        rounds = rounds[np.bincount(samples.session)[rounds] >= LEAST_SAMPLES]
        self.size = len(self._patches_m)  # how many points the samples are worth
        count = _FOLDS_OF_SEVERAL if len(rounds) > 1 else _FOLDS_OF_ONE_ROUND
        part = deal(samples, count, rng)
        tried = [int(rounds[-1 - fold % len(rounds)]) if len(rounds) > 1 else None for fold in range(count)]
        makers = [self._fold((part == fold) & testable, tried[fold], rng) for fold in range(count)]
        self.folds = in_parallel(call, filter(None, makers))

    def sample(self, rng: np.random.Generator) -> Task:
        """A training task: some support points and queries of one fold, perhaps in a room that was changed."""
        fold = self.folds[rng.integers(len(self.folds))]
        # Devices are rarely right on a surveyed point, so only the places that the map lacks are queried.
        order = rng.permutation(len(fold.held_out))
        order = order[np.argsort(fold.unseen[order], kind="stable")]
        support = order[: min(rng.choice(_SUPPORT_SIZES), len(order) * 2 // 3)]
        rest = order[len(support) :]
        query = rest[fold.unseen[rest]][:_QUERIES]
        cells_m = fold.cells.place_m
        rivals = rng.choice(len(cells_m), _RIVAL_CELLS, p=_shares(np.exp(fold.cells.log_prior)))
        rows = fold.held_out[np.hstack([query, support])]
        fold = fold.at(np.hstack([distances_m(self.samples.place_m[rows], cells_m).argmin(axis=1), rivals]))
        features, shaded = self.samples.features[rows], fold.basis[:, -SHADOWS:]
        if len(support):
            features = regained(features, rng) if rng.random() < 0.5 else features
        if rng.random() < _OBSTRUCTED_SHARE:
            features, shaded = self._obstruct(features, fold.cells.xy_m, shaded, rng)
        scanned = fold.scanned and rng.random() > _UNSCANNED_SHARE
        fold = replace(fold, basis=with_shadows(fold.basis, shaded * scanned), scanned=scanned)
        return self._task(fold, replace(self.samples[rows], features=features), rows, len(query))

    def descriptors(self, fold: Fold, rows: Ints) -> torch.Tensor | None:
        """The generator's Y for support points, which are these rows of the samples."""
        if not (fold.scanned and self._seen and len(rows)):
            return None
        xy_m, floor_m = self.samples.xy_m[rows], self._cells.xy_m[: self._cells.inside]
        shaded = fold.basis[:, -SHADOWS:, distances_m(xy_m, fold.cells.xy_m).argmin(axis=1)]
        return torch.tensor(descriptors(self._seen.proportions[rows], shaded, xy_m, floor_m))

    def _task(self, fold: Fold, samples: Samples, rows: Ints, queries: int) -> Task:
        arrays = fold.radio_map._asdict() | {"basis": fold.basis, "cells_m": fold.cells.place_m}
        return Task(
            {name: torch.from_numpy(np.ascontiguousarray(array, np.float32)) for name, array in arrays.items()},
            Batch.of(samples[queries:]),
            Batch.of(samples[:queries]),
            self.descriptors(fold, rows[queries:]),
        )

    def _obstruct(
        self, features: Floats, cells_m: Floats, shaded: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """With new obstacles. The first cells are those of the fingerprints."""
        # A receiver whose position is unknown still casts its shadows from somewhere.
        anywhere_m = rng.choice(cells_m, len(self._radios)) + rng.normal(0, 2, (len(self._radios), 2))
        known_m = [radio.position_m for radio in self._radios]
        receivers_m = np.array([guess if at is None else at[:2] for at, guess in zip(known_m, anywhere_m, strict=True)])
        loss_db = np.zeros(features.shape[:2])
        for obstacle in [Obstacle.random(cells_m, rng) for _ in range(rng.integers(1, 4))]:
            loss_db += obstacle.loss_db * obstacle.shade(cells_m[: len(features)], receivers_m).T ** 2
            shaded = np.maximum(shaded, obstacle.shadows(cells_m, receivers_m))
        return obstructed(features, loss_db, self._radios, rng), shaded

    def _fold(self, unseen: Bools, tried_round: int | None, rng: np.random.Generator) -> Callable[[], Fold] | None:
        """Leaves out the samples marked `unseen`, and all of one round if there are several. The call fits the map."""
        samples, grid = self.samples, np.arange(self._cells.inside)
        near = np.ones(len(unseen), np.bool_)
        if len(self._patches_m) > MOST_SAMPLES:  # of a large site, each fold takes one neighbourhood
            centre_m = rng.choice(
                samples.place_m[self._testable if tried_round is None else samples.session == tried_round]
            )
            reach_m = np.sort(np.linalg.norm(self._patches_m - centre_m, axis=1))[MOST_SAMPLES - 1]
            near = np.linalg.norm(samples.place_m - centre_m, axis=1) <= reach_m
            grid = grid[np.linalg.norm(self._cells.place_m[grid] - centre_m, axis=1) <= reach_m + 1]
        held_out = near & unseen
        if tried_round is not None:
            own = near & (samples.session == tried_round)
            held_out = own & (unseen | _lie_within(samples, own, near & ~own, _COVERED_M))
        mapped = near & ~unseen & ~held_out
        if mapped.sum() < held_out.sum() / 3:  # the other rounds are too small to make a map
            held_out, mapped = held_out & unseen, near & ~unseen
        # Where another stretch crosses one that is held out, or shares its corner, the map has seen the very place.
        crossed = _lie_within(samples, unseen & samples.on_foot, mapped & samples.on_foot, _CROSSING_M)
        unseen = unseen & ~crossed if crossed[held_out].sum() < _MOST_CROSSED * unseen[held_out].sum() else unseen
        if mapped.sum() < LEAST_SAMPLES or not (held_out & unseen).any():
            return None
        basis, blockage = self._basis[..., grid], self._seen.blockage if self._seen else {}
        earlier = [blockage[each] for each in np.unique(samples.session[mapped]).tolist() if each in blockage]
        now = blockage.get(int(samples.session[held_out][0]))
        if now is not None and earlier:
            basis = with_shadows(basis, shadows(now, np.mean(earlier, axis=0))[..., grid])
        cells, rows = self._cells.at(grid), np.flatnonzero(held_out)

        def fitted() -> Fold:
            radio_map = fit_map(samples[mapped], self._radios, self._cells.xy_m[grid], cells.floor)
            return Fold(cells, radio_map, basis, rows, unseen[held_out], now is not None)

        return fitted


def _lie_within(samples: Samples, asked: Bools, others: Bools, reach_m: float) -> Bools:
    """(n,) which of the samples that are asked about lie this near to one of the others."""
    within = np.zeros(len(samples), np.bool_)
    if others.any():
        others_m = np.unique(samples.place_m[others].round(2), axis=0)
        tree = shapely.STRtree(shapely.points(others_m))
        rows = np.flatnonzero(asked)
        within[rows[tree.query(shapely.points(samples.place_m[rows]), "dwithin", reach_m)[0]]] = True
    return within


def _shares(weights: Floats) -> Floats:
    shares: Floats = weights.astype(np.float64) / weights.sum(dtype=np.float64)
    return shares
