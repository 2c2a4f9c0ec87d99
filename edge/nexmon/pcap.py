"""Classic pcap and pcapng, parsed as the bytes come."""

import struct
from collections.abc import Callable, Iterator
from io import BufferedReader

import numpy as np

from edge.arrays import Floats, Ints
from edge.nexmon.packets import NO_PACKETS, Packets
from edge.nexmon.records import Bytes, gather, record

CSI_PORT = 5500
# Larger than any record that tcpdump writes, and so the most that a damaged length makes us hold.
MAX_RECORD_BYTES = 1 << 19
_FILE_BATCH_BYTES = 1 << 21
_FILE_HEADER_BYTES = 24
_PCAP_FORMS = {
    b"\xd4\xc3\xb2\xa1": ("<", 1e-6),
    b"\xa1\xb2\xc3\xd4": (">", 1e-6),
    b"\x4d\x3c\xb2\xa1": ("<", 1e-9),
    b"\xa1\xb2\x3c\x4d": (">", 1e-9),
}
_PCAPNG_MAGIC = b"\x0a\x0d\x0d\x0a"
_PCAPNG_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_MAX_INTERFACES = 1024
# Bytes before the IP header: Ethernet, raw IP, Linux cooked v1, raw IPv4, Linux cooked v2.
_LINK_BYTES = {1: 14, 101: 0, 113: 16, 228: 0, 276: 20}
_STAMP = {order: record(8, seconds=(0, f"{order}u4"), fraction=(4, f"{order}u4")) for order in "<>"}
_SIZE = {order: struct.Struct(f"{order}8xI") for order in "<>"}
_IP_UDP = record(28, port=(22, ">u2"), udp_length=(24, ">u2"))


class CaptureFormatError(ValueError):
    """The bytes are no capture, or stopped being one."""


class NotACaptureError(CaptureFormatError):
    """The very first bytes are those of something else."""


def is_pcap(head: bytes) -> bool:
    """By a file's first bytes."""
    return head.startswith((*_PCAP_FORMS, _PCAPNG_MAGIC))


