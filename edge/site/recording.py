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
from edge.nexmon.arrays import NO_ADDRESS
from edge.radio import Channel, Frames
from edge.site.addresses import as_address
from edge.site.folders import CaptureFinder, capture_stem, named_file, visible_entries
from edge.site.names import match_key
from edge.site.points import read_truths
from edge.site.route import ROUTE_FILE, Route, read_route
from edge.site.settings import Site
from edge.site.survey import read_notes

# In a silence, empty ticks come a second apart, then this share of its length apart: a year takes some 400.
_SILENCE_SHARE = 0.04
_CLOCK_SET_S = 1.0  # a step back by more is a clock being set
_READ_BYTES = 3 << 20  # at a time, of all captures together: decoded, they take several times as much


@dataclass(frozen=True)
class Recording:
    """`captures` is by receiver. `truth` is (rows, 3): time [s], x and y [m], if the folder has a truth.csv.

    If that names devices, `truth_by_device` has each one's under its name in the site, and `truth` is the first's. A
    fourth column holds the floors' numbers, where the site has floors and the table names them.

    With a `route` it is a stroll, and without one a day. `devices` and `anchors` (name to address) are those of the
    day that it was recorded.
    """

    folder: Path
    channel: Channel
    captures: dict[str, Path]
    truth: Floats | None
    offsets_s: dict[str, float] = field(default_factory=dict)  # added to a receiver's times
    truth_by_device: dict[str, Floats] = field(default_factory=dict)
    route: Route | None = None
    devices: dict[str, int] = field(default_factory=dict)
    anchors: dict[str, int] = field(default_factory=dict)

    def frames(self, receiver: str, macs: Collection[int] | None, chunk_bytes: int = _READ_BYTES) -> Iterator[Frames]:
        """One receiver's frames of these transmitters, in batches, on the common clock."""
        clock = _SteadyClock(self.offsets_s.get(receiver, 0.0))
        owner = next(iter(self.devices.values()), NO_ADDRESS)  # of arrays that name no sender
        for chunk in read_frames(self.captures[receiver], self.channel, macs, chunk_bytes, owner):
            yield replace(chunk, time_s=clock.steadied(chunk.time_s))

    def ticks(self, tick_s: float, macs: Collection[int] | None = None) -> Iterator[tuple[float, dict[str, Frames]]]:
        """The end of each tick, and the frames of these transmitters that came in it, by receiver.

        Receivers that heard nothing in a tick are left out of it. Of a silence only a few empty ticks are given,
        enough for a reader to notice it.
        """
        chunk_bytes = _READ_BYTES // max(len(self.captures), 3)
        streams = {name: _Stream(self.frames(name, macs, chunk_bytes)) for name in self.captures}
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
    name_of = cache(lambda written: _enrolled_name(written, site, table))
    truths = read_truths(table, name_of, site) if table.exists() else {}
    by_device = {device: truth for device, truth in truths.items() if device}
    notes, route = read_notes(folder), named_file(folder, ROUTE_FILE)
    return Recording(
        folder,
        notes.channel or site.channel,
        captures,
        next(iter(truths.values()), None),
        truth_by_device=by_device,
        route=read_route(route, site, notes.floor if site.floors else None) if route.exists() else None,
        devices={name: device.mac for name, device in (notes.devices or site.devices).items()},
        anchors=notes.anchor_macs(site),
    )


def is_recording(folder: Path | str) -> bool:
    """Whether a folder is a stroll or a day, and not a survey of points."""
    folder = Path(folder)
    if not folder.is_dir() or named_file(folder, "captures").is_dir():
        return False
    return named_file(folder, ROUTE_FILE).exists() or any(capture_stem(each.name) for each in visible_entries(folder))


def _enrolled_name(written: str, site: Site, table: Path) -> str:
    """Of a device that a table gives by its name or its address."""
    for name, device in site.devices.items():
        if match_key(name) == match_key(written) or device.mac == as_address(written):
            return name
    fix = f"Enrol it, or use one of: {', '.join(site.devices)}."
    raise UserError(table, f"it names the device {written!r}, which is not in site.toml", fix)


class _Stream:
    """One receiver's frames, a chunk at a time. `next_s` is the time of the next one, and infinite at the end."""

    def __init__(self, chunks: Iterator[Frames]) -> None:
        self._chunks = chunks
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
            self._chunk, self._read, self.next_s = chunk, 0, float(chunk.time_s[0])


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
