"""Datagrams decoded exactly as the chip sent them, for research and for `edge inspect`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from edge.arrays import Array, Complexes, Floats, Ints
from edge.nexmon.packets import NO_PACKETS, Packets
from edge.nexmon.rows import Rows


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
    def decode(batches: Sequence[Packets]) -> "Datagrams":
        """Decode batches of packets into one table."""
        batches = batches or [NO_PACKETS]
        tone_count = max(int(batch.tone_count.max(initial=0)) for batch in batches)
        csi, row = np.empty((sum(map(len, batches)), tone_count), np.complex64), 0
        for batch in batches:
            batch.decode_into(csi[row : row + len(batch)])
            row += len(batch)
        names = [column.name for column in fields(Datagrams) if column.name != "csi"]
        columns = {name: np.concatenate([getattr(batch, name) for batch in batches]) for name in names}
        return Datagrams(**columns, csi=csi)