class PcapParser:
    """Turns the pieces of one pcap or pcapng stream, cut anywhere, into `Packets`."""

    def __init__(self) -> None:
        self.records = 0
        self.link_types: set[int] = set()
        self.pending = b""
        self._parse: Callable[[Bytes], tuple[int, Packets]] = self._parse_start
        self._order = "<"
        # Per interface: the bytes before the IP header (None if it carries no IP), and the time stamps' unit.
        self._interfaces: list[tuple[int | None, float]] = []

    def push(self, data: bytes) -> Packets:
        """The CSI datagrams that `data` completes. After a `CaptureFormatError` the parser is of no further use."""
        buffer = self.pending + data
        used, packets = self._parse(buffer)
        self.pending = buffer[used:]
        return packets

    def parse_file(self, file: BufferedReader) -> Iterator[Packets]:
        """The CSI datagrams of a whole file. Each batch lasts only until the next, as they share one buffer.

        That saves a copy, as mapping the file would. But a mapped file that is cut short kills the process.
        """
        buffer, held = memoryview(bytearray(_FILE_BATCH_BYTES + MAX_RECORD_BYTES + 16)), 0
        while count := file.readinto(buffer[held : held + _FILE_BATCH_BYTES]):
            end = held + count
            used, packets = self._parse(buffer[:end])
            yield packets
            held = end - used
            buffer[:held] = buffer[used:end]

    def _parse_start(self, buffer: Bytes) -> tuple[int, Packets]:
        if buffer[:4] == _PCAPNG_MAGIC:
            self._parse = self._parse_blocks
            return self._parse_blocks(buffer)
        if len(buffer) >= 4 and bytes(buffer[:4]) not in _PCAP_FORMS:
            raise NotACaptureError("this is not a pcap or pcapng capture")
        if len(buffer) < _FILE_HEADER_BYTES:
            return 0, NO_PACKETS
        self._order, tick_s = _PCAP_FORMS[bytes(buffer[:4])]
        link_type = struct.unpack_from(f"{self._order}I", buffer, 20)[0] & 0xFFFF
        self.link_types.add(link_type)
        self._interfaces = [(_LINK_BYTES.get(link_type), tick_s)]
        self._parse = self._parse_records
        return self._parse_records(buffer, _FILE_HEADER_BYTES)

    def _parse_records(self, buffer: Bytes, position: int = 0) -> tuple[int, Packets]:
        bounds = record_bounds(buffer, position, len(buffer), self._order)
        self.records += len(bounds) - 1
        if (used := int(bounds[-1])) + 16 <= len(buffer) and (
            _SIZE[self._order].unpack_from(buffer, used)[0] > MAX_RECORD_BYTES
        ):
            raise CaptureFormatError(f"the capture is damaged after record {self.records}")
        link_bytes, tick_s = self._interfaces[0]
        if link_bytes is None or len(bounds) == 1:
            return used, NO_PACKETS
        stamps = gather(buffer, bounds[:-1], _STAMP[self._order])
        time_s = stamps["fraction"] * tick_s + stamps["seconds"]
        return used, find_csi(buffer, bounds[:-1] + (16 + link_bytes), bounds[1:], time_s)

    def _parse_blocks(self, buffer: Bytes) -> tuple[int, Packets]:
        position, found = 0, []
        while position + 12 <= len(buffer):
            if buffer[position : position + 4] == _PCAPNG_MAGIC:
                self._order = _PCAPNG_ORDERS.get(bytes(buffer[position + 8 : position + 12]), self._order)
                self._interfaces = []
            kind, size = struct.unpack_from(f"{self._order}II", buffer, position)
            if size % 4 or not 12 <= size <= MAX_RECORD_BYTES or len(self._interfaces) > _MAX_INTERFACES:
                raise CaptureFormatError(f"the capture is damaged after record {self.records}")
            if position + size > len(buffer):
                break
            if kind == 1 and size >= 20:
                self._interfaces.append(self._read_interface(buffer[position + 8 : position + size - 4]))
            elif kind == 6 and size >= 32:
                self.records += 1
                interface, high, low, captured = struct.unpack_from(f"{self._order}4I", buffer, position + 8)
                if interface >= len(self._interfaces) or captured > size - 32:
                    raise CaptureFormatError(f"the capture is damaged in record {self.records}")
                link_bytes, tick_s = self._interfaces[interface]
                if link_bytes is not None:
                    found.append((position + 28 + link_bytes, position + 28 + captured, (high << 32 | low) * tick_s))
            position += size
        if not found:
            return position, NO_PACKETS
        ip_start, end, time_s = map(np.array, zip(*found, strict=True))
        return position, find_csi(buffer, ip_start, end, time_s)

    def _read_interface(self, body: Bytes) -> tuple[int | None, float]:
        tick_s, position = 1e-6, 8
        while position + 4 < len(body):
            option, size, resolution = struct.unpack_from(f"{self._order}HHB", body, position)
            if option == 9:
                tick_s = 2.0 ** -(resolution & 0x7F) if resolution & 0x80 else 10.0**-resolution
            position += 4 + size + -size % 4
        self.link_types.add(link_type := struct.unpack_from(f"{self._order}H", body)[0])
        return _LINK_BYTES.get(link_type), tick_s


def record_bounds(buffer: Bytes, position: int, end: int, order: str = "<") -> Ints:
    """Where each whole classic record of a span starts, and where the last ends. It stops at one that is too long."""
    size_at, last = _SIZE[order].unpack_from, end - 16
    if position <= last and (step := size_at(buffer, position)[0] + 16) <= MAX_RECORD_BYTES:
        # Records are nearly always of one size, which can be confirmed without walking from each to the next.
        sizes = np.ndarray((last - position) // step + 1, "<u4", buffer, position + 8, (step,)).tobytes()
        if sizes == sizes[:4] * (len(sizes) // 4):
            return np.arange(position, end + 1, step)
    bounds = [position]
    while position <= last:
        (size,) = size_at(buffer, position)
        if size > MAX_RECORD_BYTES or position + size > last:
            break
        position += size + 16
        bounds.append(position)
    return np.array(bounds)


def find_csi(buffer: Bytes, ip_start: Ints, end: Ints, time_s: Floats) -> Packets:
    """The CSI among records whose IP header would be at `ip_start` and that stop before `end`."""
    if len(buffer) < _IP_UDP.itemsize:
        return NO_PACKETS
    ip = gather(buffer, np.minimum(ip_start, len(buffer) - _IP_UDP.itemsize), _IP_UDP)
    # Records are often padded, so only the UDP length gives the payload's size. One below 8 wraps, and does not fit.
    start, length = ip_start + _IP_UDP.itemsize, (ip["udp_length"] - 8).astype(np.int64)
    # The payload's own checks are far stricter than any more of the IP header's would be.
    keep = (ip["port"] == CSI_PORT) & (start + length <= end)
    if np.count_nonzero(keep) < len(keep):
        start, length, time_s = start[keep], length[keep], time_s[keep]
    return Packets.find(buffer, start, length, time_s)
