"""Which tones of a frame hold its channel estimate. The others hold noise, junk or status bytes."""

from functools import cache

import numpy as np

from edge.arrays import Bools, Complexes, Floats, Ints
from edge.nexmon.channel import BLOCK_TONES, Channel

_SAFE_RANGE = {20: (1, 26), 40: (3, 58), 80: (3, 122)}
# Real narrow frames leave a block at least 22 dB down, and real full-width frames fade by at most 15 dB.
_EMPTY_BLOCK = 10 ** (-18 / 10)
_HOLE = 10 ** (-12 / 10)


@cache
def safe_tones(width_mhz: int) -> Bools:
    """(N,) lowest to highest: the tones that are occupied, and that no firmware overwrites."""
    count, (lowest, highest) = width_mhz // 20 * BLOCK_TONES, _SAFE_RANGE[width_mhz]
    distance = abs(np.arange(count) - count // 2)
    safe: Bools = (distance >= lowest) & (distance <= highest)
    safe.flags.writeable = False
    return safe


class WidthDetector:
    """Tells how much of the listening width each frame fills; the datagram does not say."""

    @staticmethod
    @cache
    def of(channel: Channel) -> "WidthDetector":
        """The detector for a channel, built once."""
        return WidthDetector(channel)

    def __init__(self, channel: Channel) -> None:
        self._primary = channel.primary_block
        widths_mhz = [width for width in _SAFE_RANGE if width <= channel.width_mhz]
        self.masks = np.stack([_around_primary(channel, width) for width in widths_mhz])
        """(widths, N): the safe tones of a 20, 40 and 80 MHz frame, up to the listening width."""
        self.weights = self.masks.repeat(2, axis=1)[:, None].astype(np.float32)
        """(widths, 1, 2N): the masks as factors for interleaved real and imaginary parts."""
        legacy = np.tile(safe_tones(20), channel.width_mhz // 20)
        self._blocks = np.flatnonzero(legacy).reshape(-1, 52)
        self._holes = [np.flatnonzero(mask & ~legacy) for mask in self.masks]

    def __call__(self, csi: Complexes) -> Ints:
        """(n,) rows of `masks` for unmasked (n, C, N) frames."""
        width = np.zeros(len(csi), np.intp)
        if len(self.masks) == 1:
            return width
        power: Floats = (csi.real**2 + csi.imag**2).sum(axis=1)
        level = np.sort(power[:, self._blocks], axis=2)[:, :, 26]
        filled = level >= level.max(axis=1, keepdims=True) * _EMPTY_BLOCK
        width[filled[:, self._primary ^ 1]] = 1
        width[filled.all(axis=1)] = len(self.masks) - 1
        for index in range(1, len(self.masks)):
            holes = np.sort(power[:, self._holes[index]], axis=1)
            width[(width == index) & (holes[:, holes.shape[1] // 2] < level[:, self._primary] * _HOLE)] = 0
        return width


def _around_primary(channel: Channel, width_mhz: int) -> Bools:
    safe = safe_tones(width_mhz)
    first = channel.primary_block * BLOCK_TONES // len(safe) * len(safe)
    mask = np.zeros(channel.tone_count, np.bool_)
    mask[first : first + len(safe)] = safe
    return mask
