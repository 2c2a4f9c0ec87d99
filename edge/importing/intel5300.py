"""Logs of the Linux 802.11n CSI Tool, for the Intel 5300. csiread decodes the samples."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge.errors import UserError
from edge.extras import require_extra
from edge.importing.counters import seconds_of_counter
from edge.nexmon.arrays import CsiArrays

log = logging.getLogger(__name__)

_CSI_RECORD, _PAYLOAD_RECORD = 0xBB, 0xC1
_HEADER_BYTES = 21  # with the record's code
_ANTENNAS = 3
_IS_40_MHZ = 0x800
# The groups of tones of 802.11n, by whether the frame is 40 MHz wide.
_TONES = {False: np.r_[-28:-1:2, -1:28:2, 28], True: np.r_[-58:59:4]}
_LEVEL_OFFSET_DB = 44  # from the card's own scale to dBm


def is_intel_log(head: bytes) -> bool:
    """By a file's first bytes."""
    return len(head) > 2 and head[2] in (_CSI_RECORD, _PAYLOAD_RECORD) and any(map(_is_sound, _records(head)))


def read_intel_log(path: Path) -> CsiArrays:
    """The first stream of the frames of the commoner width. A log names neither its channel nor the sender."""
    require_extra(f"{path}, an Intel 5300's log", "intel5300")
    import csiread

    records = [record for record in _records(path.read_bytes()) if record[0] == _CSI_RECORD]
    # csiread trusts a record's counts, and writes beyond its arrays where they are damaged.
    sound = list(filter(_is_sound, records))
    if not sound:
        raise UserError(path, "none of its records holds a whole frame", "Copy it again, as `log_to_file` wrote it.")
    widths = [bool(int.from_bytes(record[19:21], "little") & _IS_40_MHZ) for record in sound]
    wide = 2 * sum(widths) > len(widths)
    kept = [record for record, width in zip(sound, widths, strict=True) if width == wide]
    if left := len(records) - len(kept):
        log.warning("%s: left out %d of %d frames, as damaged or of the rarer width", path, left, len(records))
    csi, stamps_us = np.empty((len(kept), _ANTENNAS, 30), np.complex64), np.empty(len(kept), np.int64)
    decoder = csiread.Intel(None, _ANTENNAS, _ANTENNAS, if_report=False)
    for row, record in enumerate(kept):
        decoder.pmsg(record)
        csi[row], stamps_us[row] = decoder.csi[0, :, :, 0].T, decoder.timestamp_low[0]
        decoder.csi[0] = 0  # a frame with fewer antennas would keep this one's
    levels_db, gain_db = np.hsplit(np.array([(*record[11:14], record[15]) for record in kept], np.float64), [3])
    power = np.where(levels_db > 0, 10 ** (levels_db / 10), 0).sum(axis=1)
    rssi_dbm = 10 * np.log10(np.where(power > 0, power, np.nan)) - _LEVEL_OFFSET_DB - gain_db[:, 0]
    return CsiArrays(csi, seconds_of_counter(stamps_us), _TONES[wide], np.where(rssi_dbm < 0, rssi_dbm, np.nan))


def _records(content: bytes) -> Iterator[bytes]:
    """Each whole record, from its code on."""
    start = 2
    while (size := int.from_bytes(content[start - 2 : start], "big")) and start + size <= len(content):
        yield content[start : start + size]
        start += size + 2


def _is_sound(record: bytes) -> bool:
    if len(record) <= _HEADER_BYTES or record[0] != _CSI_RECORD:
        return False
    antennas, streams, size = record[9], record[10], int.from_bytes(record[17:19], "little")
    order = {record[16] >> 2 * chain & 3 for chain in range(min(antennas, _ANTENNAS))}
    fits = size == (30 * (16 * antennas * streams + 3) + 7) // 8 == len(record) - _HEADER_BYTES
    return fits and 1 <= streams <= _ANTENNAS and 0 < len(order - {3}) == antennas
