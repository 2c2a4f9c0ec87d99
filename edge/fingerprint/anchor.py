"""An anchor's signature, and what a change in it says about a receiver.

An anchor never moves, so its antenna products stay the same until the room changes or the receiver restarts. A restart
only turns each antenna's phase, which a rotation undoes. Moved furniture does more than that.
"""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Bools, Floats
from edge.fingerprint.arrival import primary_block
from edge.fingerprint.extractor import ANTENNAS, middle_mean
from edge.fingerprint.products import PRODUCTS, phases_between, products, rotate, total_power
from edge.radio import Channel, Frames, safe_tones

GROUPS = 13  # of four neighbouring tones each, over the 20 MHz that beacons fill
SIGNATURE = GROUPS * PRODUCTS

SAME_ROOM = 0.04  # a distance that two signatures of an unchanged room stay under


def signatures_of(frames: Frames, macs: tuple[int, ...], channel: Channel, cores: Bools) -> Floats:
    """(anchors, SIGNATURE) at one receiver, whose antennas are `cores` (4,). NaN for one with no complete frame."""
    signatures = np.full((len(macs), SIGNATURE), np.nan, np.float32)
    for index, mac in enumerate(macs):
        if len(described := _describe(frames[frames.mac == mac], channel, cores)):
            signatures[index] = middle_mean(described)
    return signatures


def _describe(frames: Frames, channel: Channel, cores: Bools) -> Floats:
    """(complete frames, SIGNATURE)."""
    frames = frames.with_cores(ANTENNAS)
    block = primary_block(frames.csi[frames.cores[:, cores].all(axis=1)] * cores[:, None], channel)[0]
    tones = block[..., safe_tones(20)].astype(np.complex128).reshape(len(block), ANTENNAS, GROUPS, 4)
    grouped = products(tones.swapaxes(1, 2))
    power = total_power(grouped).mean(axis=1)[:, None, None]
    signatures: Floats = (grouped / np.maximum(power, 1e-60)).reshape(len(block), SIGNATURE).astype(np.float32)
    return signatures


@dataclass(frozen=True)
class Change:
    """How signatures differ from earlier ones. Distances are 0 for equal signatures, and about 1.5 for unrelated ones.

    Attributes:
        phases_rad: (..., 4) the rotation that explains most of it.
        distance, left: (...) before and after taking that rotation out; NaN if no anchor was heard both times.
    """

    phases_rad: Floats
    distance: Floats
    left: Floats


def compare(heard: Floats, earlier: Floats) -> Change:
    """The change between signatures (..., anchors, SIGNATURE), which are NaN where an anchor was not heard."""
    shape = (heard.shape[-2] * GROUPS, PRODUCTS)
    now, then = (each.reshape(*each.shape[:-2], *shape) for each in np.broadcast_arrays(heard, earlier))
    phases_rad = phases_between(now, then)
    size = np.nansum(now**2 + then**2, axis=(-1, -2)) / 2

    def distance(signature: Floats) -> Floats:
        apart: Floats = np.nansum((signature - then) ** 2, axis=(-1, -2)) / np.where(size > 0, size, np.nan)
        return apart

    return Change(phases_rad, distance(now), distance(rotate(now, phases_rad[..., None, :])))


def rotate_signatures(signatures: Floats, phases_rad: Floats) -> Floats:
    """Signatures (..., anchors, SIGNATURE) with the phases (..., 4) taken out."""
    groups = signatures.reshape(*signatures.shape[:-1], GROUPS, PRODUCTS)
    return rotate(groups, phases_rad[..., None, None, :]).reshape(signatures.shape)


@dataclass(frozen=True)
class Anchors:
    """`signatures` (receivers, anchors, SIGNATURE) of the anchors with these addresses."""

    macs: tuple[int, ...]
    signatures: Floats

    def of(self, macs: tuple[int, ...]) -> Floats:
        """The signatures of other addresses, NaN for those not known here."""
        chosen = np.full((len(self.signatures), len(macs), SIGNATURE), np.nan, np.float32)
        for index, mac in enumerate(macs):
            if mac in self.macs:
                chosen[:, index] = self.signatures[:, self.macs.index(mac)]
        return chosen

    def rotated(self, phases_rad: Floats) -> "Anchors":
        """With the receivers' phases (receivers, 4) taken out."""
        return Anchors(self.macs, rotate_signatures(self.signatures, phases_rad))
