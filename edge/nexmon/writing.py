"""Datagrams and classic pcap files, as the firmware and tcpdump write them."""

import struct

import numpy as np
from numpy.typing import ArrayLike

from edge.arrays import Complexes
from edge.nexmon.headers import HEADER, MAGIC
from edge.nexmon.packets import Packets
from edge.nexmon.pcap import CSI_PORT
from edge.nexmon.samples import CHIPS, pack
from edge.radio.channel import Channel

PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262144, 1)
# Where the IP header starts in a record that `pcap_records` wrote.
WRITTEN_IP_OFFSET = 16 + 14


def encode_packets(
    csi: Complexes,
    *,
    time_s: ArrayLike,
    mac: ArrayLike,
    sequence: ArrayLike,
    core: ArrayLike,
    rssi_dbm: ArrayLike,
    channel: Channel,
    chip: str,
    frame_control: ArrayLike = 0,
) -> Packets:
    """The datagrams that today's firmware would send for these samples, all of stream 0.

    Args:
        csi: (n, N) lowest to highest tone, in chip units. The int16 chips round to whole numbers, so scale a peak to
            about 1000; the 4366c0 keeps 11 bits of anything from 1e-6 to 1e12.
        time_s, mac, sequence, core, rssi_dbm, frame_control: (n,) or one for all. An RSSI of NaN or 0 is unknown.
    """
    count, length = len(csi), HEADER.itemsize + 4 * channel.tone_count
    headers = np.zeros(count, HEADER)
    headers["magic"] = MAGIC
    headers["ends_with_mac"] = np.asarray(mac, np.uint64) | np.asarray(frame_control, np.uint64) << 48
    headers["rssi"] = np.rint(np.nan_to_num(np.asarray(rssi_dbm, np.float64))).clip(-128, 0)
    headers["sequence_control"] = np.asarray(sequence, np.int64) % 4096 << 4
    headers["chain_high" if chip == "4366c0" else "chain_low"] = core
    headers["chanspec"] = channel.chanspec
    headers["chip"] = CHIPS[chip].code
    words = np.ascontiguousarray(pack(np.fft.ifftshift(csi, axes=1), CHIPS[chip]))
    payloads = np.hstack([headers.view(np.uint8).reshape(count, HEADER.itemsize), words.view(np.uint8)])
    if payloads.shape[1] != length:
        raise ValueError(f"channel {channel} has {channel.tone_count} tones, not {csi.shape[1]}")
    start = np.arange(count) * length
    return Packets(payloads.tobytes(), start, np.full(count, length), np.full(count, time_s, np.float64), headers)


def _frame_header(length: int) -> bytes:
    """A record's sizes, and the Ethernet, IP and UDP headers that the firmware puts before a payload."""
    addresses = bytes([10] * 4 + [255] * 4)
    checksum = -(0x4500 + length + 28 + 0x0111 + 0x1414) % 0xFFFF
    return (
        struct.pack("<II", length + 42, length + 42)
        + b"\xff\xff\xff\xff\xff\xffNEXMON\x08\x00"
        + struct.pack(">HHIBBH8s", 0x4500, length + 28, 0, 1, 17, checksum, addresses)
        + struct.pack(">4H", CSI_PORT, CSI_PORT, length + 8, 0)
    )


def pcap_records(packets: Packets) -> bytes:
    """The rows as records to put after `PCAP_HEADER`. Payloads are unchanged; times must be Unix times."""
    lengths, buffer = packets.length.tolist(), memoryview(packets.buffer)
    frame_headers = {length: _frame_header(length) for length in set(lengths)}
    seconds, microseconds = np.divmod(np.rint(packets.time_s.clip(0, 2**32 - 1) * 1e6).astype(np.int64), 1_000_000)
    stamps = (microseconds << 32 | seconds).astype("<i8").view("V8").tolist()
    pieces: list[bytes | memoryview] = []
    for stamp, start, length in zip(stamps, packets.start.tolist(), lengths, strict=True):
        pieces += stamp, frame_headers[length], buffer[start : start + length]
    return b"".join(pieces)


def write_pcap(packets: Packets) -> bytes:
    """A whole classic pcap file."""
    return PCAP_HEADER + pcap_records(packets)
