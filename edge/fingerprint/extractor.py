"""What every feature extractor offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field

from edge.arrays import Bools, Floats, Ints
from edge.radio import Channel, Frames
from edge.settings import Settings

ANTENNAS = 4


class FeatureSettings(Settings):
    """What a model's features depend on, besides its channel and its receivers' cores.

    Attributes:
        tone_turns: by receiver, the quarter turns that 802.11 gave part of a wide frame's tones. Empty for none.
        look_back_s: how long before the strongest path the first is looked for.
        copy_delay_s: a phone with two antennas sends each frame twice, this far apart. In a wide frame the weaker copy
            lies beyond the look-back or the windows. At 20 MHz the two overlap, so they are added up.
        narrow_edges: of the windows of a 20 MHz frame's delay profile, in half taps of 25 ns. They end before a copy.
    """

    tone_turns: tuple[Annotated[int, Field(ge=0, le=3)], ...] = ()
    look_back_s: Annotated[float, Field(ge=25e-9, le=1e-6)] = 125e-9
    copy_delay_s: Annotated[float, Field(ge=0, le=1e-6)] = 200e-9
    narrow_edges: Annotated[tuple[Annotated[int, Field(ge=0, le=48)], ...], Field(min_length=6, max_length=6)] = (
        0,
        1,
        2,
        4,
        5,
        6,
    )


class Extractor(ABC):
    """Describes single frames, and pools their descriptions into a fingerprint. NaN stands for "not heard".

    A *view* is one way to look at a frame, such as over the whole channel or over its primary 20 MHz. Each has a model
    of its own, and the first is the best.

    Args:
        cores: for each receiver, the numbers of the cores that have an antenna.
    """

    views: tuple[str, ...]
    size: int

    def __init__(self, channel: Channel, cores: Sequence[Sequence[int]], settings: FeatureSettings) -> None:
        self.channel, self.settings = channel, settings
        self.cores: Bools = np.array([[core in used for core in range(ANTENNAS)] for used in cores])

    @abstractmethod
    def describe(self, frames: Frames, receiver: Ints, usable: Bools | None = None) -> Floats:
        """(frames, views, size) float32.

        Args:
            receiver: (frames,) which receiver heard each.
            usable: (views, receivers). If given, a frame is described only in the best view that can use it.
        """

    @abstractmethod
    def pool(self, described: Floats) -> Floats:
        """(..., frames, size) to (..., size)."""

    def screened(self, described: Floats) -> Floats:
        """Those of a survey point's frames (frames, size) that are kept."""
        return described

    def rotated(self, features: Floats, phases_rad: Floats) -> Floats:
        """Features (..., receivers, size) with the antennas' phases (..., receivers, 4) taken out."""
        return features


def middle_mean(values: Floats) -> Floats:
    """(..., n, size) to (..., size): the mean of the middle third of the values that are not NaN.

    It ignores bursts and phase jumps as a median does, and still resolves an RSSI to less than its whole decibels.
    """
    if values.shape[-2] in (1, 2):  # all are kept, and sorting costs most
        first, last = values[..., 0, :], values[..., -1, :]
        middle: Floats = (np.fmin(first, last) + np.fmax(first, last)) / 2
        return middle
    ordered = np.sort(values, axis=-2)
    count = np.add.reduce(ordered == ordered, axis=-2, dtype=np.int16, keepdims=True)
    doubled_ranks, kept_of_count = _middles(values.shape[-2])
    kept = kept_of_count.take(count)
    mean: Floats = np.where(abs(doubled_ranks - count) < kept, ordered, 0).sum(axis=-2) / kept[..., 0, :]
    return mean


@lru_cache
def _middles(most: int) -> tuple[Ints, Ints]:
    """Twice the centre (most, 1) of each rank, and how many values (most + 1,) are kept of each count."""
    count = np.arange(most + 1, dtype=np.int16)
    # Of no values, one NaN is kept.
    return 2 * count[:-1, None] + 1, count - 2 * np.minimum((count + 1) // 3, (count - 1) // 2)
