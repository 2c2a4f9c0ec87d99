"""When a device moved and when it rested, by how much its amplitudes changed."""

import numpy as np

from edge.arrays import Floats

_WALKING_QUANTILE = 0.85
_RESTING, _WALKING = 0.25, 0.55  # of the change at that quantile
_LEAST_WALKING_CHANGE = 0.25  # real phones at rest have 0.01 to 0.04, and 0.2 to 0.6 from one place to the next


def moving_share(change: Floats) -> Floats:
    """(n,) from 0 to 1 for one device's windows. Where that cannot be told, it moved.

    The scale is the recording's own. It has a least value, or a phone that lay still all day would seem to walk.
    """
    known = np.flatnonzero(np.isfinite(change))
    if not len(known):
        return np.ones(len(change))
    scale = max(float(np.quantile(change[known], _WALKING_QUANTILE)), _LEAST_WALKING_CHANGE)
    share = ((change[known] / scale - _RESTING) / (_WALKING - _RESTING)).clip(0, 1)
    everywhere: Floats = np.interp(np.arange(len(change)), known, share)
    return everywhere
