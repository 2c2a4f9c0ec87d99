"""Frames, channels and addresses, whichever radio they come from."""

from edge.radio.address import format_mac, parse_mac
from edge.radio.by_receiver import ByReceiver
from edge.radio.channel import Channel
from edge.radio.frames import Frames
from edge.radio.tones import safe_tones

__all__ = ["ByReceiver", "Channel", "Frames", "format_mac", "parse_mac", "safe_tones"]
