"""A recording, DIR/<receiver>.pcap, that keeps within a size and outlives a full disk."""

import contextlib
import errno
import io
import os
import shutil
import time
from pathlib import Path

from edge.errors import UserError
from edge.nexmon import PCAP_HEADER, CaptureFormatError, Packets, PcapParser, pcap_records
from edge.nexmon.reading import CHUNK_BYTES
from edge.problems import Problem

# Left free for models, surveys and logs.
RESERVE_BYTES = 50_000_000
_DISK_CHECK_S = 1.0


class Recorder:
    """Appends whole records only. At the limit it stops: nothing recorded is ever overwritten."""

    def __init__(self, folder: Path, limit_bytes: float) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.problem: Problem | None = None
        self._folder, self._limit_bytes = folder, limit_bytes
        self._files: dict[str, io.FileIO] = {}
        self._used_bytes = sum(path.stat().st_size for path in folder.glob("*.pcap"))
        self._check_at_s = 0.0
        # All files share one clock, which a later jump of the wall clock does not move.
        self._epoch_s = time.time() - time.monotonic()

    def write(self, receiver: str, packets: Packets, now_s: float) -> None:
        """Record these rows as having arrived at monotonic `now_s`, or say in `problem` why not."""
        if self.problem and now_s < self._check_at_s:
            return
        records = pcap_records(packets.stamped(now_s + self._epoch_s))
        try:
            if now_s >= self._check_at_s:
                self._check_at_s = now_s + _DISK_CHECK_S
                if shutil.disk_usage(self._folder).free < RESERVE_BYTES:
                    raise OSError(errno.ENOSPC, "The disk is nearly full")
            self._append(receiver, records)
            self.problem = None
        except OSError as error:
            cause = f"recording to {self._folder} is paused: {error.strerror}"
            self.problem = Problem(name="recording_failed", cause=cause, fix="Free some space; it then goes on.")
        except UserError as error:
            self.problem = Problem.of("recording_stopped", error)

    def _append(self, receiver: str, records: bytes) -> None:
        if receiver not in self._files:
            self._files[receiver] = _open_to_append(self._folder / f"{receiver}.pcap")
        file = self._files[receiver]
        size = file.seek(0, os.SEEK_END)
        data = records if size else PCAP_HEADER + records
        if self._used_bytes + len(data) > self._limit_bytes:
            self._limit_bytes = 0
            fix = "Record into another folder, or raise `record_limit_mb` in edge.toml."
            raise UserError(self._folder, "the recording has reached its size limit", fix)
        if file.write(data) != len(data):
            file.truncate(size)
            raise OSError(errno.ENOSPC, "The disk is full")
        self._used_bytes += len(data)

    def close(self) -> None:
        """Put what was recorded safely on disk."""
        for file in self._files.values():
            with contextlib.suppress(OSError), file:
                os.fsync(file.fileno())


def _open_to_append(path: Path) -> io.FileIO:
    """Open a new or earlier recording, without the half record that a kill or a power cut may have left."""
    file, parser = io.FileIO(path, "a+", opener=lambda name, flags: os.open(name, flags, 0o640)), PcapParser()
    try:
        file.seek(0)
        if not PCAP_HEADER.startswith(head := file.read(len(PCAP_HEADER))):
            raise CaptureFormatError
        parser.push(head)
        while chunk := file.read(CHUNK_BYTES):
            parser.push(chunk)
        file.truncate(file.tell() - len(parser.pending))
    except CaptureFormatError:
        file.close()
        raise UserError(path, "this file is not a recording that can be continued", "Move it away.") from None
    return file
