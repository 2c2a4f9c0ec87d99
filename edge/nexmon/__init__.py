"""Nexmon CSI, from the bytes of a capture to radio frames: pcap > Packets > Datagrams or Frames."""

from edge.nexmon.address import format_mac, parse_mac
from edge.nexmon.by_receiver import ByReceiver
from edge.nexmon.channel import Channel
from edge.nexmon.datagrams import Datagrams
from edge.nexmon.frames import FrameAssembler, Frames
from edge.nexmon.packets import NO_PACKETS, Packets
from edge.nexmon.pcap import CaptureFormatError, PcapParser
from edge.nexmon.reading import read_capture, read_frames, read_packets
from edge.nexmon.tones import safe_tones
from edge.nexmon.writing import PCAP_HEADER, encode_packets, pcap_records, write_pcap

__all__ = [
    "NO_PACKETS",
    "PCAP_HEADER",
    "ByReceiver",
    "CaptureFormatError",
    "Channel",
    "Datagrams",
    "FrameAssembler",
    "Frames",
    "Packets",
    "PcapParser",
    "encode_packets",
    "format_mac",
    "parse_mac",
    "pcap_records",
    "read_capture",
    "read_frames",
    "read_packets",
    "safe_tones",
    "write_pcap",
]
