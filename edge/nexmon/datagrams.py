"""Datagrams decoded exactly as the chip sent them, for research and for `edge inspect`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Array, Complexes, Floats, Ints
from edge.nexmon.packets import NO_PACKETS, Packets
from edge.nexmon.rows import Rows
from edge.nexmon.samples import CHIP_BY_CODE

_CHIP_CODES = np.array(sorted(CHIP_BY_CODE))
_CHIP_NAMES = np.array([CHIP_BY_CODE[code].name for code in sorted(CHIP_BY_CODE)])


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
        names = ("time_s", "mac", "sequence", "core", "stream", "rssi_dbm", "chanspec")
        columns = {name: np.concatenate([getattr(batch, name) for batch in batches]) for name in names}
        codes = np.concatenate([batch.headers["chip"] for batch in batches])
        return Datagrams(**columns, chip=_CHIP_NAMES.take(_CHIP_CODES.searchsorted(codes)), csi=csi)
