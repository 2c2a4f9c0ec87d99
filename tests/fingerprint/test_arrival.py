"""The default features, against channels whose paths are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.calibration.record import Beacons, Calibration, PhaseState, advance
from edge.fingerprint.anchor import compare, describe_anchors, pool_beacons
from edge.fingerprint.arrival import DIRECTIONS, FIRST_ARRIVAL, ArrivalExtractor
from edge.fingerprint.extractor import FeatureSettings, middle_mean
from edge.fingerprint.products import pack, phases_between, products, rotate, unpack
from edge.fingerprint.rotation import measure_turns
from edge.nexmon import read_capture, read_frames
from edge.radio import Channel, Frames, safe_tones

CHANNEL = Channel.parse("157/80")
EXTRACTOR = ArrivalExtractor(CHANNEL, [(0, 1, 2, 3), (0, 1, 3)], FeatureSettings())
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


def beacons(paths, seed, count=7):
    [described] = describe_anchors(frames_of(paths, count, seed), (1,), CHANNEL, np.ones(4, bool))
    return described


def test_an_anchor_tells_a_restart_from_moved_furniture():
    turn, room = np.exp(1j * np.array([0, 2, -1, 0.7])), [(DIRECT, 0), (0.7 * ECHO, 60)]
    reference, unturned = middle_mean(beacons(room, 0))[None], np.zeros(4)
    waiting = Calibration(PhaseState.AWAITING_ANCHOR, unturned, unturned, "stored", reference)

    def after(paths, calibration=waiting):
        return advance(calibration, Beacons(middle_mean(beacons(paths, 1))[None]))

    restarted = after([(values * turn, delay_ns) for values, delay_ns in room])
    assert restarted.state is PhaseState.ALIGNED and restarted.phases_rad == pytest.approx(np.angle(turn), abs=0.01)
    assert after(room).state is PhaseState.ALIGNED and not after(room).phases_rad.any()
    assert not after([(DIRECT, 0), (0.7 * ECHO[::-1], 85)], after(room)).phases_rad.any()


def test_beacons_are_found_among_five_times_as_many_steered_frames_also_after_a_restart():
    turn, room = np.exp(1j * np.array([0, 2, -1, 0.7])), [(DIRECT, 0), (0.7 * ECHO, 60)]
    steered = beacons([(0.5 * DIRECT * turn, 0), (ECHO * turn, 60), (ECHO[::-1] * turn, 130)], 2, count=35)
    now = beacons([(values * turn, delay_ns) for values, delay_ns in room], 1)
    pooled = pool_beacons([np.vstack([steered, now])], [beacons(room, 0)])
    assert compare(pooled, middle_mean(now)[None]).distance < 0.001


@pytest.mark.parametrize("turns", [0, 2])
def test_the_tone_rotation_is_measured_and_undone(turns):
    plain = frames_of([(DIRECT, 0), (0.6 * ECHO, 45)], count=8)
    heard = replace(plain, csi=plain.csi * np.where(np.arange(256) < 64, 1j**turns, 1).astype("F"))
    assert measure_turns(heard, 80) == turns
    extractor = ArrivalExtractor(CHANNEL, [(0, 1, 2, 3)], FeatureSettings(tone_turns=(turns,)))
    assert extractor.describe(heard, np.zeros(8, int))[:, 0] == pytest.approx(describe(plain)[:, 0], abs=0.01)


@pytest.mark.parametrize(
    ("name", "turns"),
    [("ubilocate_80mhz_4x4", 2), ("ubilocate_80mhz_4x1", 2), ("nexus6p_80mhz_2x2", 2), ("ubilocate_40mhz_4x4", 3)],
)
def test_real_routers_leave_the_standards_rotation_in(shared, name, turns):
    path = shared / "captures" / f"{name}.pcap"
    channel = Channel.from_chanspec(int(read_capture(path).chanspec[0]))
    assert measure_turns(next(read_frames(path, channel)), channel.width_mhz) == turns


@pytest.mark.parametrize("view", [0, 1])
@pytest.mark.parametrize("copy_gain", [0.5, 1, 2])
def test_a_second_antennas_early_copy_leaves_the_direction(view, copy_gain):
    room = [(DIRECT, 0), (0.4 * ECHO, 45)]
    copy = [(1j * copy_gain * values, delay_ns - 200) for values, delay_ns in room]
    one, two = (EXTRACTOR.pool(describe(frames_of(paths, 9))[:, view]) for paths in (room, room + copy))
    assert two[:DIRECTIONS] == pytest.approx(one[:DIRECTIONS], abs=0.06)
