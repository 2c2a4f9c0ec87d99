"""A bounded number of frames from a capture of any length. Of the others, one core is decoded to tell their width."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from edge.nexmon.arrays import NO_ADDRESS
from edge.nexmon.assembly import FrameAssembler, starts_frame
from edge.nexmon.packets import NO_PACKETS, Packets
from edge.nexmon.reading import on_channel, read_packets
from edge.nexmon.widths import is_full_width
from edge.radio import Frames
from edge.radio.channel import Channel


def sample_frames(
    path: Path, channel: Channel, most_by_mac: Mapping[int, int], owner: int = NO_ADDRESS
) -> dict[int, Frames]:
    """Each transmitter's frames: all, or every second, fourth and so on, until they are no more than its limit.

    Its full-width and its narrow frames are two kinds, each with that limit, since they often alternate.
    Arrays that name no sender are `owner`'s.
    """
    macs, most = np.array(list(most_by_mac), np.uint64), np.array(list(most_by_mac.values())).repeat(2)
    seen, strides, pieces = np.zeros_like(most), np.ones_like(most), []
    last, last_wide = NO_PACKETS, np.zeros(1, np.bool_)
    for packets in on_channel(read_packets(path, channel=channel, owner=owner), path, channel, most_by_mac):
        starts = starts_frame(packets, last)
        # A batch may begin within the frame that ended the last.
        wide = np.concatenate([last_wide, is_full_width(packets[starts], channel)])[starts.cumsum()]
        last, last_wide = packets[-1:], wide[-1:]
        kind = 2 * (packets.mac == macs[:, None]).argmax(axis=0) + wide
        counts = seen[:, None] + ((kind == np.arange(len(most))[:, None]) & starts).cumsum(axis=1)
        seen, number = counts[:, -1], counts[kind, np.arange(len(kind))] - 1
        while (crowded := seen > most * strides).any():
            strides[crowded] *= 2
        if (keep := number % strides[kind] == 0).any():
            pieces.append((packets.copied(keep), kind[keep], number[keep]))
    kept = Packets.join([packets.where(number % strides[kind] == 0) for packets, kind, number in pieces])
    assembler = FrameAssembler(channel)
    frames = Frames.join([assembler.push(kept), assembler.flush()])
    return {mac: frames[frames.mac == mac] for mac in most_by_mac}
