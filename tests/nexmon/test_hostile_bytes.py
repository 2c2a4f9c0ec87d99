"""Whatever the bytes, the parsers answer with sound frames or one kind of error."""

import contextlib
import gzip
import json
import struct

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.errors import UserError
from edge.nexmon import CaptureFormatError, Channel, FrameAssembler, Packets, PcapParser, pcap_records, write_pcap
from edge.nexmon.pcap import MAX_RECORD_BYTES
from edge.nexmon.summary import summarize
from tests.standins.damage import damaged
from tests.standins.traffic import frames_from

CHANNEL = Channel.parse("36/40")
PACKETS = Packets.join([frames_from(1, 1, channel=CHANNEL), frames_from(2, 2, channel=Channel.parse("6/20"))[:2]])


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


SOUND = [write_pcap(PACKETS), write_pcap(PACKETS[:4]), pcapng(PACKETS, "<"), pcapng(PACKETS, ">")]


@given(st.sampled_from(SOUND), st.integers(1, 900))
def test_a_stream_may_be_cut_anywhere(data, step):
    parser = PcapParser()
    pieces = Packets.join([parser.push(data[at : at + step]) for at in range(0, len(data), step)])
    assert len(pieces) >= 4
    assert pcap_records(pieces) == pcap_records(PACKETS[: len(pieces)])
    assert parser.pending == b""


@settings(max_examples=400)
@given(damaged(SOUND) | st.binary(), st.sampled_from([97, 10_000]))
def test_damaged_streams(data, step):
    parser, assembler = PcapParser(), FrameAssembler(CHANNEL)
    with contextlib.suppress(CaptureFormatError):
        for at in range(0, len(data), step):
            packets = parser.push(data[at : at + step])
            assert (packets.start + packets.length <= len(packets.buffer)).all()
            assert len(parser.pending) <= MAX_RECORD_BYTES + 16
            assert len(PcapParser().push(write_pcap(packets))) == len(packets)
            frames = assembler.push(packets)
            assert np.isfinite(frames.csi).all()
            assert frames.cores.any(axis=1).all()


@settings(max_examples=150)
@given(damaged([*SOUND, gzip.compress(SOUND[0], mtime=0)]))
def test_damaged_files(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.pcap"
    path.write_bytes(data)
    with contextlib.suppress(UserError):
        assert json.dumps(summarize(path), allow_nan=False)
