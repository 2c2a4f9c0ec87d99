"""Puts the captures of one recording on one clock. Routers' clocks are often years off."""

import logging
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from edge.arrays import Floats, Ints
from edge.nexmon import read_packets
from edge.site import Recording, Site, Survey, is_recording, load_recording, load_survey

log = logging.getLogger(__name__)

# Captures that start or end this close together share a clock.
_TOLERANCE_S = 1.0
_HEAD_CHUNKS = 8
# Two receivers stamp one radio frame this close together, and fewer such frames could agree by chance.
_SAME_FRAME_S = 0.02
_MIN_COMMON_FRAMES = 5
_SAME_CLOCK_S = 0.1
# Sequence numbers can come round again this soon, so a larger offset between them may be that of other frames.
_WRAP_S = 10.0


def import_recording(folder: Path | str, site: Site) -> Recording:
    """A recording whose captures may each have a clock of their own."""
    recording = load_recording(folder, site)
    return replace(recording, offsets_s=clock_offsets(recording.captures))


def load_round(folder: Path | str, site: Site) -> Survey | Recording:
    """A survey of points, a stroll or a day."""
    return import_recording(folder, site) if is_recording(folder) else load_survey(folder, site)


def clock_offsets(captures: dict[str, Path]) -> dict[str, float]:
    """The seconds to add to each capture's times to reach the clock of the first one that is not empty."""
    offsets_s = dict.fromkeys(captures, 0.0)
    heard = {name: capture for name, path in captures.items() if len((capture := _Capture(path)).time_s)}
    names = list(heard)
    for name in names[1:]:
        offsets_s[name] = heard[name].offset_to(heard[names[0]])
        if offsets_s[name]:
            log.info("%s: its clock is not that of %s: adding %.3f s", captures[name], names[0], offsets_s[name])
    return offsets_s


class _Capture:
    """The start of a capture: when each pair of address and sequence number was first heard."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._end_s: float | None = None
        keys: list[Ints] = [np.empty(0, np.uint64)]
        times_s: list[Floats] = [np.empty(0)]
        for packets in islice(read_packets(path), _HEAD_CHUNKS):
            keys.append(packets.mac << 12 | packets.sequence.astype(np.uint64))
            times_s.append(packets.time_s)
        self.keys, first = np.unique(np.concatenate(keys), return_index=True)
        self.time_s = np.concatenate(times_s)[first]

    def end_s(self) -> float:
        """This reads the whole file, without decoding it."""
        if self._end_s is None:
            self._end_s = max(float(packets.time_s.max()) for packets in read_packets(self._path))
        return self._end_s

    def offset_to(self, reference: _Capture) -> float:
        at_start_s = float(reference.time_s.min() - self.time_s.min())
        common_s = self._offset_of_common_frames(reference)
        if abs(at_start_s) <= _TOLERANCE_S if common_s is None else abs(common_s) <= _SAME_CLOCK_S:
            return 0.0
        at_end_s = reference.end_s() - self.end_s()
        if common_s is not None and abs(common_s) < _WRAP_S and abs(at_end_s - common_s) < abs(at_end_s):
            return common_s
        # Another clock moves both ends alike. A receiver that joined late or left early moves only one.
        if abs(at_end_s) <= _TOLERANCE_S or abs(at_end_s - at_start_s) > max(abs(at_start_s), abs(at_end_s)) / 2:
            return 0.0
        return at_start_s if common_s is None else common_s

    def _offset_of_common_frames(self, reference: _Capture) -> float | None:
        """Exact even where the captures were not started together. None if too few frames agree on one."""
        _, ours, theirs = np.intersect1d(self.keys, reference.keys, assume_unique=True, return_indices=True)
        gaps_s = np.sort(reference.time_s[theirs] - self.time_s[ours])
        agreeing = np.searchsorted(gaps_s, gaps_s + _SAME_FRAME_S) - np.arange(len(gaps_s))
        if agreeing.max(initial=0) < _MIN_COMMON_FRAMES:
            return None
        return float(gaps_s[agreeing.argmax() + agreeing.max() // 2])
