"""Which tones of a frame hold its channel estimate. The others hold noise, junk or status bytes."""

from functools import cache

import numpy as np

from edge.arrays import Bools, Complexes, Ints
from edge.nexmon.channel import BLOCK_TONES, Channel

_SAFE_RANGE = {20: (1, 26), 40: (3, 58), 80: (3, 122)}
# The span of a 64-tone block that a frame of any width occupies.
_BLOCK_SPAN = slice(6, 59)
# A block is empty when this far below the primary one. Real full-width frames fade by at most 15 dB.
_EMPTY = 10 ** (-20 / 10)
# Beside a weak frame the noise is not that far down, but it gives itself away: a channel changes little from tone to
# tone (a correlation of about 0.9 in real captures), and noise does not (about 0.15).
_EMPTY_IF_NOISY = 10 ** (-6 / 10)
_NOISY_CORRELATION = 0.4
# Control frames are copies of a 20 MHz frame, with a gap between the blocks where a 40 MHz frame has its tones 3 to 5.
# A fade centred there is 5 dB below tones 6 to 8.
_GAP_AND_RIM = np.array([[-5, -4, -3, 3, 4, 5], [-8, -7, -6, 6, 7, 8]])
_GAP = 10 ** (-10 / 10)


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
        self._gap_and_rim = _GAP_AND_RIM + (self._primary | 1) * BLOCK_TONES

    def __call__(self, csi: Complexes) -> Ints:
        """(n,) rows of `masks` for unmasked (n, C, N) frames."""
        if len(self.masks) == 1:
            return np.zeros(len(csi), np.intp)
        blocks = csi.reshape(*csi.shape[:2], -1, BLOCK_TONES)[..., _BLOCK_SPAN]
        power = np.vecdot(blocks, blocks).real.sum(axis=1)
        noisy = abs(np.vecdot(blocks[..., 1:], blocks[..., :-1]).sum(axis=1)) < _NOISY_CORRELATION * power
        filled = power > power[:, self._primary, None] * np.where(noisy, _EMPTY_IF_NOISY, _EMPTY)
        width: Ints = filled[:, self._primary ^ 1].astype(np.intp)
        if len(self.masks) == 3:
            # A narrow frame leaves both blocks of the other half empty, which a fade hardly ever does.
            width[filled[:, self._primary ^ 2] | filled[:, self._primary ^ 3]] = 2
        around_gap = csi.take(self._gap_and_rim, axis=2)
        gap_power = np.vecdot(around_gap, around_gap).real.sum(axis=1)
        width[gap_power[:, 0] < _GAP * gap_power[:, 1]] = 0
        return width


def _around_primary(channel: Channel, width_mhz: int) -> Bools:
    safe = safe_tones(width_mhz)
    first = channel.primary_block * BLOCK_TONES // len(safe) * len(safe)
    mask = np.zeros(channel.tone_count, np.bool_)
    mask[first : first + len(safe)] = safe
    return mask
