"""Nexmon CSI."""

from edge.nexmon.address import format_mac, parse_mac
from edge.nexmon.channel import Channel

__all__ = ["Channel", "format_mac", "parse_mac"]
