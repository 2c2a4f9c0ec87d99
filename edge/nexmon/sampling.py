"""A bounded number of frames from a capture of any length. Only those are decoded."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from edge.nexmon.assembly import FrameAssembler, starts_frame
from edge.nexmon.packets import NO_PACKETS, Packets
from edge.nexmon.reading import read_channel
from edge.radio import Frames
from edge.radio.channel import Channel


def sample_frames(path: Path, channel: Channel, most_by_mac: Mapping[int, int]) -> dict[int, Frames]:
    """Each transmitter's frames: all, or every second, fourth and so on, until they are no more than its limit."""
    macs, most = np.array(list(most_by_mac), np.uint64), np.array(list(most_by_mac.values()))
    seen, strides, last, pieces = np.zeros_like(most), np.ones_like(most), NO_PACKETS, []
    for packets in read_channel(path, channel, most_by_mac):
        starts, sent = starts_frame(packets, last), packets.mac == macs[:, None]
        counts, sender = seen[:, None] + (sent & starts).cumsum(axis=1), sent.argmax(axis=0)
        seen, number, last = counts[:, -1], counts[sender, np.arange(len(sender))] - 1, packets[-1:]
        while (crowded := seen > most * strides).any():
            strides[crowded] *= 2
        if (keep := number % strides[sender] == 0).any():
            pieces.append((packets.copied(keep), sender[keep], number[keep]))
    kept = Packets.join([packets.where(number % strides[sender] == 0) for packets, sender, number in pieces])
    assembler = FrameAssembler(channel)
    frames = Frames.join([assembler.push(kept), assembler.flush()])
    return {mac: frames[frames.mac == mac] for mac in most_by_mac}
