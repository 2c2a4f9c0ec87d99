"""A stream gives the same datagrams however it arrives."""

from hypothesis import given
from hypothesis import strategies as st

from edge.nexmon import Packets, PcapParser, pcap_records, write_pcap
from edge.radio import Channel
from tests.standins.traffic import frames_from, pcapng

CHANNEL = Channel.parse("36/40")
PACKETS = Packets.join([frames_from(1, 1, channel=CHANNEL), frames_from(2, 2, channel=Channel.parse("6/20"))[:2]])


SOUND = [write_pcap(PACKETS), write_pcap(PACKETS[:4]), pcapng(PACKETS, "<"), pcapng(PACKETS, ">")]


@given(st.sampled_from(SOUND), st.integers(1, 900))
def test_a_stream_may_be_cut_anywhere(data, step):
    parser = PcapParser()
    pieces = Packets.join([parser.push(data[at : at + step]) for at in range(0, len(data), step)])
    assert len(pieces) >= 4
    assert pcap_records(pieces) == pcap_records(PACKETS[: len(pieces)])
    assert parser.pending == b""
