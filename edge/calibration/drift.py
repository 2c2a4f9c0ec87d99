"""Whether each receiver still fits the model, by one statistic: how well it agrees with the others.

A receiver's *agreement* is the pointwise mutual information [nats] between what it hears and what the others hear.
It is about 2 for a router in a room, and below 0 where it contradicts them. Training measures what is usual, and how
far the statistic strays by chance.
"""

from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from edge.arrays import Bools, Floats, Ints, unfolded
from edge.fingerprint.samples import Samples
from edge.model.model import Model
from edge.model.near import Near

MOST_PATCHES, LEAST_PATCHES = 24, 4
_MOST_DEFICIT_NATS = 4.0  # one wild sample must not outweigh many
_SHARED_ERROR_PATCHES = 12  # a map's own errors reach far, so more patches than this tell little more
_REVISIT_RATE = 0.3
_RECOVERED = 0.5  # of the limit
_NEAR_THE_WORST = 0.75  # one bad receiver also lowers the agreement of those that it contradicts
_WITNESSES = 3


def agreement(model: Model, features: Floats, receivers: Sequence[int], cells: Ints | None = None) -> Floats:
    """(n, receivers) for aligned features (n, views, all receivers, size). NaN where too few heard them.

    Args:
        cells: the only ones that many receivers together may point at. One alone is asked about all.
    """
    own = np.arange(len(model.receivers)) == np.array(receivers, int)[:, None]
    asked = np.vstack([np.ones(len(model.receivers), np.bool_), own, ~own])[:, None, :, None]
    found, near = np.full((len(features), len(receivers)), np.nan), None
    if cells is not None:
        many, everywhere = Near(cells, np.arange(len(model.receivers))), np.arange(len(model.floor.cells_m))
        near = [many, *(Near(everywhere, np.array([each])) for each in receivers), *[many] * len(own)]
    for row, sample in enumerate(features if model.tells_drift else ()):
        evidence = model.evidence(np.where(asked, sample, np.float32(np.nan)), near=near)
        together, alone, others = np.split(model.floor.log_marginal(evidence.log_likelihood), [1, 1 + len(own)])
        heard = evidence.heard[0]
        if heard.sum() >= max(min(_WITNESSES, model.usable.any(axis=0).sum()), 2):
            found[row] = np.where(heard[list(receivers)], together - alone - others, np.nan)
    return found


def deficit(usual_nats: Floats, agreement_nats: Floats) -> Floats:
    clipped: Floats = np.clip(usual_nats - agreement_nats, -_MOST_DEFICIT_NATS, _MOST_DEFICIT_NATS)
    return clipped


def drift_statistic(deficits: Floats) -> float:
    """Of the deficits at different patches of the floor. Someone who paces one aisle meets the same errors again."""
    return float(deficits.mean() / np.sqrt(1 / len(deficits) + 1 / _SHARED_ERROR_PATCHES))


def known_shadows(model: Model, support: Samples) -> Floats:
    """Rows of receiver, unfolded x and y, and radius: around aligned support points at which it still contradicts.

    A blocked path stays blocked, and must not call for another adaptation. A receiver that fits on the whole needs no
    excuse, and one that contradicts at most points gets none: it has moved.
    """
    support, view = support[:: len(support) // MOST_PATCHES + 1], model.spec.views[0]
    found = agreement(model, support.features, range(len(model.receivers)))
    deficits = np.nan_to_num(deficit(np.array(view.usual_agreement), found))
    unfit = np.array([drift_statistic(each) for each in deficits.T]) > _RECOVERED * (view.drift_limit or np.inf)
    points, receivers = np.nonzero((found < 0) & unfit & ((found < 0).mean(axis=0) <= 0.5))
    radius_m = model.floor.cell_m * np.sqrt(model.floor.inside / max(len(support), model.spec.full_support))
    return np.column_stack([receivers, unfolded(support.xy_m, support.floor)[points], np.full(len(points), radius_m)])


class DriftMonitor:
    """For each receiver, its deficit at the square metres that were last visited.

    Attributes:
        drifted: (receivers,).
        misfit: (receivers,) how many times less likely than usual its samples are; NaN until that is known.
    """

    def __init__(self, model: Model) -> None:
        self._model, count = model, len(model.receivers)
        # By patch: the deficit in nats, and as a share of its view's limit.
        self._deficits = [OrderedDict[tuple[float, ...], Floats]() for _ in range(count)]
        self._statistic, self._strict_samples = np.zeros(count), np.zeros(count, int)
        self.drifted: Bools = np.zeros(count, np.bool_)
        self.misfit: Floats = np.full(count, np.nan)

    def suspect(self, receiver: int) -> None:
        """Hold a receiver to half the limit for its next samples, as if it had drifted already."""
        self._strict_samples[receiver] = 2 * MOST_PATCHES

    def observe(self, features: Floats, xy_m: Floats, receivers: Sequence[int], cells: Ints | None = None) -> None:
        """Judge these receivers by one aligned sample (views, all receivers, size), located at the unfolded `xy_m`."""
        model, patch = self._model, tuple(np.floor(xy_m).tolist())
        shadows_m = model.shadows_m[np.linalg.norm(model.shadows_m[:, 1:3] - xy_m, axis=1) < model.shadows_m[:, 3]]
        receivers = [receiver for receiver in receivers if receiver not in shadows_m[:, 0]]
        views = (np.isfinite(features).any(axis=2) & model.usable).argmax(axis=0)
        for receiver, nats in zip(receivers, agreement(model, features[None], receivers, cells)[0], strict=True):
            view, patches = views[receiver], self._deficits[receiver]
            if np.isfinite(nats) and (limit := model.spec.views[view].drift_limit):
                limit *= _RECOVERED if self._strict_samples[receiver] > 0 else 1
                self._strict_samples[receiver] -= 1
                now = deficit(np.array(model.spec.views[view].usual_agreement[receiver]), nats) / [1, limit]
                before = patches.pop(patch, now)
                patches[patch] = before + _REVISIT_RATE * (now - before)
                if len(patches) > MOST_PATCHES:
                    patches.popitem(last=False)
                if len(patches) >= LEAST_PATCHES:
                    in_nats, in_limits = np.array(list(patches.values())).T
                    self.misfit[receiver], self._statistic[receiver] = (
                        np.exp(in_nats.mean()),
                        drift_statistic(in_limits),
                    )
        raised = self._statistic > max(1.0, _NEAR_THE_WORST * self._statistic.max())
        self.drifted = raised | (self.drifted & (self._statistic > _RECOVERED * max(1.0, self._statistic.max())))
