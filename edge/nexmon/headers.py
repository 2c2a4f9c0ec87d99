"""The firmware variants' payload headers, each brought to today's 18-byte form.

A is upstream before December 2021 and has no RSSI, B is upstream today, C is UbiLocate's RT-AC86U firmware,
D is nexmonster's "plus" firmware, and E is B followed by gain stages. The payload's length tells them apart.
"""

import numpy as np

from edge.arrays import Array, Bools, Ints
from edge.nexmon.records import Bytes, gather, record
from edge.nexmon.samples import CHIP_BY_CODE, CHIPS

MAGIC = 0x1111
MAX_CORES = 4
HEADER = record(
    18,
    magic=(0, "<u2"),
    rssi=(2, "i1"),
    second_magic=(2, "<u2"),  # header A repeats the magic where B has RSSI and frame control
    ends_with_mac=(2, ">u8"),
    mac_and_sequence=(4, "<u8"),
    sequence_control=(10, "<u2"),
    chain_low=(12, "u1"),
    chain_high=(13, "u1"),
    chanspec=(14, "<u2"),
    chip=(16, "<u2"),
)

# Bytes before and after the samples.
_FRAMING = {"B": (18, 0), "C": (18, 128), "D": (44, 0), "E": (70, 0)}
# Where header D keeps each byte of header B.
_D_AS_B = np.array([0, 1, 26, 22, *range(10, 16), 24, 25, *range(38, 44)])
_WIDTH_BITS = 0x3800

# Tables by payload length. A length that no firmware sends has no tones, and width bits that match no chanspec.
TONE_COUNT = np.zeros(1 << 16, np.int16)
SAMPLES_OFFSET = np.zeros(1 << 16, np.uint8)
_VARIANT = np.zeros(1 << 16, np.uint8)
_EXPECTED_WIDTH_BITS = np.ones(1 << 16, np.uint16)
for _variant, (_before, _after) in _FRAMING.items():
    for _width_code, _tones in ((2, 64), (3, 128), (4, 256)):
        _length = _before + 4 * _tones + _after
        TONE_COUNT[_length], SAMPLES_OFFSET[_length] = _tones, _before
        _VARIANT[_length] = ord(_variant) if _variant in "CD" else 0
        _EXPECTED_WIDTH_BITS[_length] = _width_code << 11
_KNOWN_CHIP = np.zeros(1 << 16, np.bool_)
_KNOWN_CHIP[list(CHIP_BY_CODE)] = True


def read_headers(buffer: Bytes, start: Ints, length: Ints) -> tuple[Array, Bools]:
    """Each payload's `HEADER`, and whether it is CSI. Every payload must have a length with tones."""
    headers = gather(buffer, start, HEADER)
    variant = _VARIANT.take(length)
    if np.count_nonzero(variant):
        is_c, is_d = variant == ord("C"), variant == ord("D")
        raw = headers.view(np.uint8).reshape(-1, HEADER.itemsize)
        raw[is_d] = np.frombuffer(buffer, np.uint8)[start[is_d, None] + _D_AS_B]
        chain = headers["chain_low"][is_c]
        headers["chain_low"][is_c] = chain >> 2 & 3 | (chain & 3) << 3
        headers["chain_high"][is_c] = 0
        headers["second_magic"][is_c] = MAGIC
        headers["chip"][is_c] = CHIPS["4366c0"].code
    is_csi = headers["chanspec"] & _WIDTH_BITS == _EXPECTED_WIDTH_BITS.take(length)
    is_csi &= headers["magic"] == MAGIC
    is_csi &= _KNOWN_CHIP.take(headers["chip"])
    return headers, is_csi
