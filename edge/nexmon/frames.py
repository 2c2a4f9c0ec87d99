"""Radio frames: the datagrams of all cores put together, with only the tones that can be trusted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Bools, Complexes, Floats, Ints
from edge.nexmon.channel import Channel
from edge.nexmon.headers import MAX_CORES
from edge.nexmon.packets import NO_PACKETS, Packets
from edge.nexmon.rows import Rows
from edge.nexmon.samples import CHIP_BY_CODE
from edge.nexmon.tones import WidthDetector

# The longest real frame, 16 datagrams at 80 MHz, takes 6 ms to come out of the chip.
PAUSE_S = 0.02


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
    def empty(tone_count: int = 0, core_count: int = 0) -> "Frames":
        """No frames."""
        csi, cores = np.empty((0, core_count, tone_count), np.complex64), np.empty((0, core_count), np.bool_)
        return Frames(np.empty(0), np.empty(0, np.uint64), np.empty(0, np.float32), csi, cores, np.empty(0, np.bool_))

    @staticmethod
    def join(parts: Sequence["Frames"]) -> "Frames":
        """All the rows of `parts`, with as many cores as the part that has most."""
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return (filled or parts or [Frames.empty()])[0]
        core_count = max(part.cores.shape[1] for part in filled)
        columns = (vars(part.with_cores(core_count)).values() for part in filled)
        return Frames(*map(np.concatenate, zip(*columns, strict=True)))

    def with_cores(self, core_count: int) -> "Frames":
        """The same frames with exactly this many cores: lost ones are added, or the highest left out."""
        if core_count == self.cores.shape[1]:
            return self
        added = ((0, 0), (0, max(core_count - self.cores.shape[1], 0)))
        csi, cores = np.pad(self.csi[:, :core_count], (*added, (0, 0))), np.pad(self.cores[:, :core_count], added)
        return Frames(self.time_s, self.mac, self.rssi_dbm, csi, cores, self.full_width)


def starts_frame(packets: Packets) -> Bools:
    """(n,) whether each datagram of the first stream opens a new frame."""
    key, chain, time_s = packets.headers["mac_and_sequence"], packets.chain, packets.time_s
    starts = np.empty(len(packets), np.bool_)
    starts[:1] = True
    starts[1:] = (key[1:] != key[:-1]) | (chain[1:] <= chain[:-1]) | (abs(time_s[1:] - time_s[:-1]) > PAUSE_S)
    return starts


class FrameAssembler:
    """Turns one receiver's packets, in batches cut anywhere, into frames."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.other_channels: Counter[int] = Counter()
        """Datagrams dropped, by chanspec."""
        self._width_of = WidthDetector.of(channel)
        self._held = NO_PACKETS
        self._core_count = 0
        self._seen_whole_frame = False

    def push(self, packets: Packets) -> Frames:
        """The frames that are complete. One that may go on in the next batch is held back."""
        on_channel = packets.chanspec == self.channel.chanspec
        wanted = packets.where(on_channel & (packets.chain < MAX_CORES))
        if wanted is not packets:
            self.other_channels.update(packets.chanspec[~on_channel].tolist())
        packets = Packets.join([self._held, wanted])
        if not len(packets):
            return self.flush()
        starts, core = starts_frame(packets), packets.chain
        self._core_count = max(self._core_count, int(core[core.argmax()]) + 1)
        self._seen_whole_frame = self._seen_whole_frame or bool(starts[1:].any())
        expected = self._core_count if self._seen_whole_frame else CHIP_BY_CODE[int(packets.headers["chip"][-1])].cores
        if int(core[-1]) + 1 >= expected:
            self._held = NO_PACKETS
            return self._assemble(packets, starts, core)
        last = starts.nonzero()[0][-1]
        self._held = packets[last:]
        return self._assemble(packets[:last], starts[:last], core[:last])

    def flush(self) -> Frames:
        """The frame held back, if any, with the cores that it has."""
        held, self._held = self._held, NO_PACKETS
        return self._assemble(held, starts_frame(held), held.chain)

    def _assemble(self, packets: Packets, starts: Bools, core: Ints) -> Frames:
        first = starts.nonzero()[0]
        shape = (len(first), self._core_count, self.channel.tone_count)
        if not len(first):
            return Frames.empty(shape[2], shape[1])
        samples = packets.decode(shape[2], unmirror=True)
        if len(packets) == shape[0] * shape[1]:
            csi = samples.reshape(shape)
        else:
            csi = np.zeros(shape, np.complex64)
            csi[starts.cumsum() - 1, core] = samples
        width = self._width_of(csi)
        parts = csi.view(np.float32)
        parts *= self._width_of.weights.take(width, axis=0)
        cores = np.vecdot(parts, parts) > 0
        full_width = width == len(self._width_of.masks) - 1
        frames = Frames(packets.time_s[first], packets.mac[first], packets.rssi_dbm[first], csi, cores, full_width)
        return frames if np.count_nonzero(cores) == len(packets) else frames[cores.any(axis=1)]
