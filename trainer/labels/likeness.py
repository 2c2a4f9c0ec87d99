"""Whether points that are said to be neighbours sound like it. This needs no map, so it costs next to nothing."""

import numpy as np

from edge.arrays import Floats, distances_m
from edge.fingerprint.arrival import DIRECTIONS, FIRST_ARRIVAL
from edge.fingerprint.samples import Samples

_NEIGHBOURS, _AT_A_TIME = 3, 500
_POWER_WEIGHT, _SHARES_WEIGHT = 0.7, 0.3  # against a receiver's direction


def _sounds(samples: Samples) -> Floats:
    """(n, values) whose distances tell how unlike two fingerprints are. What was not heard counts as usual."""
    features = samples.features[:, np.isfinite(samples.features[..., DIRECTIONS]).sum(axis=(0, 2)).argmax()]
    parts = []
    for part, weight in (FIRST_ARRIVAL, 1), (slice(DIRECTIONS, -1), _SHARES_WEIGHT), (slice(-1, None), _POWER_WEIGHT):
        known = np.ma.masked_invalid(features[..., part])
        centred = (known - known.mean(axis=0)).filled(0)
        spread = np.sqrt(np.square(centred).sum(axis=2).mean(axis=0)) + 1e-3
        parts.append((weight * centred / spread[:, None]).reshape(len(samples), -1))
    return np.hstack(parts)


def neighbour_ranks(samples: Samples) -> Floats:
    """(n,) the share of all points that sound more like a point than its neighbours on the floor do.

    It is near 0 for a right label, and about a half for a random one.
    """
    sounds, ranks = _sounds(samples), np.empty(len(samples))
    squares = np.square(sounds).sum(axis=1)
    for rows in np.array_split(np.arange(len(samples)), len(samples) // _AT_A_TIME + 1):
        unlike, apart_m = squares - 2 * sounds[rows] @ sounds.T, distances_m(samples.place_m[rows], samples.place_m)
        unlike[np.arange(len(rows)), rows] = apart_m[np.arange(len(rows)), rows] = np.inf  # none vouches for itself
        nearest = np.argpartition(apart_m, _NEIGHBOURS)[:, :_NEIGHBOURS]
        typical = np.median(np.take_along_axis(unlike, nearest, axis=1), axis=1)
        ranks[rows] = (unlike < typical[:, None]).mean(axis=1)
    return ranks
