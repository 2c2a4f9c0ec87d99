"""Nexmon payloads whose samples are not decoded yet, so that choosing among them is cheap."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from edge.arrays import Array, Bools, Complexes, Floats, Ints
from edge.nexmon.headers import HEADER, MAGIC, SAMPLES_OFFSET, TONE_COUNT, read_headers
from edge.nexmon.records import Bytes, gather, plain_bytes
from edge.nexmon.samples import CHIP_BY_CODE, unpack
from edge.radio.rows import RowIndex

# Samples decoded at a time: the temporaries of one batch stay in the processor's cache.
_BATCH_SAMPLES = 1 << 17
_RSSI_DBM = np.array([np.nan] * 128 + list(range(-128, 0)), np.float32)
# The codes differ in their low byte.
_CHIP_NAMES = np.zeros(256, "U7")
_CHIP_NAMES[[code & 0xFF for code in CHIP_BY_CODE]] = [chip.name for chip in CHIP_BY_CODE.values()]


@dataclass(frozen=True, eq=False)
class Packets:
    """CSI datagrams of one receiver, in order of arrival.

    `buffer` also holds whatever lay between them, strangers' datagrams included. Only rows may be stored or sent.
    """

    buffer: Bytes
    start: Ints
    length: Ints
    time_s: Floats
    headers: Array

    @staticmethod
    def find(buffer: Bytes, start: Ints, length: Ints, time_s: Floats) -> Packets:
        """Those of these UDP payloads that are CSI. Each must lie inside `buffer`."""
        plausible = TONE_COUNT.take(length)
        if np.count_nonzero(plausible) < len(start):
            rows = plausible.nonzero()
            start, length, time_s = start[rows], length[rows], time_s[rows]
        headers, is_csi = read_headers(buffer, start, length)
        return Packets(buffer, start, length, time_s, headers).where(is_csi)

    @classmethod
    def join(cls, parts: Sequence[Packets]) -> Packets:
        """All the rows of `parts`, in order."""
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0] if parts else NO_PACKETS
        pieces, starts, size = [], [], 0
        for part in parts:
            first, end = int(part.start.min()), int((part.start + part.length).max())
            pieces.append(memoryview(part.buffer)[first:end])
            starts.append(part.start + (size - first))
            size += end - first
        return Packets(
            b"".join(pieces),
            np.concatenate(starts),
            np.concatenate([part.length for part in parts]),
            np.concatenate([part.time_s for part in parts]),
            np.concatenate([part.headers.view(plain_bytes(HEADER.itemsize)) for part in parts]).view(HEADER),
        )

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, index: RowIndex) -> Packets:
        headers = self.headers.view(plain_bytes(HEADER.itemsize))[index].view(HEADER)
        return Packets(self.buffer, self.start[index], self.length[index], self.time_s[index], headers)

    def where(self, keep: Bools) -> Packets:
        """As `packets[keep]`, and free when every row is kept."""
        return self if np.count_nonzero(keep) == len(keep) else self[keep]

    def copied(self, keep: Bools) -> Packets:
        """As `where`, but a part of the rows gets a buffer of its own, so that the whole can be freed."""
        if (kept := self.where(keep)) is self:
            return self
        whole, spans = memoryview(self.buffer), zip(kept.start.tolist(), kept.length.tolist(), strict=True)
        buffer = b"".join([whole[start : start + length] for start, length in spans])
        return Packets(buffer, kept.length.cumsum() - kept.length, kept.length, kept.time_s, kept.headers)

    def sent_by(self, macs: Collection[int]) -> Packets:
        """The rows of these transmitters."""
        if not len(macs):
            return NO_PACKETS
        wanted, mac = np.array(sorted(macs), np.uint64), self.mac
        return self.where(wanted.take(wanted.searchsorted(mac), mode="clip") == mac)

    def stamped(self, time_s: ArrayLike) -> Packets:
        """The same rows with other times: one for all, or one each."""
        return Packets(self.buffer, self.start, self.length, np.full(len(self), time_s, np.float64), self.headers)

    @property
    def mac(self) -> Ints:
        """The transmitter, uint64."""
        mac: Ints = self.headers["ends_with_mac"] & 0xFFFF_FFFF_FFFF
        return mac

    @property
    def sequence(self) -> Ints:
        """The 802.11 sequence number; it repeats and wraps, so it does not name a frame."""
        sequence: Ints = self.headers["sequence_control"] >> 4
        return sequence

    @cached_property
    def chain(self) -> Ints:
        """8 * stream + core. The 4366c0 writes it into one byte and the other chips into the other."""
        chain: Ints = (self.headers["chain_low"] | self.headers["chain_high"]) & 0x3F
        return chain

    @property
    def core(self) -> Ints:
        """The receive chain."""
        return self.chain & 7

    @property
    def stream(self) -> Ints:
        """The transmitter's spatial stream."""
        return self.chain >> 3

    @property
    def rssi_dbm(self) -> Floats:
        """float32; NaN where the firmware gives none (0, or header A's +17)."""
        rssi_dbm: Floats = _RSSI_DBM.take(self.headers["rssi"])
        return rssi_dbm

    @property
    def frame_control(self) -> Ints:
        """The frame's first byte, such as 0x80 for a beacon; 0 where the firmware does not say."""
        word = self.headers["second_magic"]
        return np.where(word == MAGIC, 0, word >> 8)

    @property
    def chanspec(self) -> Ints:
        """The channel that the receiver listened on."""
        return self.headers["chanspec"]

    @property
    def chip(self) -> Array:
        """Names, such as "4366c0"."""
        names: Array = _CHIP_NAMES.take(self.headers["chip"] & 0xFF)
        return names

    @property
    def tone_count(self) -> Ints:
        """Sample slots: 64, 128 or 256."""
        return TONE_COUNT.take(self.length)

    def decode(self, tone_count: int, *, unmirror: bool = False) -> Complexes:
        """As `decode_into`, into a new array."""
        csi = np.empty((len(self), tone_count), np.complex64)
        self.decode_into(csi, unmirror=unmirror)
        return csi

    def decode_into(self, out: Complexes, *, unmirror: bool = False) -> None:
        """Write the samples, lowest to highest tone, into contiguous (n, N) complex64.

        Datagrams of fewer than N tones are centred between zeros. `unmirror` swaps the parts of header A's int16
        samples, which that firmware stores imaginary first.
        """
        if not len(self):
            return
        if TONE_COUNT[self.length[0]] == out.shape[1] and _alike(self.headers["chip"]) and _alike(self.tone_count):
            self._decode_alike(out, unmirror)
        else:
            self._decode_mixed(out, unmirror)

    def _decode_mixed(self, out: Complexes, unmirror: bool) -> None:
        kind = self.headers["chip"].astype(np.int64) << 16 | self.tone_count
        out[...] = 0
        for one_kind in np.unique(kind).tolist():
            rows, tones = np.flatnonzero(kind == one_kind), one_kind & 0xFFFF
            margin = (out.shape[1] - tones) // 2
            out[rows, margin : margin + tones] = self[rows].decode(tones, unmirror=unmirror)

    def _decode_alike(self, out: Complexes, unmirror: bool) -> None:
        chip, tones = CHIP_BY_CODE[int(self.headers["chip"][0])], out.shape[1]
        first, batch = self.start + SAMPLES_OFFSET.take(self.length), _BATCH_SAMPLES // tones
        # Slots are in FFT order, so taking the second half first sorts the tones for free.
        if not chip.exponent_bits and len(self) > batch and _alike(spacing := np.diff(first)):
            # A plain conversion needs no temporaries, and evenly spaced rows need no gathering.
            shape, strides = (len(self), 2, tones // 2), (spacing[0], -2 * tones, 4)
            unpack(np.ndarray(shape, "<i4", self.buffer, first[0] + 2 * tones, strides), chip, out.reshape(shape))
        else:
            halves, half = first.repeat(2).reshape(-1, 2), plain_bytes(2 * tones)
            halves[:, 0] += 2 * tones
            for row in range(0, len(self), batch):
                unpack(gather(self.buffer, halves[row : row + batch], half).view("<i4"), chip, out[row : row + batch])
        if unmirror and not chip.exponent_bits and np.count_nonzero(old := self.headers["second_magic"] == MAGIC):
            out[old] = 1j * out[old].conj()


def _alike(column: Array) -> bool:
    """Whether all values are equal; on a few rows, several times quicker than a comparison in numpy."""
    values = column.tobytes()
    return values == values[: column.itemsize] * len(column)


NO_PACKETS = Packets(b"", np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0, HEADER))
