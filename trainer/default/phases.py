"""Brings rounds that were taken across restarts of the receivers into one set of antenna phases."""

from dataclasses import replace

import numpy as np

from edge.arrays import Floats, distances_m
from edge.fingerprint.anchor import compare
from edge.fingerprint.arrival import FIRST_ARRIVAL
from edge.fingerprint.products import phases_between, rotate, unpack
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
    known = np.nan_to_num(np.vstack([each.samples.features[..., FIRST_ARRIVAL] for each in later]))
    nearness = np.exp(
        -((distances_m(earlier.samples.xy_m, np.vstack([each.samples.xy_m for each in later])) / _NEAR_M) ** 2) / 2
    )
    nearness /= np.maximum(nearness.sum(axis=1, keepdims=True), 1)
    if nearness.sum() < _LEAST_SHARED_POINTS:
        change = compare(earlier.anchors.signatures, later[0].anchors.of(earlier.anchors.macs))
        return change.phases_rad * change.maybe_restarted[:, None]

    def by_receiver(products: Floats) -> Floats:
        return np.moveaxis(products, 2, 0).reshape(products.shape[2], -1, products.shape[3])

    heard = by_receiver(np.nan_to_num(earlier.samples.features[..., FIRST_ARRIVAL]))
    expected = by_receiver(np.tensordot(nearness, known, 1))
    phases_rad = phases_between(heard, expected)

    def agreement(products: Floats) -> Floats:
        between_antennas: Floats = np.triu(unpack(products) * unpack(expected).conj(), 1).real.sum(axis=(1, 2, 3))
        return between_antennas

    # A few degrees are the noise of this estimate, and not a restart.
    restarted = agreement(heard) < 0.95 * agreement(rotate(heard, phases_rad[:, None]))
    turned: Floats = phases_rad * restarted[:, None]
    return turned
