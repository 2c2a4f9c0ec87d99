"""A continuous recording: one capture per receiver, played back in ticks on one clock."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from edge.errors import UserError
from edge.nexmon import read_frames
from edge.radio import Channel, Frames
from edge.site.addresses import as_address
from edge.site.folders import CaptureFinder, named_file
from edge.site.names import match_key
from edge.site.points import read_truths
from edge.site.settings import Site

# In a silence, empty ticks come a second apart, then this share of its length apart: a year takes some 400.
_SILENCE_SHARE = 0.04
_CLOCK_SET_S = 1.0  # a step back by more is a clock being set
_READ_BYTES = 3 << 20  # at a time, of all captures together: decoded, they take several times as much


@dataclass(frozen=True)
class Recording:
    """`captures` is by receiver. `truth` is (rows, 3): time [s], x and y [m], if the folder has a truth.csv.

    If that names devices, `truth_by_device` has each one's under its name in the site, and `truth` is the first's.
    """

    folder: Path
    channel: Channel
    captures: dict[str, Path]
    truth: Floats | None
    offsets_s: dict[str, float] = field(default_factory=dict)  # added to a receiver's times
    truth_by_device: dict[str, Floats] = field(default_factory=dict)

    def ticks(self, tick_s: float, macs: Collection[int] | None = None) -> Iterator[tuple[float, dict[str, Frames]]]:
        """The end of each tick, and the frames of these transmitters that came in it, by receiver.

        Receivers that heard nothing in a tick are left out of it. Of a silence only a few empty ticks are given,
        enough for a reader to notice it.
        """
        chunk_bytes = _READ_BYTES // max(len(self.captures), 3)
        streams = {
            name: _Stream(read_frames(path, self.channel, macs, chunk_bytes), self.offsets_s.get(name, 0.0))
            for name, path in self.captures.items()
        }
        start_s = heard_s = min(stream.next_s for stream in streams.values())
        tick = 0
        while (next_s := min(stream.next_s for stream in streams.values())) < math.inf:
            idle_s = max(1.0, _SILENCE_SHARE * (start_s + tick * tick_s - heard_s))
            tick += max(1, min(math.floor((next_s - start_s) / tick_s) + 1 - tick, round(idle_s / tick_s)))
            end_s = start_s + tick * tick_s
            batch = {name: stream.read_until(end_s) for name, stream in streams.items() if stream.next_s <= end_s}
            if batch:
                heard_s = end_s
            yield end_s, batch


def load_recording(folder: Path | str, site: Site) -> Recording:
    """Find the captures of a recording, or of one surveyed point, without reading any."""
    folder = Path(folder)
    fix = f"A recording is a folder with <receiver>.pcap for some of: {', '.join(site.receivers)}."
    if not folder.is_dir():
        raise UserError(folder, "there is no such folder", fix)
    finder = CaptureFinder(site.receivers)
    captures = finder.captures(folder)
    finder.report_unmatched()
    if not captures:
        raise UserError(folder, "there is no capture of any receiver", fix)
    table = named_file(folder, "truth.csv")
    truths = read_truths(table, cache(lambda written: _enrolled_name(written, site, table))) if table.exists() else {}
    by_device = {device: truth for device, truth in truths.items() if device}
    return Recording(folder, site.channel, captures, next(iter(truths.values()), None), truth_by_device=by_device)


def _enrolled_name(written: str, site: Site, table: Path) -> str:
    """Of a device that a table gives by its name or its address."""
    for name, device in site.devices.items():
        if match_key(name) == match_key(written) or device.mac == as_address(written):
            return name
    fix = f"Enrol it, or use one of: {', '.join(site.devices)}."
    raise UserError(table, f"it names the device {written!r}, which is not in site.toml", fix)


class _Stream:
    """One receiver's frames, a chunk at a time. `next_s` is the time of the next one, and infinite at the end."""

    def __init__(self, chunks: Iterator[Frames], offset_s: float) -> None:
        self._chunks, self._clock = chunks, _SteadyClock(offset_s)
        self._chunk, self._read, self.next_s = Frames.empty(), 0, math.inf
        self._load()

    def read_until(self, end_s: float) -> Frames:
        """The frames up to `end_s`, of which there must be some."""
        parts = []
        while self.next_s <= end_s:
            stop = int(np.searchsorted(self._chunk.time_s, end_s, side="right"))
            parts.append(self._chunk[self._read : stop])
            if stop < len(self._chunk):
                self._read, self.next_s = stop, float(self._chunk.time_s[stop])
            else:
                self._load()
        return parts[0] if len(parts) == 1 else Frames.join(parts)

    def _load(self) -> None:
        self.next_s = math.inf
        if (chunk := next(self._chunks, None)) is not None:
            self._chunk = replace(chunk, time_s=self._clock.steadied(chunk.time_s))
            self._read, self.next_s = 0, float(self._chunk.time_s[0])


class _SteadyClock:
    """Shifts one capture's times, chunk after chunk, and keeps them from running backwards."""

    def __init__(self, offset_s: float) -> None:
        self._offset_s = offset_s
        self._last_s: float | None = None

    def steadied(self, time_s: Floats) -> Floats:
        """(n,) the next times, n > 0."""
        shifted_s = time_s + self._offset_s
        last_s = float(shifted_s[0]) if self._last_s is None else self._last_s
        steps_s = np.diff(shifted_s, prepend=last_s)
        undone_s = np.cumsum(np.where(steps_s < -_CLOCK_SET_S, -steps_s, 0.0))
        steady_s: Floats = np.maximum.accumulate(np.maximum(shifted_s + undone_s, last_s))
        self._offset_s += float(undone_s[-1])
        self._last_s = float(steady_s[-1])
        return steady_s
