"""The default features, against channels whose paths are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.fingerprint.anchor import compare, describe_beacons
from edge.fingerprint.arrival import DIRECTIONS, FIRST_ARRIVAL, ArrivalExtractor
from edge.fingerprint.extractor import middle_mean
from edge.fingerprint.products import pack, phases_between, products, rotate, unpack
from edge.radio import Channel, Frames, safe_tones

CHANNEL = Channel.parse("157/80")
EXTRACTOR = ArrivalExtractor(CHANNEL, [(0, 1, 2, 3), (0, 1, 3)])
DIRECT, ECHO = np.exp(1j * np.array([0, 1, 2, 3])), np.exp(-1j * np.array([0, 2, 1, 0.5]))
TONES_HZ = np.arange(-128, 128) * 312.5e3


def frames_of(paths, count=1, seed=0):
    """Paths are (antenna values, delay in ns). Each frame gets its own gain, phase and timing."""
    rng = np.random.default_rng(seed)
    csi = sum(np.outer(values, np.exp(-2j * np.pi * TONES_HZ * delay_ns * 1e-9)) for values, delay_ns in paths)
    offsets = rng.uniform(0, 1, (count, 1, 1)) + TONES_HZ * rng.uniform(-300e-9, 300e-9, (count, 1, 1))
    csi = csi * np.exp(2j * np.pi * offsets) * 10 ** rng.uniform(-3, 3, (count, 1, 1)) * safe_tones(80)
    ones = np.ones(count, bool)
    level = np.full(count, -50, np.float32)
    return Frames(
        np.arange(count) * 0.1, ones.astype(np.uint64), level, csi.astype("F"), np.ones((count, 4), bool), ones
    )


def describe(frames, receiver=0, usable=None):
    return EXTRACTOR.describe(frames, np.full(len(frames), receiver), usable)


def test_the_first_arrival_is_found_behind_a_stronger_echo_whatever_the_frames_offsets():
    described = describe(frames_of([(DIRECT, 0), (1.8 * ECHO, 45)], count=60))
    assert np.ptp(described[:, 0, FIRST_ARRIVAL], axis=0).max() < 0.05
    assert described[:, 0, FIRST_ARRIVAL] @ products(DIRECT[:, None] / 2) == pytest.approx(1, abs=0.08)


def test_a_narrow_frame_gives_the_same_20_mhz_view_as_a_wide_one():
    wide = frames_of([(DIRECT, 0), (0.5 * ECHO, 60)])
    block = np.arange(256) // 64 == CHANNEL.primary_block
    narrow = describe(replace(wide, csi=wide.csi * block, full_width=np.array([False])))
    assert np.isnan(narrow[0, 0]).all()
    assert narrow[0, 1, :-1] == pytest.approx(describe(wide)[0, 1, :-1], abs=1e-4)


def test_a_wide_frame_is_described_in_the_narrow_view_only_where_the_model_has_no_other():
    frames = frames_of([(DIRECT, 0)])
    assert np.isfinite(describe(frames, 0, np.ones((2, 2), bool))[0, :, 0]).tolist() == [True, False]
    assert np.isfinite(describe(frames, 0, np.array([[False] * 2, [True] * 2]))[0, :, 0]).tolist() == [False, True]


def test_a_lost_core_costs_the_direction_unless_the_receiver_has_no_antenna_there():
    frames = frames_of([(DIRECT, 0)])
    frames.csi[:, 2], frames.cores[:, 2] = 0, False
    assert np.isnan(describe(frames, 0)[0, 0, :DIRECTIONS]).all()
    assert describe(frames, 0)[0, 0, -1] == -50
    assert np.isfinite(describe(frames, 1)).all()


def test_no_rssi_leaves_the_rest():
    described = describe(replace(frames_of([(DIRECT, 0)]), rssi_dbm=np.array([np.nan], np.float32)))
    assert np.isnan(described[..., -1]).all() and np.isfinite(described[..., :-1]).all()


def test_pooling_outvotes_phase_jumps():
    frames = frames_of([(DIRECT, 0), (0.3 * ECHO, 50)], count=12)
    clean = EXTRACTOR.pool(describe(frames).swapaxes(0, 1))
    frames.csi[:3, 1] *= -1
    assert EXTRACTOR.pool(describe(frames).swapaxes(0, 1))[:, :DIRECTIONS] == pytest.approx(
        clean[:, :DIRECTIONS], abs=0.03
    )


@pytest.mark.parametrize(
    ("values", "mean"), [([], np.nan), ([3], 3), ([1, 2], 1.5), ([9, 1, 2], 2), ([0, 1, 2, 4, 50, 90], 3)]
)
def test_the_middle_mean_skips_what_was_not_heard(values, mean):
    assert middle_mean(np.array([np.nan, *values, np.nan])[:, None]) == pytest.approx([mean], nan_ok=True)


@given(st.integers(0, 10**6))
def test_products_survive_packing_and_give_their_phases_back(seed):
    rng = np.random.default_rng(seed)
    samples, phases_rad = rng.normal(size=(5, 4, 3, 2)) @ [1, 1j], np.r_[0, rng.uniform(-3, 3, 3)]
    matrices = samples @ samples.conj().swapaxes(1, 2)
    assert unpack(products(samples)) == pytest.approx(matrices)
    assert pack(matrices[0]) @ pack(matrices[1]) == pytest.approx(np.trace(matrices[0] @ matrices[1]).real)
    turned = products(samples * np.exp(1j * phases_rad)[:, None])
    assert phases_between(turned, pack(matrices)) == pytest.approx(phases_rad, abs=1e-5)
    assert rotate(turned, phases_rad) == pytest.approx(pack(matrices), abs=1e-4)


def test_an_anchor_tells_a_restart_from_moved_furniture():
    def signature(paths, seed):
        return middle_mean(describe_beacons(frames_of(paths, 7, seed), CHANNEL, np.ones(4, bool)))[None]

    turn, room = np.exp(1j * np.array([0, 2, -1, 0.7])), [(DIRECT, 0), (0.7 * ECHO, 60)]
    restart = compare(signature([(values * turn, delay_ns) for values, delay_ns in room], 1), signature(room, 0))
    assert restart.restarted and restart.phases_rad == pytest.approx(np.angle(turn), abs=0.01)
    assert not compare(signature(room, 1), signature(room, 0)).maybe_restarted
    assert not compare(signature([(DIRECT, 0), (0.7 * ECHO[::-1], 85)], 1), signature(room, 0)).restarted
