"""A walk's many samples, averaged over patches of the floor: a map's cost then grows with the area, not the time."""

from dataclasses import replace

import numpy as np

from edge.arrays import Array, Floats
from edge.fingerprint.samples import Samples

PATCH_M = 0.4
_SHARED_ERROR = 0.25  # of a sample's noise is the same for all in its patch, such as that of a body in the way


def in_patches(samples: Samples, patch_m: float = PATCH_M) -> Samples:
    """The marked points as they are, and then one sample for each patch that a session walked over."""
    walked = samples[samples.on_foot]
    if not len(walked):
        return samples
    keys = np.column_stack([walked.session, np.floor(walked.place_m / patch_m)])
    patch = np.unique(keys, axis=0, return_inverse=True)[1]
    walked, starts = walked[patch.argsort(kind="stable")], np.searchsorted(np.sort(patch), np.arange(patch.max() + 1))

    def mean(values: Array) -> Floats:
        weight = (np.isfinite(values).T * walked.weight).T.astype(values.dtype)
        total = np.add.reduceat(weight, starts)
        means: Floats = np.add.reduceat(np.nan_to_num(values) * weight, starts) / np.where(total > 0, total, np.nan)
        return means

    weight = np.add.reduceat(walked.weight, starts)
    patches = replace(walked[starts], features=mean(walked.features), xy_m=mean(walked.xy_m), weight=weight)
    return Samples.join([samples[~samples.on_foot], patches])


def worth(weight: Floats) -> Floats:
    """By how much a patch's noise is less than one sample's."""
    return 1 / (_SHARED_ERROR + (1 - _SHARED_ERROR) / weight)
