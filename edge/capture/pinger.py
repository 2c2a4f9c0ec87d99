"""Pings that keep devices transmitting: each reply is a frame that the receivers measure, and costs battery."""

import contextlib
import ipaddress
import math
import socket
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.nexmon import Packets
from edge.nexmon.widths import is_full_width
from edge.problems import Problem
from edge.radio import Channel, parse_mac
from edge.site import Device

NEIGHBOUR_TABLE = Path("/proc/net/arp")
# Often enough to notice that a device has started to move.
_RESTING_RATE_HZ = 1.0
# Readers say twice a second whom to hurry.
_HURRY_LASTS_S = 3.0
_LOOKUP_S, _SWEEP_S = 1.0, 60.0
# The kernel holds a ping to an unused address for 3 s, and has room for about 256 of them on one socket.
_SWEEP_RATE_HZ = 50.0
# The firmware misses a short frame, which has ended before it looks. This much still fits one Ethernet frame.
_PAYLOAD_BYTES = 1400
# The head of an echo request, with the checksum that holds for any number of zeros. The kernel computes IPv6's.
_ECHO_HEAD = {socket.AF_INET: b"\x08\x00\xf7\xff" + bytes(4), socket.AF_INET6: b"\x80" + bytes(7)}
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


class _EchoSocket:
    """Sends pings, and never reads a reply. `allowed` is whether it could be opened."""

    def __init__(self) -> None:
        self.allowed = True
        self._socket: socket.socket | None = None

    def ping(self, address: str, payload_bytes: int) -> None:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
            if self._socket is None:
                with contextlib.suppress(OSError):
                    self._socket = socket.socket(family, kind, _PROTOCOL[family])
                    self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 0)  # unread replies would pile up
        self.allowed = self._socket is not None
        if self._socket:
            # A sleeping or absent device is no fault of ours.
            with contextlib.suppress(OSError):
                self._socket.sendto(_ECHO_HEAD[family] + bytes(payload_bytes), socket.MSG_DONTWAIT, (address, 0))

    def close(self) -> None:
        if self._socket:
            self._socket.close()


@dataclass(slots=True)
class _Target:
    """A device. It has a socket of its own, since the pings to one that has left would fill a shared one."""

    address: str
    socket: _EchoSocket
    served_s: float  # when it was last pinged, or sent a good frame by itself


class Pinger:
    """Pings each device at its `ip` or else where the neighbour table has its MAC.

    While a device is missing from the table, one ping a minute to each address of `network` fills it in.
    """

    def __init__(self, rate_hz: float, network: str | None, table: Path = NEIGHBOUR_TABLE) -> None:
        self.devices: Mapping[str, Device] = {}
        self._rate_hz, self._network, self._table = rate_hz, network, table
        self._targets: dict[int, _Target] = {}
        self._missing: list[str] = []
        self._hurried_until_s: dict[int, float] = {}
        self._advised_until_s = -math.inf
        self._sweep: deque[str] = deque()
        self._sweep_socket = _EchoSocket()
        self._lookup_at_s = self._sweep_at_s = self._swept_s = -math.inf

    def hurry(self, macs: Iterable[int], now_s: float) -> None:
        """A reader needs these devices at the full rate, and no others. While no reader says, all get it."""
        self._advised_until_s = now_s + _HURRY_LASTS_S
        self._hurried_until_s.update({mac: self._advised_until_s for mac in macs if mac in self._targets})

    def hear(self, packets: Packets, channel: Channel, now_s: float) -> None:
        """Put off the ping of a device that sends full-width frames anyway. Narrow ones tell less than a reply does."""
        if not self._targets:
            return
        last_rows = {mac: row for row, mac in enumerate(packets.mac.tolist())}
        # What comes soon after a ping is its reply.
        if rows := [row for mac, row in last_rows.items() if self._is_near_due(mac, now_s)]:
            unasked = packets[np.array(rows)]
            for mac in unasked.mac[is_full_width(unasked, channel)].tolist():
                self._targets[mac].served_s = now_s

    def step(self, now_s: float) -> float:
        """Send what is due. Returns the seconds until more is."""
        if not self._rate_hz:
            return math.inf
        if now_s >= self._lookup_at_s:
            self._look_up(now_s)
        next_s = self._sweep_on(now_s)
        for mac, target in self._targets.items():
            gap_s = self._gap_s(mac, now_s)
            if now_s >= target.served_s + gap_s:
                target.socket.ping(target.address, _PAYLOAD_BYTES)
                # It keeps its turn, and after a pause gets one ping and not all that it missed.
                target.served_s += gap_s * max((now_s - target.served_s) // gap_s, 1)
            next_s = min(next_s, target.served_s + gap_s)
        return next_s - now_s

    def _gap_s(self, mac: int, now_s: float) -> float:
        resting = self._hurried_until_s.get(mac, -math.inf) < now_s < self._advised_until_s
        return 1 / (min(self._rate_hz, _RESTING_RATE_HZ) if resting else self._rate_hz)

    def _is_near_due(self, mac: int, now_s: float) -> bool:
        return mac in self._targets and now_s - self._targets[mac].served_s > self._gap_s(mac, now_s) / 2

    def _look_up(self, now_s: float) -> None:
        self._lookup_at_s = now_s + _LOOKUP_S
        known: dict[int, str] = {}
        with contextlib.suppress(OSError):
            known = neighbours(self._table)
        addresses = {device.mac: device.ip or known.get(device.mac) for device in self.devices.values()}
        for mac in [mac for mac, target in self._targets.items() if addresses.get(mac) != target.address]:
            self._targets.pop(mac).socket.close()
        for turn, (mac, address) in enumerate(addresses.items()):
            if address and mac not in self._targets:
                # In turns, so that the replies do not collide.
                self._targets[mac] = _Target(address, _EchoSocket(), now_s - turn / len(addresses) / self._rate_hz)
        self._missing = [name for name, device in self.devices.items() if not addresses[device.mac]]
        if self._missing and self._network and now_s >= self._sweep_at_s and not self._sweep:
            self._sweep_at_s = now_s + _SWEEP_S
            self._sweep = deque(map(str, ipaddress.IPv4Network(self._network).hosts()))

    def _sweep_on(self, now_s: float) -> float:
        """Returns when the sweep's next ping is due."""
        if self._sweep and now_s >= self._swept_s + 1 / _SWEEP_RATE_HZ:
            self._sweep_socket.ping(self._sweep.popleft(), payload_bytes=0)
            self._swept_s = now_s
        return self._swept_s + 1 / _SWEEP_RATE_HZ if self._sweep else math.inf

    def problems(self) -> list[Problem]:
        """Why some devices are not being pinged."""
        if not all(each.allowed for each in self._sockets()):
            return [_NOT_ALLOWED]
        cause = f"no IP address is known for {', '.join(self._missing)}"
        fix = "If the device is on the network, give it an `ip` in site.toml, or set `ping_network` in edge.toml."
        return [Problem(name="no_ip", cause=cause, fix=fix)] if self._missing else []

    def _sockets(self) -> list[_EchoSocket]:
        return [self._sweep_socket, *(target.socket for target in self._targets.values())]

    def close(self) -> None:
        """Close the sockets."""
        for each in self._sockets():
            each.close()
