"""Puts the datagrams of all cores together into radio frames."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from edge.arrays import Bools
from edge.nexmon.headers import MAX_CORES
from edge.nexmon.packets import NO_PACKETS, Packets
from edge.nexmon.samples import CHIP_BY_CODE
from edge.nexmon.widths import WidthDetector
from edge.radio import Frames
from edge.radio.by_receiver import ByReceiver
from edge.radio.channel import Channel

# The longest real frame, 16 datagrams at 80 MHz, takes 6 ms to come out of the chip.
PAUSE_S = 0.02


def makes_frames(packets: Packets, channel: Channel) -> Bools:
    """(n,) whether each datagram is of this channel, and of the first stream."""
    wanted: Bools = (packets.chanspec == channel.chanspec) & (packets.chain < MAX_CORES)
    return wanted


def starts_frame(packets: Packets, previous: Packets = NO_PACKETS) -> Bools:
    """(n,) whether each datagram of the first stream opens a new frame. `previous` is the one before them, if any."""
    key, chain, time_s = packets.headers["mac_and_sequence"], packets.chain, packets.time_s
    starts = np.empty(len(packets), np.bool_)
    starts[:1] = starts_frame(Packets.join([previous, packets[:1]]))[-1] if previous else True
    starts[1:] = (key[1:] != key[:-1]) | (chain[1:] <= chain[:-1]) | (abs(time_s[1:] - time_s[:-1]) > PAUSE_S)
    return starts


@dataclass(slots=True)
class _Stream:
    """What one receiver has sent so far."""

    held: Packets = NO_PACKETS
    core_count: int = 0
    seen_whole_frame: bool = False


class FrameAssembler:
    """Turns packets, in batches cut anywhere, into frames: those of one receiver, or of several at once."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self._width_of = WidthDetector.of(channel)
        self._streams: defaultdict[str, _Stream] = defaultdict(_Stream)

    def push(self, packets: Packets) -> Frames:
        """The frames that are complete. One that may go on in the next batch is held back."""
        return self.push_each(ByReceiver(packets, [""], [len(packets)])).table

    def flush(self) -> Frames:
        """The frame that `push` held back, if any, with the cores that it has."""
        held, self._streams[""].held = self._streams[""].held, NO_PACKETS
        return self._assemble(ByReceiver(held, [""], [len(held)]), starts_frame(held)).table

    def push_each(self, batch: ByReceiver[Packets]) -> ByReceiver[Frames]:
        """As `push`, for several receivers."""
        batch = batch.where(makes_frames(batch.table, self.channel))
        streams = {name: self._streams[name] for name in batch}
        if any(len(stream.held) for stream in streams.values()):
            batch = ByReceiver.of({name: Packets.join([streams[name].held, batch[name]]) for name in batch}, Packets)
        packets, starts, unfinished = batch.table, starts_frame(batch.table), list[int]()
        cores, opens = packets.chain.tolist(), starts.tolist()
        for stream, span in zip(streams.values(), batch.spans.values(), strict=True):
            starts[span.start], stream.held = True, NO_PACKETS
            stream.core_count = max(stream.core_count, max(cores[span]) + 1)
            stream.seen_whole_frame = stream.seen_whole_frame or any(opens[span.start + 1 : span.stop])
            last = span.stop - 1
            expected = (
                stream.core_count if stream.seen_whole_frame else CHIP_BY_CODE[packets.headers["chip"][last]].cores
            )
            if cores[last] + 1 < expected:
                rows = range(span.start + starts[span].nonzero()[0][-1], span.stop)
                stream.held = packets[rows.start : rows.stop]
                unfinished += rows
        if unfinished:
            finished = np.ones(len(packets), np.bool_)
            finished[unfinished] = False
            batch, starts = batch.where(finished), starts[finished]
        return self._assemble(batch, starts)

    def _assemble(self, batch: ByReceiver[Packets], starts: Bools) -> ByReceiver[Frames]:
        packets, first = batch.table, starts.nonzero()[0]
        core_count = max((stream.core_count for stream in self._streams.values()), default=0)
        shape = (len(first), core_count, self.channel.tone_count)
        if not len(first):
            return ByReceiver(Frames.empty(shape[2], shape[1]), (), ())
        samples = packets.decode(shape[2], unmirror=True)
        if len(packets) == shape[0] * shape[1]:
            csi = samples.reshape(shape)
        else:
            csi = np.zeros(shape, np.complex64)
            csi[starts.cumsum() - 1, packets.chain] = samples
        width = self._width_of(csi)
        parts = csi.view(np.float32)
        parts *= self._width_of.weights.take(width, axis=0)
        cores = np.vecdot(parts, parts) > 0
        full_width = width == len(self._width_of.masks) - 1
        frames = Frames(packets.time_s[first], packets.mac[first], packets.rssi_dbm[first], csi, cores, full_width)
        each = ByReceiver(frames, batch, first.searchsorted([span.stop for span in batch.spans.values()]).tolist())
        return each if np.count_nonzero(cores) == len(packets) else each.where(cores.any(axis=1))
