"""The chips' 32-bit sample formats."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Complexes, Ints


@dataclass(frozen=True)
class Chip:
    """A chip whose samples are two int16 or, if it has exponent bits, packed floats."""

    name: str
    code: int
    cores: int
    magnitude_bits: int = 0
    exponent_bits: int = 0


CHIPS = {
    chip.name: chip
    for chip in (
        Chip("4339", 0x0001, cores=1),
        Chip("43455c0", 0x0065, cores=1),
        Chip("4358", 0x0003, cores=2, magnitude_bits=8, exponent_bits=5),
        Chip("4366c0", 0x006A, cores=4, magnitude_bits=11, exponent_bits=6),
    )
}
# Firmware from before October 2019 writes 0xdead on any chip; the only known capture is a 4358's.
CHIP_BY_CODE = {chip.code: chip for chip in CHIPS.values()} | {0xDEAD: CHIPS["4358"]}


def unpack(words: Ints, chip: Chip, out: Complexes) -> None:
    """Decode int32 words, exactly, into complex64 of the same shape."""
    if not chip.exponent_bits:
        out.view(np.float32)[...] = words.view("<i2")
        return
    # From the top: real sign and magnitude, imaginary sign and magnitude, shared exponent. Each part is moved to the
    # top of an int16 of its own, so that the rest is done on both at once and with no strided access.
    bits, exponent_bits = chip.magnitude_bits, chip.exponent_bits
    pairs, imaginary = words >> (exponent_bits + 2 * bits - 14), words << (31 - exponent_bits - bits)
    pairs &= 0x10000 - (0x8000 >> bits)
    imaginary &= -(0x8000_0000 >> bits)
    pairs |= imaginary
    # From sign and magnitude to two's complement.
    parts = pairs.view("<i2")
    signs = parts & -0x8000
    np.abs(parts, out=parts)
    parts ^= signs
    out.view(np.float32)[...] = parts
    # The power of two is written straight into the exponent field of a float32.
    scale = np.left_shift(words, 32 - exponent_bits, out=imaginary)
    scale >>= 9 - exponent_bits
    scale += (127 - 15 + bits) << 23
    out *= scale.view(np.float32)


def pack(csi: Complexes, chip: Chip) -> Ints:
    """The (n, N) int32 words nearest to (n, N) samples; values beyond the format's range saturate."""
    parts = np.stack([csi.real, csi.imag], axis=-1)
    if not chip.exponent_bits:
        words: Ints = np.rint(parts).clip(-32767, 32767).astype("<i2", order="C").view("<i4")[..., 0]
        return words
    bits, half_range = chip.magnitude_bits, 1 << (chip.exponent_bits - 1)
    exponent = (np.frexp(np.maximum(abs(csi.real), abs(csi.imag)))[1] - bits).clip(-half_range, half_range - 1)
    magnitude = np.rint(np.ldexp(abs(parts), -exponent[..., None])).clip(0, (1 << bits) - 1).astype(np.int32)
    signed = magnitude | (parts < 0).astype(np.int32) << bits
    words = (signed[..., 0] << (bits + 1) | signed[..., 1]) << chip.exponent_bits
    return np.asarray(words | exponent & (2 * half_range - 1), "<i4")
