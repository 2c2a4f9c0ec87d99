"""A capture from any radio, told by its content and read as datagrams."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from edge.errors import UserError
from edge.importing.esp32 import is_esp32_table, read_esp32_table
from edge.importing.intel5300 import is_intel_log, read_intel_log
from edge.nexmon import Packets, read_packets
from edge.nexmon.arrays import NO_ADDRESS, CsiArrays
from edge.nexmon.npz import first_frames, is_npz
from edge.nexmon.pcap import is_pcap
from edge.radio import Channel

MAX_LOG_BYTES = 256 << 20  # a log is read whole
_HEAD_BYTES = 1 << 16  # a chip prints this much at most before its first frame
_LOGS: dict[str, tuple[Callable[[bytes], bool], Callable[[Path], CsiArrays]]] = {
    "Intel 5300": (is_intel_log, read_intel_log),
    "ESP32": (is_esp32_table, read_esp32_table),
}


@dataclass(frozen=True)
class Source:
    """`arrays` is None for Nexmon's datagrams. It holds all of a `chip`'s log, or the start of a numpy archive."""

    path: Path
    arrays: CsiArrays | None = None
    chip: str | None = None

    @staticmethod
    def open(path: Path) -> Source:
        if chip := chip_of_log(path):
            if path.stat().st_size > MAX_LOG_BYTES:
                raise UserError(path, f"the log is past the limit of {MAX_LOG_BYTES >> 20} MB", "Record shorter ones.")
            return Source(path, _LOGS[chip][1](path), chip)
        return Source(path, first_frames(path) if is_npz(_head(path)) else None)

    @property
    def names_channel(self) -> bool:
        return self.arrays is None or self.arrays.channel is not None

    def packets(self, channel: Channel | None = None, owner: int = NO_ADDRESS) -> Iterator[Packets]:
        """`channel` and `owner` stand in for what the file does not say."""
        if self.chip and self.arrays:
            return self.arrays.packets(self.path, channel, owner)
        return read_packets(self.path, channel=channel, owner=owner)


def chip_of_log(path: Path) -> str | None:
    """The name of the chip whose log this is, if it is one."""
    head = _head(path)
    if is_npz(head) or is_pcap(head):
        return None
    return next((chip for chip, (is_its_log, _) in _LOGS.items() if is_its_log(head)), None)


def _head(path: Path) -> bytes:
    """Nothing of a pipe, which can be read only once."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
