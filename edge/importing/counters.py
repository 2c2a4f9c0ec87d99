"""The clocks of radios that count microseconds in 32 bits, and so start again every 72 minutes."""

import numpy as np

from edge.arrays import Floats, Ints


def seconds_of_counter(stamps_us: Ints) -> Floats:
    """(n,) times that never run backwards, n > 0. The first is the counter's own."""
    steps_us = (np.diff(stamps_us) + 2**31) % 2**32 - 2**31
    time_s: Floats = np.cumsum(np.r_[stamps_us[0] % 2**32, steps_us.clip(0)]) / 1e6
    return time_s
