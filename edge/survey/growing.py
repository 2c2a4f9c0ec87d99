"""The captures of a stroll or a day, which grow by one take at a time. A kill loses at most that take."""

import contextlib
import os
import struct
import time
from collections.abc import Iterator
from pathlib import Path

from edge.errors import UserError
from edge.files import file_version
from edge.model.state import State
from edge.nexmon import PCAP_HEADER
from edge.site import Site
from edge.survey.bookmark import BOOKMARK_FILE
from edge.survey.folder import adding_to, remove_folder
from edge.survey.take import Take

_RECORD_HEADER = struct.Struct("<IIII")  # seconds, microseconds, bytes kept, bytes sent
_GAP_S = 10.0  # longer than a take goes on after its last frame


class GrowingCaptures:
    """`unix_offset_s` turns `time.monotonic` into the captures' clock, which never runs back as the box's may."""

    def __init__(self, state: State, folder: Path, site: Site, device: str) -> None:
        self._state, self._folder, self._site, self._device = state, folder, site, device
        self._seen = file_version(folder / BOOKMARK_FILE)
        ends = {path.stem: _whole_part(path) for path in folder.glob("*.pcap")}
        self._sizes = {receiver: size for receiver, (size, _) in ends.items()}
        self.unix_offset_s = max([time.time(), *(last_s + _GAP_S for _, last_s in ends.values())]) - time.monotonic()

    def new_take(self, now_s: float) -> Take:
        return Take.of(self._site, self._device, now_s, self.unix_offset_s)

    @contextlib.contextmanager
    def changing(self, take: Take | None = None) -> Iterator[Path]:
        """Append the take, and give the folder in which to write what speaks of it."""
        with adding_to(self._state, self._folder, self._site, self._device) as folder:
            self._check_unchanged()
            records = take.records() if take else {}
            sizes = {
                name: _append(folder / f"{name}.pcap", self._sizes.get(name, 0), records[name]) for name in records
            }
            yield folder
            self._sizes |= sizes
            self._seen = file_version(folder / BOOKMARK_FILE)

    def remove(self) -> None:
        with self._state.lock():
            self._check_unchanged()
            remove_folder(self._folder)
        self._sizes, self._seen = {}, None

    def _check_unchanged(self) -> None:
        if file_version(self._folder / BOOKMARK_FILE) != self._seen:
            cause = "somebody else has changed this survey meanwhile"
            raise UserError(self._folder, cause, "Let one person survey at a time, and open the survey again.")


def _append(path: Path, size: int, records: bytes) -> int:
    """After the first `size` bytes, since a kill or a full disk may have left half a record. Returns the new size."""
    with path.open("ab") as file:
        file.truncate(size)
        size += file.write(records if size else PCAP_HEADER + records)
        file.flush()
        os.fsync(file.fileno())
    return size


def _whole_part(path: Path) -> tuple[int, float]:
    """The bytes up to the end of the last whole record, and that record's time."""
    size, end, last_s = path.stat().st_size, 0, 0.0
    with path.open("rb") as file:
        if not PCAP_HEADER.startswith(file.read(len(PCAP_HEADER))):
            raise UserError(path, "another program recorded this survey, so it cannot go on here", "Start a new one.")
        while len(header := file.read(_RECORD_HEADER.size)) == _RECORD_HEADER.size:
            seconds, microseconds, length, _ = _RECORD_HEADER.unpack(header)
            if not length or file.seek(length, os.SEEK_CUR) > size:
                break
            end, last_s = file.tell(), seconds + microseconds / 1e6
    return end, last_s
