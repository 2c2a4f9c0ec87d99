"""Brings rounds that were taken across restarts of the receivers into one set of antenna phases."""

from dataclasses import replace

import numpy as np

from edge.arrays import Floats, distances_m
from edge.calibration.record import Beacons, Fit, advance, from_stored, phases_of
from edge.fingerprint.arrival import FIRST_ARRIVAL
from edge.fingerprint.extractor import ANTENNAS
from edge.fingerprint.products import PRODUCTS, phases_between
from edge.fingerprint.samples import Samples
from edge.model.model import Alignment
from edge.radio_map.patches import in_patches
from trainer.rounds import Round, SiteData

_NEAR_M = 0.3  # the scale over which two rounds' points still hear the same direction
_LEAST_SHARED_POINTS = 3.0


def aligned(data: SiteData) -> SiteData:
    """The rounds in the phases of the last one: by the places that they share, or else by an anchor."""
    later = [data.rounds[-1]]
    for earlier in reversed(data.rounds[:-1]):
        phases_rad = _phases(earlier, later)
        later.insert(0, earlier.rotated(data.extractor, phases_rad))
    return replace(data, rounds=tuple(later))


def _phases(earlier: Round, later: list[Round]) -> Floats:
    """(receivers, 4) of one round against rounds that are aligned already."""
    own = _at_places(earlier)
    others = Samples.join([_at_places(each) for each in later])
    known = np.nan_to_num(others.features[..., FIRST_ARRIVAL])
    nearness = np.exp(-((distances_m(own.place_m, others.place_m) / _NEAR_M) ** 2) / 2)
    nearness /= np.maximum(nearness.sum(axis=1, keepdims=True), 1)
    macs, unturned = earlier.anchors.macs, np.zeros((known.shape[2], ANTENNAS))
    events: list[Beacons | Fit] = [Beacons(signatures) for signatures in earlier.anchors.signatures]
    if nearness.sum() >= _LEAST_SHARED_POINTS:
        heard, expected = (
            np.moveaxis(products, 2, 0).reshape(known.shape[2], -1, PRODUCTS)
            for products in (own.features[..., FIRST_ARRIVAL], np.tensordot(nearness, known, 1))
        )
        # There is no map yet to tell a gain, and these labels are all that one will be made of.
        events = [Fit(phases_rad, np.finfo(float).max, "labels") for phases_rad in phases_between(heard, expected)]
    return phases_of(list(map(advance, from_stored(Alignment(unturned, later[0].anchors), macs), events, strict=True)))


def _at_places(one: Round) -> Samples:
    return one.samples[:0] if one.is_day else in_patches(one.samples)
