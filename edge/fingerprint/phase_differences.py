"""The usual phase fingerprint, which `trainer evaluate` gives to a baseline: differences between antennas."""

from collections.abc import Sequence

import numpy as np

from edge.arrays import Bools, Floats, Ints
from edge.fingerprint.extractor import ANTENNAS, Extractor, FeatureSettings, middle_mean
from edge.radio import Channel, Frames

BANDS = 16
_FIRST, _SECOND = np.triu_indices(ANTENNAS, 1)
PAIRS = len(_FIRST)


class PhaseExtractor(Extractor):
    """(pairs, bands, 2), flattened: the cosine and sine of each pair's difference in each band of full-width frames.

    A pair that lacks an antenna, and a band with no tones, are zero.
    """

    size = PAIRS * BANDS * 2

    def __init__(self, channel: Channel, cores: Sequence[Sequence[int]], settings: FeatureSettings) -> None:
        super().__init__(channel, cores, settings)
        self.views = (f"{channel.width_mhz} MHz",)

    def describe(self, frames: Frames, receiver: Ints, usable: Bools | None = None) -> Floats:
        frames, expected = frames.with_cores(ANTENNAS), self.cores[receiver]
        csi = (frames.csi * expected[..., None]).astype(np.complex128).reshape(len(frames), ANTENNAS, BANDS, -1)
        products = np.vecdot(csi[:, _SECOND], csi[:, _FIRST])
        phasors = np.ascontiguousarray(products / np.maximum(abs(products), 1e-300), np.complex64)
        described = phasors.view(np.float32).reshape(len(frames), 1, self.size)
        described[~frames.full_width | (expected & ~frames.cores).any(axis=1)] = np.nan
        return described

    def pool(self, described: Floats) -> Floats:
        return middle_mean(described)

    def rotated(self, features: Floats, phases_rad: Floats) -> Floats:
        phasors = (
            np.ascontiguousarray(features, np.float32).view(np.complex64).reshape(*features.shape[:-1], PAIRS, BANDS)
        )
        turned = phasors * np.exp(1j * (phases_rad[..., _SECOND] - phases_rad[..., _FIRST]))[..., None]
        return np.ascontiguousarray(turned, np.complex64).view(np.float32).reshape(features.shape)
