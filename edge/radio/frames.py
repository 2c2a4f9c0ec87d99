"""Radio frames, with only the tones that can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Bools, Complexes, Floats, Ints
from edge.radio.rows import Rows


@dataclass(frozen=True, eq=False)
class Frames(Rows):
    """One row per radio frame at one receiver, first spatial stream only."""

    time_s: Floats
    mac: Ints
    rssi_dbm: Floats
    """NaN if unknown."""
    csi: Complexes
    """(n, C, N) by core number and from the lowest tone; zero for lost cores and outside the frame's safe tones."""
    cores: Bools
    """(n, C): the cores that hold samples; at least one."""
    full_width: Bools
    """Whether the frame fills the listening width. The primary 64 tones are usable in either case."""

    @staticmethod
    def empty(tone_count: int = 0, core_count: int = 0) -> Frames:
        """No frames."""
        csi, cores = np.empty((0, core_count, tone_count), np.complex64), np.empty((0, core_count), np.bool_)
        return Frames(np.empty(0), np.empty(0, np.uint64), np.empty(0, np.float32), csi, cores, np.empty(0, np.bool_))

    @classmethod
    def join(cls, parts: Sequence[Frames]) -> Frames:
        """All the rows of `parts`, with as many cores as the part that has most."""
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return (filled or parts or [Frames.empty()])[0]
        core_count = max(part.cores.shape[1] for part in filled)
        columns = (vars(part.with_cores(core_count)).values() for part in filled)
        return Frames(*map(np.concatenate, zip(*columns, strict=True)))

    def with_cores(self, core_count: int) -> Frames:
        """The same frames with exactly this many cores: lost ones are added, or the highest left out."""
        if core_count == self.cores.shape[1]:
            return self
        added = ((0, 0), (0, max(core_count - self.cores.shape[1], 0)))
        csi, cores = np.pad(self.csi[:, :core_count], (*added, (0, 0))), np.pad(self.cores[:, :core_count], added)
        return Frames(self.time_s, self.mac, self.rssi_dbm, csi, cores, self.full_width)
