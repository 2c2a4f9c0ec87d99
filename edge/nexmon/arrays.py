"""Frames of any radio, as arrays. They become datagrams, and from there on go the way of every capture."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.arrays import Complexes, Floats, Ints
from edge.errors import UserError
from edge.nexmon.packets import Packets
from edge.nexmon.writing import encode_packets
from edge.radio import Channel
from edge.radio.regrid import on_all_tones

# Of frames whose file names no sender. No device may have this address.
NO_ADDRESS = 0
_BATCH_SAMPLES = 1 << 17
# The router's packed floats keep 11 bits of a sample, in this range.
_LEAST_PEAK, _MOST_PEAK = 1e-3, 1e9


@dataclass(frozen=True)
class CsiArrays:
    """The fields are the arrays of a .npz capture, checked.

    Attributes:
        csi: (frames, antennas, tones). An antenna that missed a frame is zero.
        tones: their numbers, rising.
        rssi_dbm: NaN where unknown.
    """

    csi: Complexes
    time_s: Floats
    tones: Ints
    rssi_dbm: Floats
    mac: Ints | None = None
    channel: Channel | None = None

    def packets(self, path: Path | str, expected: Channel | None, owner: int) -> Iterator[Packets]:
        """One datagram for each frame and antenna. `expected` and `owner` stand in for a missing channel and mac."""
        width_mhz = width_of(self.tones)
        channel = self.channel or expected or assumed_channel(width_mhz)
        if channel.width_mhz != width_mhz:
            cause = f"its tones {self.tones[0]} to {self.tones[-1]} span {width_mhz} MHz, but the channel is {channel}"
            raise UserError(path, cause, "Correct the channel's width. Tones count from its centre, which is 0.")
        antennas = self.csi.shape[1]
        macs = np.full(len(self.csi), owner, np.uint64) if self.mac is None else self.mac
        for first in range(0, len(self.csi), count := _BATCH_SAMPLES // (antennas * channel.tone_count)):
            rows = slice(first, first + count)
            csi = on_all_tones(_in_range(self.csi[rows]), self.tones, width_mhz)
            yield encode_packets(
                csi.reshape(-1, channel.tone_count),
                time_s=self.time_s[rows].repeat(antennas),
                mac=macs[rows].repeat(antennas),
                # Counted numbers would pass for the sender's, by which two receivers' clocks are matched.
                sequence=0,
                core=np.tile(np.arange(antennas), len(csi)),
                rssi_dbm=self.rssi_dbm[rows].repeat(antennas),
                channel=channel,
                chip="4366c0",
            )


def width_of(tones: Ints) -> int:
    """[MHz] of the narrowest channel that holds these tones."""
    reach = abs(tones).max()
    return 20 if reach <= 32 else 40 if reach <= 64 else 80


def assumed_channel(width_mhz: int) -> Channel:
    """For frames whose channel nobody names."""
    return Channel.parse(f"36/{width_mhz}")


def _in_range(csi: Complexes) -> Complexes:
    """A frame's scale tells nothing, as its power is in the RSSI. An antenna with a NaN has missed the frame."""
    csi = np.where(np.isfinite(csi).all(axis=2, keepdims=True), csi, 0).astype(np.complex128)
    peak = np.maximum(abs(csi.real), abs(csi.imag)).max(axis=(1, 2), keepdims=True)
    fits = (peak < 1e-300) | ((peak > _LEAST_PEAK) & (peak < _MOST_PEAK))
    return np.asarray(csi / np.where(fits, 1, peak), np.complex64)
