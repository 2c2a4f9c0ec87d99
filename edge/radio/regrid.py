"""Fills in the tones that a radio leaves out, as one that reports them in groups does."""

from functools import lru_cache

import numpy as np

from edge.arrays import Complexes, Floats, Ints
from edge.radio.channel import BLOCK_TONES
from edge.radio.tones import safe_tones

# The tones that 802.11 fills, by their distance from the centre. Any others hold junk.
_OCCUPIED = {20: (1, 28), 40: (2, 58), 80: (2, 122)}
# Echoes are taken to spread over this share of the 3.2 microseconds that all tones tell apart, or of what groups do.
_SPREAD, _SPREAD_OF_GROUPS = 0.25, 0.7
_NOISE = 1e-3


def usable_tones(tones: Ints, width_mhz: int) -> Ints:
    """The indices of those of these tone numbers that carry a channel estimate."""
    lowest, highest = _OCCUPIED[width_mhz]
    return np.flatnonzero((abs(tones) >= lowest) & (abs(tones) <= highest))


def on_all_tones(csi: Complexes, tones: Ints, width_mhz: int) -> Complexes:
    """(n, antennas, tones) at these rising tone numbers, as (n, antennas, N) with each safe tone filled in."""
    safe, usable = safe_tones(width_mhz), usable_tones(tones, width_mhz)
    csi, tones, numbers = csi[..., usable], tones[usable], np.arange(len(safe)) - len(safe) // 2
    filled = np.zeros((*csi.shape[:2], len(safe)), np.complex64)
    filled[..., tones - numbers[0]] = csi
    if len(missing := np.setdiff1d(numbers[safe], tones)):
        # A frame's delay turns its phase from tone to tone. Without it, what is left changes slowly.
        step = int(np.bincount(np.diff(tones)).argmax())
        lower = np.flatnonzero(np.diff(tones) == step)
        slope_rad = np.angle(np.vecdot(csi[..., lower], csi[..., lower + 1]).sum(axis=1))[:, None, None] / step
        weights = _weights(tuple(tones.tolist()), tuple(missing.tolist()), step, int(numbers[0]) + BLOCK_TONES)
        between = (csi * np.exp(-1j * slope_rad * tones)) @ weights
        filled[..., missing - numbers[0]] = between * np.exp(1j * slope_rad * missing)
    return filled


@lru_cache(8)
def _weights(known: tuple[int, ...], missing: tuple[int, ...], step: int, border: int) -> Floats:
    """(known, missing): Wiener's interpolation. It never reaches across the border where 802.11 turns the tones."""

    def likeness(others: tuple[int, ...]) -> Floats:
        first, second = np.array(known)[:, None], np.array(others)
        same_side = (first < border) == (second < border)
        return np.asarray(np.sinc((first - second) * min(_SPREAD, _SPREAD_OF_GROUPS / step)) * same_side)

    return np.linalg.solve(likeness(known) + _NOISE * np.eye(len(known)), likeness(missing))
