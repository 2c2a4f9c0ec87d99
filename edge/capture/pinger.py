"""Pings that keep devices transmitting: each reply is a frame that the receivers measure."""

import contextlib
import ipaddress
import math
import socket
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from edge.problems import Problem
from edge.radio import parse_mac
from edge.site import Device

NEIGHBOUR_TABLE = Path("/proc/net/arp")
_LOOKUP_S, _SWEEP_S, _SWEPT_PER_STEP = 1.0, 60.0, 8
# An echo request with 56 empty bytes, and its checksum. The kernel computes IPv6's.
_ECHO = {socket.AF_INET: b"\x08\x00\xf7\xff" + bytes(60), socket.AF_INET6: b"\x80" + bytes(63)}
_PROTOCOL = {socket.AF_INET: socket.IPPROTO_ICMP, socket.AF_INET6: socket.IPPROTO_ICMPV6}
_NOT_ALLOWED = Problem(
    name="ping_not_allowed",
    cause="this user may not send pings",
    fix="Add its group to the sysctl net.ipv4.ping_group_range, or give the service CAP_NET_RAW.",
)


def neighbours(table: Path) -> dict[int, str]:
    """IPv4 addresses by MAC, as far as the kernel has resolved them."""
    rows = (line.split() for line in table.read_text().splitlines()[1:])
    return {parse_mac(row[3]): row[0] for row in rows if int(row[2], 16) & 2 and len(row[3]) == 17}


class Pinger:
    """Pings each device at its `ip` or else where the neighbour table has its MAC. Replies are never read.

    While a device is missing from the table, one ping a minute to each address of `network` fills it in.
    """

    def __init__(self, rate_hz: float, network: str | None, table: Path = NEIGHBOUR_TABLE) -> None:
        self.devices: Mapping[str, Device] = {}
        self._rate_hz, self._network, self._table = rate_hz, network, table
        self._sockets: dict[socket.AddressFamily, socket.socket] = {}
        self._targets: list[str] = []
        self._missing: list[str] = []
        self._sweep: deque[str] = deque()
        self._lookup_at_s = self._sweep_at_s = -math.inf
        self._turn, self._due_s, self._allowed = 0, 0.0, True

    def step(self, now_s: float) -> float:
        """Send what is due, spread evenly over the devices. Returns the seconds until more is."""
        if not self._rate_hz:
            return math.inf
        if now_s >= self._lookup_at_s:
            self._look_up(now_s)
        for _ in range(min(len(self._sweep), _SWEPT_PER_STEP)):
            self._ping(self._sweep.popleft())
        if not self._targets:
            return math.inf
        # After a pause, each device gets one ping and not all that it missed.
        self._due_s = max(self._due_s, now_s - 1 / self._rate_hz)
        while self._due_s <= now_s:
            self._turn += 1
            self._ping(self._targets[self._turn % len(self._targets)])
            self._due_s += 1 / (self._rate_hz * len(self._targets))
        return self._due_s - now_s

    def _look_up(self, now_s: float) -> None:
        self._lookup_at_s = now_s + _LOOKUP_S
        known: dict[int, str] = {}
        with contextlib.suppress(OSError):
            known = neighbours(self._table)
        addresses = {name: device.ip or known.get(device.mac) for name, device in self.devices.items()}
        self._targets = [address for address in addresses.values() if address]
        self._missing = [name for name, address in addresses.items() if not address]
        if self._missing and self._network and now_s >= self._sweep_at_s:
            self._sweep_at_s = now_s + _SWEEP_S
            self._sweep = deque(map(str, ipaddress.IPv4Network(self._network).hosts()))

    def _ping(self, address: str) -> None:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
            if family not in self._sockets:
                with contextlib.suppress(OSError):
                    self._sockets[family] = socket.socket(family, kind, _PROTOCOL[family])
        self._allowed = family in self._sockets
        if self._allowed:
            # A sleeping or absent device is no fault of ours.
            with contextlib.suppress(OSError):
                self._sockets[family].sendto(_ECHO[family], socket.MSG_DONTWAIT, (address, 0))

    def problems(self) -> list[Problem]:
        """Why some devices are not being pinged."""
        if not self._allowed:
            return [_NOT_ALLOWED]
        cause = f"no IP address is known for {', '.join(self._missing)}"
        fix = "If the device is on the network, give it an `ip` in site.toml, or set `ping_network` in edge.toml."
        return [Problem(name="no_ip", cause=cause, fix=fix)] if self._missing else []

    def close(self) -> None:
        """Close the sockets."""
        for sender in self._sockets.values():
            sender.close()
