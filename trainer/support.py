"""Where to take the support points."""

import numpy as np

from edge.arrays import Floats, Ints, distances_m
from edge.radio_map.physics import receiver_positions
from edge.site import Site
from trainer.cells import Cells
from trainer.default.basis import smooth_basis

SUPPORT_POINTS = 10
_POINTS_A_FURTHER_FLOOR = 5
_NOISE = 2.0  # of one fingerprint, relative to the variance of a change


def suggest_support(site: Site, places_m: Floats, floor: Ints) -> Ints:
    """The rows of the surveyed places (n, 2) on these floors that tell most about a change anywhere, at every receiver.

    They are chosen among the surveyed places, since one can stand there and they may still be marked.
    """
    count = SUPPORT_POINTS + _POINTS_A_FURTHER_FLOOR * (len(np.unique(floor)) - 1)
    places, positions_m = Cells(places_m, np.zeros(len(floor)), len(floor), 1.0, floor), receiver_positions(site)
    basis = np.array([smooth_basis(places, position_m) for position_m in positions_m], np.float64)
    overall = basis @ basis.swapaxes(1, 2)

    def best_beside(others: list[int]) -> int:
        known = basis[..., others]
        uncertainty = np.linalg.inv(np.eye(basis.shape[1]) + known @ known.swapaxes(1, 2) / _NOISE)
        pull = uncertainty @ basis
        gain = ((pull * (overall @ pull)).sum(axis=1) / (_NOISE + (basis * pull).sum(axis=1))).sum(axis=0)
        gain[others] = -np.inf
        return int(gain.argmax())

    chosen: list[int] = []
    while len(chosen) < min(count, len(places_m)):
        chosen.append(best_beside(chosen))
    for _ in range(2 * len(chosen)):  # the first were chosen without knowing the rest
        chosen = [*chosen[1:], best_beside(chosen[1:])]
    return np.sort(chosen)


def spread_support(places_m: Floats, rng: np.random.Generator, count: int = SUPPORT_POINTS) -> Floats:
    """A random set of the places (n, 2), as an installer might choose it: no two close together."""
    chosen = [int(rng.integers(len(places_m)))]
    while len(chosen) < min(count, len(places_m)):
        weight = distances_m(places_m, places_m[chosen]).min(axis=1) ** 2
        chosen.append(int(rng.choice(len(places_m), p=weight / weight.sum())))
    return places_m[chosen]
