"""How far a statistic could be off, had other points been surveyed."""

import numpy as np

from edge.arrays import Floats, Ints

PERCENTILES = (50, 80)
_RESAMPLES = 500
_BOUNDS = (2.5, 97.5)


def intervals_m(errors_m: Floats, group: Ints) -> Floats:
    """(3, 2): 95% intervals of the mean and the `PERCENTILES` of the errors (n,).

    The bootstrap draws whole groups (n,), as a point that is answered thirty times is still one point.
    """
    order = np.argsort(errors_m)
    errors_m, (groups, group) = errors_m[order], np.unique(group[order], return_inverse=True)
    rng, statistics_m = np.random.default_rng(0), []
    for counts in rng.multinomial(len(groups), np.full(len(groups), 1 / len(groups)), _RESAMPLES):
        below = (weights := counts[group]).cumsum()
        rows = below.searchsorted(below[-1] * np.array(PERCENTILES) / 100)
        statistics_m.append((weights @ errors_m / below[-1], *errors_m[rows]))
    bounds_m: Floats = np.percentile(statistics_m, _BOUNDS, axis=0).T
    return bounds_m
