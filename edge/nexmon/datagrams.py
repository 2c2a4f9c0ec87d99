"""Datagrams decoded exactly as the chip sent them, for research and for `edge inspect`."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

import numpy as np

from edge.arrays import Array, Complexes, Floats, Ints
from edge.nexmon.packets import Packets
from edge.radio.rows import Rows


@dataclass(frozen=True, eq=False)
class Datagrams(Rows):
    """One row per datagram, that is per frame, core and stream."""

    time_s: Floats
    mac: Ints
    sequence: Ints
    core: Ints
    stream: Ints
    rssi_dbm: Floats
    """NaN if unknown."""
    chanspec: Ints
    chip: Array
    """Names, such as "4366c0"."""
    csi: Complexes
    """(n, N) complex64, unmasked; column i is tone i - N/2. Datagrams narrower than the widest lie between zeros."""

    @staticmethod
    def decode(batches: Iterable[Packets], payload_bytes: int = 0) -> Datagrams:
        """Decode batches into one table. A bound on their size, such as their file's, spares copying as it grows."""
        csi: Complexes = np.empty((0, 0), np.complex64)
        rows, without_samples = 0, []
        for batch in filter(len, batches):
            tones, end = max(int(batch.tone_count.max()), csi.shape[1]), rows + len(batch)
            if tones > csi.shape[1] or end > len(csi):
                csi = _enlarged(csi[:rows], max(2 * end, payload_bytes // (4 * tones)), tones)
            batch.decode_into(csi[rows:end])
            without_samples.append(replace(batch, buffer=b""))
            rows = end
        headers = Packets.join(without_samples)
        names = (column.name for column in fields(Datagrams) if column.name != "csi")
        return Datagrams(**{name: np.ascontiguousarray(getattr(headers, name)) for name in names}, csi=csi[:rows])


def _enlarged(csi: Complexes, rows: int, tones: int) -> Complexes:
    """A larger array that starts with `csi`, centred. Rows that are never written cost no memory."""
    larger, margin = np.empty((rows, tones), np.complex64), (tones - csi.shape[1]) // 2
    larger[: len(csi)] = np.pad(csi, ((0, 0), (margin, margin)))
    return larger
