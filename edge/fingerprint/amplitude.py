"""The paper's features (section II-B): amplitudes with guard tones zeroed, screened, and calibrated by the RSSI."""

from collections.abc import Sequence

import numpy as np

from edge.arrays import Bools, Floats, Ints
from edge.fingerprint.extractor import ANTENNAS, Extractor, FeatureSettings
from edge.radio import Channel, Frames

SCREENED_SHARE = 0.1
UNKNOWN_RSSI_DBM = -50.0  # a receiver that reports none keeps the shape of its amplitudes, at this level


def calibrate(amplitude: Floats, rssi_dbm: Floats) -> Floats:
    """Undo the gain control: scale each frame (frames, tones) so that its tones' powers add up to its RSSI in mW.

    Returns amplitudes [sqrt(mW)]. A frame of zeros stays zero.
    """
    norm = np.linalg.norm(amplitude, axis=1, keepdims=True)
    calibrated: Floats = amplitude / np.where(norm > 0, norm, 1) * 10 ** (rssi_dbm[:, None] / 20)
    return calibrated


def screen(amplitude: Floats) -> Bools:
    """(frames,) which of the frames (frames, tones) to keep: all but the tenth with the largest Mahalanobis distance.

    With fewer frames than tones the sample covariance is singular, and puts every frame equally far away. So it is
    shrunk towards a sphere, the more the fewer frames there are.
    """
    count, tones = amplitude.shape
    keep = np.ones(count, np.bool_)
    if dropped := int(count * SCREENED_SHARE):
        centred = (amplitude - np.median(amplitude, axis=0)).astype(np.float64)
        covariance, shrinkage = centred.T @ centred / count, tones / (tones + count)
        sphere = (np.trace(covariance) + 1e-30) * np.eye(tones) / min(tones, count * SCREENED_SHARE)
        distance = np.vecdot(centred, np.linalg.solve((1 - shrinkage) * covariance + shrinkage * sphere, centred.T).T)
        keep[np.argsort(distance)[-dropped:]] = False
    return keep


class AmplitudeExtractor(Extractor):
    """One amplitude per tone [sqrt(mW)]: the root mean square over a receiver's antennas, of full-width frames."""

    def __init__(self, channel: Channel, cores: Sequence[Sequence[int]], settings: FeatureSettings) -> None:
        super().__init__(channel, cores, settings)
        self.views, self.size = (f"{channel.width_mhz} MHz",), channel.tone_count

    def describe(self, frames: Frames, receiver: Ints, usable: Bools | None = None) -> Floats:
        frames, expected = frames.with_cores(ANTENNAS), self.cores[receiver]
        amplitude = np.linalg.norm(frames.csi * expected[..., None].astype(np.float64), axis=1)
        # Where only some frames lack an RSSI, a made-up level would pull the mean away.
        reports = np.isin(receiver, receiver[np.isfinite(frames.rssi_dbm)])
        described = calibrate(amplitude, np.where(reports, frames.rssi_dbm, UNKNOWN_RSSI_DBM)).astype(np.float32)
        described[~frames.full_width | (expected & ~frames.cores).any(axis=1)] = np.nan
        return described[:, None]

    def pool(self, described: Floats) -> Floats:
        count = np.isfinite(described).sum(axis=-2)
        mean: Floats = (np.nansum(described, axis=-2) / np.where(count > 0, count, np.nan)).astype(np.float32)
        return mean

    def screened(self, described: Floats) -> Floats:
        return described[screen(described)]
