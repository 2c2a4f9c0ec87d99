"""Made-up frames, for tests that need traffic but no room."""

import struct

import numpy as np

from edge.nexmon import Packets, encode_packets, pcap_records
from edge.radio import Channel, safe_tones

CHANNEL = Channel.parse("157/80")


def smooth_csi(rows, channel=CHANNEL, seed=0):
    """(rows, N): a strong path and two echoes on every safe tone."""
    rng, tones = np.random.default_rng(seed), np.arange(channel.tone_count)
    gains = np.exp(2j * np.pi * rng.random((rows, 3))) * [900, 300, 150]
    return gains @ np.exp(-2j * np.pi * np.outer([0.004, 0.015, 0.03], tones)) * safe_tones(channel.width_mhz)


def frames_from(mac, count=20, *, rate_hz=50.0, chip="4366c0", channel=CHANNEL, csi=None, start_s=1.7e9, **header):
    """`Packets` of whole frames at a steady rate: four cores from a router, one from a Pi."""
    cores = 4 if chip == "4366c0" else 1
    frame, core = np.divmod(np.arange(count * cores), cores)
    header = {"time_s": start_s + frame / rate_hz, "sequence": frame, "core": core, "rssi_dbm": -50} | header
    csi = smooth_csi(len(frame), channel) if csi is None else csi
    return encode_packets(csi, mac=mac, channel=channel, chip=chip, **header)


def mixed(*traffic):
    """Several transmitters' `Packets` in order of time."""
    packets = Packets.join(traffic)
    return packets[np.argsort(packets.time_s, kind="stable")]


def pcapng(packets, order):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack(f"{order}II", kind, len(body) + 12) + body + struct.pack(f"{order}I", len(body) + 12)

    data = block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1))
    data += block(1, struct.pack(f"{order}HHIHHB3xI", 1, 0, 0, 9, 1, 9, 0))
    for row in range(len(packets)):
        frame, stamp_ns = pcap_records(packets[[row]])[16:], round(packets.time_s[row] * 1e9)
        data += block(6, struct.pack(f"{order}5I", 0, *divmod(stamp_ns, 2**32), len(frame), len(frame)) + frame)
    return data


def of_widths(mac, wide, **options):
    """A router's frames, each of the channel's full width or of 20 MHz as `wide` says."""
    first = 64 * CHANNEL.primary_block
    primary_block = np.pad(safe_tones(20), (first, CHANNEL.tone_count - 64 - first))
    csi = smooth_csi(4 * len(wide)) * (np.repeat(wide, 4)[:, None] | primary_block)
    return frames_from(mac, len(wide), csi=csi, **options)
