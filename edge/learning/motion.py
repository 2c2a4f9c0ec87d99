"""When a device moved and when it rested, by how much its echoes changed."""

import numpy as np

from edge.arrays import Floats

_WALKING_QUANTILE = 0.85
_RESTING, _WALKING = 0.25, 0.6  # of the change at that quantile


def moving_share(change: Floats, least_walking_change: float) -> Floats:
    """(n,) from 0 to 1 for one device's windows. Where that cannot be told, it moved.

    The scale is the recording's own. It has a least value, or a phone that lay still all day would seem to walk.
    """
    known = np.flatnonzero(np.isfinite(change))
    if not len(known):
        return np.ones(len(change))
    scale = max(float(np.quantile(change[known], _WALKING_QUANTILE)), least_walking_change, 1e-9)
    share = ((change[known] / scale - _RESTING) / (_WALKING - _RESTING)).clip(0, 1)
    everywhere: Floats = np.interp(np.arange(len(change)), known, share)
    return everywhere
