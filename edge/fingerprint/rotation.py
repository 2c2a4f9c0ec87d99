"""802.11 turns part of a wide frame's tones, and some chips leave that in. It doubles the width of every path."""

import numpy as np

from edge.arrays import Complexes
from edge.radio import Frames
from edge.radio.channel import BLOCK_TONES

_LAG_TONES = 7  # just spans the unused tones in the middle of 40 MHz


def unrotation(width_mhz: int, turns: int) -> Complexes:
    """(tones,) undoes quarter turns of the lowest 20 MHz against the rest: 2 at 80 MHz and 3 at 40, by the standard."""
    factors: Complexes = np.where(np.arange(width_mhz // 20 * BLOCK_TONES) < BLOCK_TONES, 1j**-turns, 1)
    return factors


def measure_turns(frames: Frames, width_mhz: int) -> int:
    """In full-width frames. Pairs of tones across the border turn that much more than their neighbours do."""
    csi = frames.csi[frames.full_width]
    if width_mhz == 20 or not len(csi):
        return 0
    csi = csi / np.linalg.norm(csi, axis=(1, 2), keepdims=True)
    lower = np.arange(BLOCK_TONES - 3 * _LAG_TONES, BLOCK_TONES + 2 * _LAG_TONES)
    pairs, across = (
        csi[..., lower] * csi[..., lower + _LAG_TONES].conj(),
        (lower < BLOCK_TONES) & (lower + _LAG_TONES >= BLOCK_TONES),
    )
    turn = np.vdot(pairs[..., ~across].sum(axis=2), pairs[..., across].sum(axis=2))
    return int(np.rint(np.angle(turn) / (np.pi / 2))) % 4
