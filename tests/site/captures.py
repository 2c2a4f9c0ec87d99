"""Small captures for the tests of sites' folders."""

import numpy as np

from edge.nexmon import Packets, encode_packets, write_pcap
from edge.radio import Channel
from edge.site import Site

PHONE, TAG, ACCESS_POINT, STRANGER = (0x020000000000 + number for number in (1, 2, 0xA0, 0xFE))
START_S = 1_790_000_000.0
SITE = Site.model_validate(
    {
        "name": "lab",
        "channel": "36/20",
        "receivers": {"ap1": {}, "ap2": {}},
        "devices": {"phone": {"mac": PHONE}, "tag": {"mac": TAG}},
        "anchors": {"access-point": {"mac": ACCESS_POINT}},
    }
)


def sent(mac, time_s, *, place=0, first_sequence=0, channel="36/20", frame_control=0):
    """Frames whose channel response depends on `place` alone."""
    response = np.random.default_rng(place).uniform(200, 1000, 64)
    return encode_packets(
        np.tile(response, (len(time_s), 1)).astype(np.complex64),
        time_s=START_S + np.asarray(time_s),
        mac=mac,
        sequence=first_sequence + np.arange(len(time_s)),
        core=0,
        rssi_dbm=-50,
        channel=Channel.parse(channel),
        chip="43455c0",
        frame_control=frame_control,
    )


def write_capture(path, *parts):
    packets = Packets.join(parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(write_pcap(packets[np.argsort(packets.time_s, kind="stable")]))
