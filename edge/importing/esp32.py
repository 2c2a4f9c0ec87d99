"""The `CSI_DATA` lines that Espressif's examples and the ESP32 CSI Tool print, among the chip's other output."""

import csv
import logging
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.errors import UserError
from edge.importing.counters import seconds_of_counter
from edge.nexmon.arrays import CsiArrays
from edge.radio import Channel, parse_mac

log = logging.getLogger(__name__)

_MARK = "CSI_DATA"
# Where both programs put the columns that are needed. A header, if the file has one, overrules this.
_USUAL_COLUMNS = {"mac": 2, "rssi": 3, "channel": 16, "secondary_channel": 17, "local_timestamp": 18}
_SLOTS = 64
# The chip overwrites its first two slots, one of which is tone 1.
_TONES = np.r_[-26:0, 2:27]
_DELIMITER = re.compile(r"[,;\t|]")


class _Frame(NamedTuple):
    mac: int
    rssi_dbm: int
    channel: Channel
    stamp_us: int
    parts: bytes  # int8, imaginary before real, from the lowest tone


def is_esp32_table(head: bytes) -> bool:
    """By a file's first bytes."""
    return _MARK.encode() in head


def read_esp32_table(path: Path) -> CsiArrays:
    """The 20 MHz legacy training field, which every frame has, of the frames on the commonest channel."""
    columns, frames, lines = _USUAL_COLUMNS, [], 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in file:
            cells = [cell.strip(' "\n').lower() for cell in _DELIMITER.split(line.partition("[")[0])]
            if "type" in cells and "mac" in cells:
                columns = _columns(path, cells[cells.index("type") :])
            elif _MARK in line:
                lines += 1
                if frame := _frame(line[line.rindex(_MARK) :], columns):
                    frames.append(frame)
    if not frames:
        fix = "Save what the csi_recv example or the ESP32 CSI Tool prints on an ESP32, S2, S3 or C3, unchanged."
        raise UserError(path, f"none of its {lines} {_MARK} lines holds a whole frame", fix)
    channel = Counter(frame.channel for frame in frames).most_common(1)[0][0]
    frames = [frame for frame in frames if frame.channel == channel]
    if left := lines - len(frames):
        log.warning("%s: left out %d of %d lines, as cut off, damaged or from another channel", path, left, lines)
    mac, rssi_dbm, _, stamps_us, parts = zip(*frames, strict=True)
    pairs = np.frombuffer(b"".join(parts), np.int8).reshape(-1, 1, _SLOTS, 2)[:, :, _TONES + _SLOTS // 2]
    csi = np.ascontiguousarray(pairs[..., ::-1], np.float32).view(np.complex64)[..., 0]
    time_s = seconds_of_counter(np.array(stamps_us))
    return CsiArrays(csi, time_s, _TONES, np.array(rssi_dbm, np.float64), np.array(mac, np.uint64), channel)


def _columns(path: Path, header: list[str]) -> dict[str, int]:
    if missing := [name for name in _USUAL_COLUMNS if name not in header]:
        fix = "Tables of the ESP32, S2, S3 and C3 are read. Save those of later chips as arrays: see docs/captures.md."
        raise UserError(path, f"the table has no column {missing[0]}", fix)
    return {name: header.index(name) for name in _USUAL_COLUMNS}


def _frame(line: str, columns: dict[str, int]) -> _Frame | None:
    """None for a line that is cut off or garbled, as on a serial link some are."""
    head, _, rest = line.partition("[")
    numbers, closed, _ = rest.partition("]")
    delimiter, words = _DELIMITER.search(head), _DELIMITER.sub(" ", numbers).split()
    if not (closed and delimiter) or len(words) < 2 * _SLOTS or len(words) % 2:
        return None
    try:
        cells = next(csv.reader([head], delimiter=delimiter[0], skipinitialspace=True))
        mac, *whole = (cells[index] for index in columns.values())
        rssi, channel, secondary, stamp = (round(float(cell)) for cell in whole)
        parts = np.array(words[: 2 * _SLOTS], np.int8).tobytes()
        # With a secondary channel the slots rise from the lowest tone. Without one they are in the FFT's order.
        parts = parts if secondary else parts[_SLOTS:] + parts[:_SLOTS]
        return _Frame(parse_mac(mac), min(max(rssi, -128), 0), Channel.parse(str(channel)), stamp % 2**32, parts)
    except ValueError, IndexError, OverflowError, csv.Error:
        return None
