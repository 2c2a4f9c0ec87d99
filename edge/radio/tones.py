"""Which tones of a frame hold its channel estimate. The others hold noise, junk or status bytes."""

from functools import cache

import numpy as np

from edge.arrays import Bools
from edge.radio.channel import BLOCK_TONES

_SAFE_RANGE = {20: (1, 26), 40: (3, 58), 80: (3, 122)}
WIDTHS_MHZ = tuple(_SAFE_RANGE)


@cache
def safe_tones(width_mhz: int) -> Bools:
    """(N,) lowest to highest: the tones that are occupied, and that no firmware overwrites."""
    count, (lowest, highest) = width_mhz // 20 * BLOCK_TONES, _SAFE_RANGE[width_mhz]
    distance = abs(np.arange(count) - count // 2)
    safe: Bools = (distance >= lowest) & (distance <= highest)
    safe.flags.writeable = False
    return safe
