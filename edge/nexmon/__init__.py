"""Nexmon CSI, from the bytes of a capture to radio frames: pcap > Packets > Datagrams or Frames."""

from edge.nexmon.assembly import FrameAssembler
from edge.nexmon.datagrams import Datagrams
from edge.nexmon.packets import NO_PACKETS, Packets
from edge.nexmon.pcap import CaptureFormatError, PcapParser
from edge.nexmon.reading import read_capture, read_frames, read_packets
from edge.nexmon.writing import PCAP_HEADER, encode_packets, pcap_records, write_pcap
from edge.radio import Frames, safe_tones
from edge.radio.channel import Channel

__all__ = [
    "NO_PACKETS",
    "PCAP_HEADER",
    "CaptureFormatError",
    "Channel",
    "Datagrams",
    "FrameAssembler",
    "Frames",
    "Packets",
    "PcapParser",
    "encode_packets",
    "pcap_records",
    "read_capture",
    "read_frames",
    "read_packets",
    "safe_tones",
    "write_pcap",
]
