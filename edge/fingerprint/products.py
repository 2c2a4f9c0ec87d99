"""Products of antenna pairs, `h_a conj(h_b)`, which cancel the phase and timing offsets that a frame's antennas share.

A Hermitian 4 x 4 matrix is kept as 16 real numbers, such that the dot product of two is the trace of their product.
"""

import numpy as np

from edge.arrays import Complexes, Floats
from edge.fingerprint.extractor import ANTENNAS

PRODUCTS = ANTENNAS**2


def pack(matrices: Complexes) -> Floats:
    """(..., 4, 4) to (..., 16). The real part is symmetric and the imaginary antisymmetric, so a sum holds both."""
    packed: Floats = (matrices.real + matrices.imag).reshape(*matrices.shape[:-2], PRODUCTS)
    return packed


def unpack(packed: Floats) -> Complexes:
    """(..., 16) to (..., 4, 4)."""
    square = packed.reshape(*packed.shape[:-1], ANTENNAS, ANTENNAS)
    matrices: Complexes = square * (0.5 + 0.5j) + square.swapaxes(-1, -2) * (0.5 - 0.5j)
    return matrices


def products(samples: Complexes) -> Floats:
    """(..., 4, n) to (..., 16): the products, summed over the n samples."""
    return pack(np.vecdot(samples[..., None, :, :], samples[..., :, None, :]))


def total_power(packed: Floats) -> Floats:
    """(..., 16) to (...,): the trace."""
    power: Floats = packed[..., :: ANTENNAS + 1].sum(axis=-1)
    return power


def rotate(packed: Floats, phases_rad: Floats) -> Floats:
    """The products (..., 16) that would be heard had the antennas not been turned by the phases (..., 4)."""
    angle = (phases_rad[..., :, None] - phases_rad[..., None, :]).astype(np.float32)
    square = packed.reshape(*packed.shape[:-1], ANTENNAS, ANTENNAS)
    turned: Floats = square * np.cos(angle) - square.swapaxes(-1, -2) * np.sin(angle)
    return turned.reshape(*turned.shape[:-2], PRODUCTS)


def phases_between(heard: Floats, expected: Floats) -> Floats:
    """The phases (..., 4) that turn the expected products (..., n, 16) into those heard. NaN rows are left out."""
    agreement = np.nansum(unpack(heard) * unpack(expected).conj(), axis=-3)
    leading = np.linalg.eigh(agreement * (1 - np.eye(ANTENNAS)))[1][..., -1]
    # Only differences matter. Those from the first antenna can be compared between two estimates.
    first = np.take_along_axis(leading, (abs(leading) > 1e-6).argmax(axis=-1)[..., None], axis=-1)
    phases_rad: Floats = np.where(abs(leading) > 1e-6, np.angle(leading * first.conj()), 0.0)
    return phases_rad
