from dataclasses import replace

import numpy as np
import pytest

from edge.fingerprint.amplitude import AmplitudeExtractor, calibrate, screen
from edge.fingerprint.extractor import FeatureSettings
from edge.fingerprint.pooling import pool_stay
from edge.nexmon import read_frames
from edge.radio import Channel, Frames
from edge.site import load_site, load_survey

TONES = 256


def frames(count, rssi_dbm=-40.0):
    rng = np.random.default_rng(0)
    csi = (rng.normal(size=(2, TONES)) + 1j * rng.normal(size=(2, TONES))) * rng.uniform(50, 900, (count, 1, 1))
    return Frames(
        np.arange(count, dtype=float),
        np.zeros(count, np.uint64),
        np.full(count, rssi_dbm, np.float32),
        csi.astype(np.complex64),
        np.ones((count, 2), bool),
        np.ones(count, bool),
    )


def fingerprint(heard):
    extractor = AmplitudeExtractor(Channel.parse("157/80"), [(0, 1)], FeatureSettings())
    return pool_stay(extractor, extractor.describe(heard, np.zeros(len(heard), int))[:, 0])[1]


def test_calibration_takes_the_level_from_the_rssi_and_the_shape_from_the_tones():
    shape = np.random.default_rng(0).random(TONES)
    near, regained, far, silent = calibrate(np.outer([1, 30, 1, 0], shape), np.array([-40.0, -40, -60, -40]))
    assert 10 * np.log10((near**2).sum()) == pytest.approx(-40)
    assert regained == pytest.approx(near)
    assert far == pytest.approx(near / 10)
    assert not silent.any()


@pytest.mark.parametrize("count", [10, 30, 100, 256, 1000])
@pytest.mark.parametrize("burst", ["noise", "gain", "some tones"])
def test_screening_drops_the_bursts_with_any_number_of_frames(count, burst):
    rng, bursts = np.random.default_rng(count), max(count // 20, 1)
    amplitude = (1 + rng.random(TONES)) * rng.normal(1, 0.06, (count, 1)) + rng.normal(0, 0.05, (count, TONES))
    if burst == "noise":
        amplitude[:bursts] += rng.normal(0, 0.4, (bursts, TONES))
    elif burst == "gain":
        amplitude[:bursts] *= 2
    else:
        amplitude[:bursts, 50:70] += 1.5
    amplitude[:, :6] = 0  # guard tones
    keep = screen(amplitude)
    assert not keep[:bursts].any()
    assert keep.sum() == count - count // 10


def test_screening_judges_by_the_covariance_and_not_by_plain_distance():
    rng = np.random.default_rng(0)
    amplitude = 5 + rng.normal(0, 1, (200, 1)) + rng.normal(0, 0.05, (200, 16))
    amplitude[0] = 5 + 0.9 * (-1.0) ** np.arange(16)
    assert (np.linalg.norm(amplitude - 5, axis=1) > np.linalg.norm(amplitude[0] - 5)).sum() > 40
    assert not screen(amplitude)[0]


def test_screening_bears_equal_frames_and_keeps_all_of_a_few():
    assert screen(np.ones((50, TONES))).sum() == 45
    assert screen(np.random.default_rng(0).random((9, TONES))).all()


def test_bursts_narrow_frames_lost_cores_and_lost_rssi_leave_the_fingerprint_alone():
    clean, spoiled = frames(30), frames(30)
    spoiled.csi[0, :, 100:130] *= 40
    spoiled.csi[1:9, :, 64:], spoiled.full_width[1:9] = 0, False
    spoiled.csi[9:13, 1], spoiled.cores[9:13, 1] = 0, False
    spoiled.rssi_dbm[13:17] = np.nan
    assert fingerprint(spoiled) == pytest.approx(fingerprint(clean), rel=1e-4)


def test_without_an_rssi_the_shape_is_kept():
    ratio = fingerprint(frames(12, np.nan)) / fingerprint(frames(12))
    assert ratio == pytest.approx(ratio[0], rel=1e-4)
    assert ratio[0] > 0


def test_narrow_frames_alone_count_as_not_heard():
    assert np.isnan(fingerprint(replace(frames(12), full_width=np.zeros(12, bool)))).all()


def test_guard_tones_of_a_capture_are_zero(small_site):
    site = load_site(small_site)
    point = load_survey(small_site / "support", site).points[0]
    amplitude = fingerprint(Frames.join(list(read_frames(point.captures["ap1"], site.channel, [point.mac]))))
    assert not amplitude[[0, 5, 127, 128, 129, 251, 255]].any()
    assert (amplitude > 0).sum() > 220
