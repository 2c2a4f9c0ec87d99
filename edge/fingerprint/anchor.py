"""An anchor's signature, and what a change in it says about a receiver.

An anchor never moves, so its antenna products stay the same until the room changes or the receiver restarts. A restart
only turns each antenna's phase, which a rotation undoes. Moved furniture does more than that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Bools, Floats, distances_m
from edge.fingerprint.arrival import primary_block
from edge.fingerprint.extractor import ANTENNAS, middle_mean
from edge.fingerprint.products import PRODUCTS, phases_between, products, rotate, total_power, unpack
from edge.radio import Channel, Frames, safe_tones

GROUPS = 13  # of four neighbouring tones each, over the 20 MHz that beacons fill
SIGNATURE = GROUPS * PRODUCTS

SAME_ROOM = 0.04  # a distance that two signatures of an unchanged room stay under
_SAME_SIZES = 0.01  # the same for single frames, without their phases


def describe_anchors(frames: Frames, macs: tuple[int, ...], channel: Channel, cores: Bools) -> list[Floats]:
    """For each anchor, the signatures (complete frames, SIGNATURE) at a receiver whose antennas are `cores` (4,)."""
    return [_describe(frames[frames.mac == mac], channel, cores) for mac in macs]


def may_be_beacons(frames: Frames, channel: Channel) -> Frames:
    """Beacons are 20 MHz wide."""
    return frames[~frames.full_width] if channel.width_mhz > 20 else frames


def pool_beacons(described: Sequence[Floats], earlier: Sequence[Floats]) -> Floats:
    """(anchors, SIGNATURE) from each anchor's frames, and signatures (n, SIGNATURE) that it had before. NaN if none.

    An access point steers its data at each client, and a router does not tell beacons from data. Only beacons come
    the same again, so if some frames are as before, the others are left out. A restart does not change their sizes.
    """
    pooled = np.full((len(described), SIGNATURE), np.nan, np.float32)
    for anchor, (now, before) in enumerate(zip(described, earlier, strict=True)):
        if len(now) and len(before := before[np.isfinite(before[:, 0])]):
            sizes = [
                abs(unpack(each.reshape(len(each), GROUPS, PRODUCTS))).reshape(len(each), -1) for each in (now, before)
            ]
            as_before = distances_m(*sizes).min(axis=1) ** 2 < _SAME_SIZES * np.vecdot(sizes[0], sizes[0])
            now = now[as_before] if as_before.any() else now
        if len(now):
            pooled[anchor] = middle_mean(now)
    return pooled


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

    def rotated(self, phases_rad: Floats) -> Anchors:
        """With the receivers' phases (receivers, 4) taken out."""
        return Anchors(self.macs, rotate_signatures(self.signatures, phases_rad))
