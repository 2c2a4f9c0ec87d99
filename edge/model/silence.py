"""What it says of a device's place that some receivers hear it, and that others, which are listening, do not."""

from collections.abc import Sequence

import numpy as np

from edge.arrays import Bools, Floats, Ints

_LEAST_CHANCE = 0.05  # of either, anywhere: a body may be in the way, and a phone may be louder than the survey's
_SILENT_BEYOND_WALLS = 0.4  # at the least. The survey never went there
_MOST_NATS = 6.0  # of all receivers together, since one weak phone silences many
# One frame may be lost anywhere, or be reported late. By the frames that the others heard:
_WEIGHT_BY_FRAMES = np.array([[0.0], [0.0], [0.4], [1.0]], np.float32)


class Silence:
    """`hearing` is the chance (receivers, cells) of being heard. The cells past `inside` lie around the floors."""

    def __init__(self, hearing: Floats, inside: int) -> None:
        heard = hearing.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        silent = 1 - heard
        silent[:, inside:] = silent[:, inside:].clip(_SILENT_BEYOND_WALLS)
        self._nats = np.log(np.vstack([heard, silent]), dtype=np.float32)

    def log_likelihood(self, heard: Bools, missed: Bools, frames: Sequence[int] | Ints) -> Floats:
        """(n, cells), given the receivers (n, receivers) that heard and that missed so many `frames` (n,)."""
        counts = np.hstack([heard, missed * _WEIGHT_BY_FRAMES.take(frames, 0, mode="clip")])
        nats = counts @ self._nats
        capped: Floats = np.maximum(nats - nats.max(axis=1, keepdims=True), -_MOST_NATS)
        return capped
