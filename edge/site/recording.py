"""A continuous recording: one capture per receiver, played back in ticks on one clock."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from edge.errors import UserError
from edge.nexmon import Channel, Frames, read_frames
from edge.site.clocks import SteadyClock, clock_offsets
from edge.site.folders import CaptureFinder, named_file
from edge.site.points import read_truth
from edge.site.settings import Site

# In a silence, empty ticks come a second apart, then this share of its length apart: a year takes some 400.
_SILENCE_SHARE = 0.04
_READ_BYTES = 3 << 20  # at a time, of all captures together: decoded, they take several times as much


@dataclass(frozen=True)
class Recording:
    """`captures` is by receiver. `truth` is (rows, 3): time [s], x and y [m], if the folder has a truth.csv."""

    folder: Path
    channel: Channel
    captures: dict[str, Path]
    truth: Floats | None

    def ticks(self, tick_s: float, macs: Collection[int] | None = None) -> Iterator[tuple[float, dict[str, Frames]]]:
        """The end of each tick, and the frames of these transmitters that came in it, by receiver.

        Receivers that heard nothing in a tick are left out of it. Of a silence only a few empty ticks are given,
        enough for a reader to notice it. Times are on the clock of the first receiver that heard anything.
        """
        offsets_s, chunk_bytes = clock_offsets(self.captures), _READ_BYTES // max(len(self.captures), 3)
        streams = {
            name: _Stream(read_frames(path, self.channel, macs, chunk_bytes), offsets_s[name])
            for name, path in self.captures.items()
        }
        start_s = heard_s = min(stream.next_s for stream in streams.values())
        tick = 0
        while (next_s := min(stream.next_s for stream in streams.values())) < math.inf:
            idle_s = max(1.0, _SILENCE_SHARE * (start_s + tick * tick_s - heard_s))
            tick += max(1, min(math.floor((next_s - start_s) / tick_s) + 1 - tick, round(idle_s / tick_s)))
            end_s = start_s + tick * tick_s
            batch = {name: stream.take(end_s) for name, stream in streams.items() if stream.next_s <= end_s}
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
    truth = named_file(folder, "truth.csv")
    return Recording(folder, site.channel, captures, read_truth(truth) if truth.exists() else None)


class _Stream:
    """One receiver's frames, a chunk at a time. `next_s` is the time of the next one, and infinite at the end."""

    def __init__(self, chunks: Iterator[Frames], offset_s: float) -> None:
        self._chunks, self._clock = chunks, SteadyClock(offset_s)
        self._chunk, self._taken, self.next_s = Frames.empty(), 0, math.inf
        self._load()

    def take(self, end_s: float) -> Frames:
        """The frames up to `end_s`, of which there must be some."""
        parts = []
        while self.next_s <= end_s:
            stop = int(np.searchsorted(self._chunk.time_s, end_s, side="right"))
            parts.append(self._chunk[self._taken : stop])
            if stop < len(self._chunk):
                self._taken, self.next_s = stop, float(self._chunk.time_s[stop])
            else:
                self._load()
        return parts[0] if len(parts) == 1 else Frames.join(parts)

    def _load(self) -> None:
        self.next_s = math.inf
        if (chunk := next(self._chunks, None)) is not None:
            self._chunk = replace(chunk, time_s=self._clock.steadied(chunk.time_s))
            self._taken, self.next_s = 0, float(self._chunk.time_s[0])
