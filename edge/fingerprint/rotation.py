"""802.11 turns part of a wide frame's tones, and some chips leave that in. It doubles the width of every path."""

import numpy as np

from edge.arrays import Complexes, Floats
from edge.radio import Frames
from edge.radio.channel import BLOCK_TONES


def unrotation(width_mhz: int, turns: int) -> Complexes:
    """(tones,) undoes quarter turns of the lowest 20 MHz against the rest: 2 at 80 MHz and 3 at 40, by the standard."""
    factors: Complexes = np.where(np.arange(width_mhz // 20 * BLOCK_TONES) < BLOCK_TONES, 1j**-turns, 1)
    return factors


def compactness(frames: Frames, width_mhz: int) -> Floats:
    """(4,) how compact the full-width frames' delay profiles are, once each number of turns is undone."""
    csi = frames.csi[frames.full_width]
    factors = np.array([unrotation(width_mhz, turns) for turns in range(4)], np.complex64)
    power = (abs(np.fft.ifft(csi * factors[:, None, None], 2 * csi.shape[2])) ** 2).sum(axis=2)
    squared_shares: Floats = ((power / power.sum(axis=2, keepdims=True)) ** 2).sum(axis=(1, 2))
    return squared_shares
